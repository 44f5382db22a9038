"""The open questions of the thesis's chapter 8: their data, their measures and their runs."""
