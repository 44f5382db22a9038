"""From a picture to text, in this order: paper, ruling, ink, layout, numbers, reading."""
