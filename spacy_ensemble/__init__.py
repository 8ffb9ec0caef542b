"""An ensemble dependency parser for spaCy.

spaCy imports this package in every program that creates a pipeline, so nothing is imported here.
"""

__version__ = "0.3.0"
