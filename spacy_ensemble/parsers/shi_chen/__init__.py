"""Shi and Chen's (2007) n-best parser with linguistic models."""
