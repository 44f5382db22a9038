"""A grammar over the strokes of kanji, from a pen or traced in pictures, scored against their true trees."""
