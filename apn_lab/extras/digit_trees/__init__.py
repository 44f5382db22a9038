"""Parse trees of single digits, and of scenes with two objects."""
