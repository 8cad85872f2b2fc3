"""The machine: threads, processes, files, and compiled kernels."""
