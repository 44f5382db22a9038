"""Sentences and their tokens, from plain text."""
