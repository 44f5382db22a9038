"""The page reader: handwritten numbers in a photo, as a tree from page to tile.

`parser.parse_page` is the way in, and `reading.read_page` lists the steps: `layout` finds the
lines, `marks` their punctuation, `cutting` their glyphs, `naming` and the `proofreader` say which
digit each is, and `numbers` groups them.
"""
