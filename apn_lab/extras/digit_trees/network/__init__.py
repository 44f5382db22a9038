"""An APN whose attention is a parse tree. It departs from the thesis; docs/trees.md says how."""
