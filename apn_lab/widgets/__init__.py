"""What a reader clicks in a notebook."""
