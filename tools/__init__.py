"""Checks that need more than the test suite has: another Python, an image, Slurm or an Arm CPU."""
