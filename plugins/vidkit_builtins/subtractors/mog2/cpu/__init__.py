"""MOG2 on the CPU, in Numba."""
