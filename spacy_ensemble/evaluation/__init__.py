"""Scoring parses against gold trees, analyzing ensembles, and rendering the results."""
