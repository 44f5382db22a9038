"""A user's own pictures and data sets."""
