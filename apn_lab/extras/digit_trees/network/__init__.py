"""An APN whose attention is a parse tree. It departs from the thesis; docs/trees.md says how.

Start with model.py, which has the two passes. layers.py has one level of each.
"""
