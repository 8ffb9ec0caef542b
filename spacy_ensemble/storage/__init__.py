"""Versioned serialization of component state."""
