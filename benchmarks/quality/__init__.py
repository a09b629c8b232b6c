"""Benchmarks of accuracy, and of how voices sound."""
