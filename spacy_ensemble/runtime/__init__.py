"""Numba compilation, quantization and int8 matrix multiplication."""
