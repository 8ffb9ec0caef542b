"""Tokenization, sentence segmentation and multiword-token splitting."""
