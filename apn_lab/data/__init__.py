"""Data sets, and changes to their images."""
