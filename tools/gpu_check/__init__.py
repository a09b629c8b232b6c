"""Run every check that needs a GPU, and print one table: `make gpu-check`.

It installs and downloads nothing. Each check has a process of its own, since a fault in a kernel
spoils every later CUDA call of its process. The most telling come first, and each has a deadline,
so the table is there within ten minutes whatever fails or hangs.

The dry run, `--device cpu`, makes the same checks of the same models on tools/simulated_cuda, with
smaller batches and fewer steps. What that cannot simulate runs on the CPU, and its row says so.
"""
