"""Parting a line of glyphs into numbers, by the gaps between them."""

import numpy as np

from apn_lab.extras.pages.glyph import Glyph
from apn_lab.extras.pages.layout import slant_of, upright_span
from apn_lab.inputs.photos.blots import typical

# These are in heights of a digit.
LEAST_ROOM = 0.45  # a 1 or a dot takes this much of its line, though its ink is narrower
NARROWEST_SPACE = 0.6
SURE_SPACE = 1.35

Number = list[Glyph]


def gaps_between(glyphs: list[Glyph]) -> np.ndarray:
    """The width of bare paper after each glyph but the last, in heights of a digit."""
    digits = [glyph.blot for glyph in glyphs if glyph.seen]
    slant = slant_of(digits)
    height = typical("height", digits)
    spans = np.array([upright_span(glyph.blot, slant) for glyph in glyphs]) / height
    lefts, rights = spans.T
    margins = (LEAST_ROOM - (rights - lefts)).clip(0) / 2
    starts = lefts - margins
    ends = rights + margins
    return starts[1:] - ends[:-1]


def width_of_a_space(gaps: np.ndarray) -> float:
    """The gap beyond which a new number starts: wide beside this line's usual gap, or very wide."""
    if len(gaps) < 2:
        return SURE_SPACE  # one gap says nothing of what is usual
    usual_gap = float(np.quantile(gaps, 0.4, method="lower"))
    if usual_gap >= SURE_SPACE:
        return 1  # most gaps are spaces, as in a row of single digits
    return float(np.clip(0.42 + 1.6 * usual_gap, NARROWEST_SPACE, SURE_SPACE))


def split_into_numbers(glyphs: list[Glyph]) -> list[Number]:
    """Part a line at its spaces. A gap that may or may not be one is doubted."""
    gaps = gaps_between(glyphs)
    space = width_of_a_space(gaps)
    numbers = [[glyphs[0]]]
    for glyph, gap in zip(glyphs[1:], gaps.tolist(), strict=True):
        clearness = np.interp(gap / space, [0.65, 0.9, 1.1, 1.3], [1, 0.45, 0.45, 1])
        glyph.weaken(clearness, "a gap may or may not part two numbers")
        if gap > space:
            numbers.append([])
        numbers[-1].append(glyph)
    return numbers
