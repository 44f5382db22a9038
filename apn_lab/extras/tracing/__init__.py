"""From a picture of a character to pen strokes in writing order, which a grammar of strokes can parse."""
