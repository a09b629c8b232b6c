"""Set-up, timing and reporting that the benchmarks share. Nothing here is a benchmark."""
