"""Enhanced dependencies and triples."""
