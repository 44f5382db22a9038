"""The questions that the thesis leaves open. They are asked of the other studies' recipes, so it has no objective."""
