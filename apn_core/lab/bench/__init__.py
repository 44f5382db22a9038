"""`make bench`: the tuned sweep against the same network written and trained the plain way."""
