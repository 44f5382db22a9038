"""The writing in one photo or drawing, brought to the form that a model expects.

`ink.find_ink` is the way in. It tells ink from the `paper`, takes off the `ruling`, cuts what is
left into `blots`, and sets the `dirt` aside. `framing` then scales one glyph for a model.
"""
