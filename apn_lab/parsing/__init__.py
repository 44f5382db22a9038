"""The parse tree of one input: finding it, drawing it and exporting it."""
