"""Which runs exist."""
