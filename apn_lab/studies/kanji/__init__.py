"""Parse trees of kanji, scored against their true trees."""
