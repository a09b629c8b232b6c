# Written by `make conf`, from the declarations in fastspeech/config.
# Build the kernels into this Python environment, for machines with no compiler.
# Example: python -m fastspeech build cuda=true

# Build
cuda: auto  # Also build the CUDA kernels, which needs nvcc but no GPU; auto does so if nvcc is
            # found.
