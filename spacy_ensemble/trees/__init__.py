"""Tree algorithms on NumPy arrays."""
