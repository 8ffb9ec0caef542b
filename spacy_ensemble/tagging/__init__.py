"""Predicting tag columns, and merging them with given ones."""
