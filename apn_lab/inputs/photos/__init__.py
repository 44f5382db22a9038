"""The writing in one photo or drawing, brought to the form that a model expects."""
