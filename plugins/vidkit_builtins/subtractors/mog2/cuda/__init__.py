"""MOG2 on NVIDIA GPUs, through CuPy."""
