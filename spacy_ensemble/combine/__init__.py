"""Combination of several parses into one."""
