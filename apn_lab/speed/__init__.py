"""The fast path for training on one CPU core."""
