"""Pen strokes, from arrays, InkML and SVG."""
