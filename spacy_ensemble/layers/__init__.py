"""Thinc layers, optimized for CPU training and int8 inference."""
