# Written by `make conf`, from the declarations in fastspeech/config.
# Build the kernels into this Python environment, for machines with no compiler.
# Example: python -m fastspeech build cuda=true

# Keys
cuda: auto  # true or false; auto builds for GPUs if there is an nvcc. No GPU is needed
