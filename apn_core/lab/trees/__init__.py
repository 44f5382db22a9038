"""Parse trees: training them, judging them, and showing them."""
