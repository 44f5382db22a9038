"""The questions that the thesis leaves open.

They are asked of the other studies' recipes, so this study has no objective of its own.
"""
