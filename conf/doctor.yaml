# Written by `make conf`, from the declarations in fastspeech/config.
# Report what this machine supports, and check every kernel on each device.
# It exits with 1 if a kernel cannot be built, or differs from its reference.
# Example: python -m fastspeech doctor
