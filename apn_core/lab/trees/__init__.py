"""Judging parse trees: measures of their shape, scenes whose true tree is known, and controls."""
