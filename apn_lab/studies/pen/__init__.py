"""A grammar of pen strokes, scored against the true trees of kanji."""
