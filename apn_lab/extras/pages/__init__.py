"""The page reader: handwritten numbers in a photo, as a tree from page to tile."""
