"""Measurements of speed and of reading, which the docs quote."""
