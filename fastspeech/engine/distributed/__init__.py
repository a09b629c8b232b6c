"""Data-parallel training over the processes that torchrun starts."""
