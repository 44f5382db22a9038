"""`make bench`: the fast path against the same network written and trained the plain way."""
