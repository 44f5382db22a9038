"""All that experiments and users need around the two networks. docs/code.md is a map of it."""
