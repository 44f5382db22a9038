"""Sets of images with their labels, from folders, tables and arrays."""
