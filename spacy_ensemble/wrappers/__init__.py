"""Adapters that run third-party parsers as ensemble members."""
