"""Measurements of the package. Run each from the repository root, with `python -m`."""
