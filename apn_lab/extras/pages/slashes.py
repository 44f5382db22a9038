"""Telling a slash from a 1. Alone they look the same, so the rest of the line decides."""

import math

import numpy as np

from apn_lab.extras.pages.glyph import Glyph
from apn_lab.extras.pages.layout import is_bare_stroke, lean, slant_of, upright_span

SLASH_OR_ONE = "a stroke may be a slash or a 1"


def parts_a_date(strokes: list[Glyph], glyphs: list[Glyph]) -> bool:
    """Whether these strokes, read as slashes, would make the line a day, a month and a year."""
    text = "".join("/" if glyph in strokes else glyph.text for glyph in glyphs)
    return len(strokes) == 2 and all(len(part) in (1, 2, 4) for part in text.split("/"))


def find_slashes(glyphs: list[Glyph], pen: float) -> None:
    """Rename the bare strokes of a line that are slashes, and doubt those that may be."""
    digits = [glyph for glyph in glyphs if glyph.text.isdigit()]
    strokes = [glyph for glyph in digits if is_bare_stroke(glyph.blot, pen)]
    others = [glyph.blot for glyph in digits if glyph not in strokes]
    if not others:
        return
    slant = max(slant_of(others), 0)
    height = np.median([blot.height for blot in others])
    extra_lean = {glyph: lean(glyph.blot) - slant for glyph in digits}
    leaning = [glyph for glyph in glyphs[1:-1] if glyph in strokes and extra_lean[glyph] > 0.2]

    # Evidence is in nats, for a slash and against a 1.
    line_evidence = 0
    if parts_a_date(leaning, glyphs):
        line_evidence += 5
    if any(glyph.text == "1" and extra_lean[glyph] < 0.1 for glyph in digits):
        line_evidence += 2  # this writer's 1 stands upright
    if len(glyphs) > 10:
        line_evidence -= 3  # among so many digits, some 1 will lean

    for glyph in leaning:
        by_lean = 6 * (min(extra_lean[glyph], 0.6) - 0.5)
        by_height = 12 * (glyph.blot.height / height - 1.15)
        evidence = by_lean + by_height + line_evidence
        clearness = math.tanh(abs(evidence) / 2.5)
        if evidence > 0:
            glyph.text = "/"
            glyph.factors.clear()  # they were doubts about it as a digit
        if clearness < glyph.confidence:
            glyph.weaken(clearness / glyph.confidence, SLASH_OR_ONE)


def is_spaced(before: Glyph, stroke: Glyph, after: Glyph, height: float) -> bool:
    """Whether a stroke has room on both sides, as the slash of "4 / 3" has."""
    slant = lean(stroke.blot)
    left, right = upright_span(stroke.blot, slant)
    return min(left - before.blot.right, after.blot.left - right) > 0.4 * height


def doubt_unlikely_ones(glyphs: list[Glyph], pen: float) -> None:
    """Doubt a bare 1 within a line if it is unlike the digits around it, as a slash or a bar is.

    It may lean further than any of them, lean backwards, or be taller. A 1 that leans as the rest
    of the writing does is left alone.
    """
    ones = [glyph for glyph in glyphs[1:-1] if glyph.text == "1"]
    strokes = [glyph for glyph in ones if is_bare_stroke(glyph.blot, pen)]
    others = [glyph.blot for glyph in glyphs if glyph.text.isdigit() and glyph not in strokes]
    if not others:
        return
    leans = [0, *(lean(blot) for blot in others)]
    height = max(blot.height for blot in others)
    for glyph in strokes:
        place = glyphs.index(glyph)
        extra_lean = max(lean(glyph.blot) - max(leans), min(leans) - lean(glyph.blot), 0)
        extra_height = max(glyph.blot.height / height - 1, 0)
        unlikeness = extra_lean + extra_height
        if is_spaced(glyphs[place - 1], glyph, glyphs[place + 1], height):
            unlikeness *= 1.5
        glyph.weaken(np.interp(unlikeness, [0.2, 0.28], [1, 0.4]), SLASH_OR_ONE)
