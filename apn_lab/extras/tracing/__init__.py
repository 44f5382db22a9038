"""From a picture of a character to pen strokes in writing order, which a grammar can parse.

The ink is thinned to a `skeleton`, the `tracer` chooses which of its paths are strokes, `order`
sorts them, and the `parser` hands them to the grammar. A point is the complex number x + iy.
"""
