"""A grammar of learned queries, which finds parse trees and is shown none.

To follow how a sentence is parsed, start at `Grammar.parse` and read these in order:

    model.py      the queries, whose attention for each other is the grammar's rules
    chart.py      the sum over all trees, and each span's posterior (the inside-outside algorithm)
    decoding.py   one tree from those posteriors, made of the nodes of ../node.py

The other files serve them:

    config.py     the settings
    plugin.py     what a kind of token must do, and how to write your own
    tokens.py     the kinds that the package has: words.py, symbols.py, strokes.py
    prefixes.py   the probability of an input's first tokens, for `surprisal`
    filling.py    the sum over hidden tokens, for `fill`
    categories.py one small set of labels for the queries of all members
    spellings.py  how a vocabulary is stored
    splits.py     the ways to cut a span, or a rectangle, in two
    storage.py    the chart's table, which autograd follows without copying it
    sampling.py   drawing a random tree from the rules
    variety.py    which queries stand for real parts of a character
    gaussians.py  the densities of strokes and of their layouts
    members.py    a layer for several grammars that run side by side
    pictures/     the same grammar over the tiles of a picture
    fast_chart/   the chart of a picture sooner, by compiled loops
    batches.py    many inputs of mixed lengths, on several cores
    fast_parse.py the same trees sooner, by the compiled loops of fast_loops.py
    fast_rows.py  what both kinds of compiled loop do to one row of queries
"""
