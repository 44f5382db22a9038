"""Reading what users bring: files become tensors or tokens."""
