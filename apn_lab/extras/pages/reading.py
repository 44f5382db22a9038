"""From ink to text: lines of numbers, each a list of named glyphs."""

import numpy as np
from scipy.special import softmax

from apn_core.model import APN
from apn_lab.extras.pages import naming, numbers
from apn_lab.extras.pages.layout import lines_of
from apn_lab.extras.pages.numbers import Glyph
from apn_lab.extras.pages.proofreader import SIGN
from apn_lab.inputs.photos.blots import Blot, Ink, typical

WEIGHT = 6.0  # of the APN's scores, beside the proofreader's log probabilities
LONELY = 2.0  # how much more a letter is expected in a picture of one glyph
CAUTION = 2.5  # the power of a probability that is given as confidence: photos are less like the lessons than it knows
STEEP = 0.35  # the slope of a line past which its digits are too tilted to trust


def name(glyphs: list[Glyph], model: APN) -> None:
    """The APN and the proofreader choose the digit together. Only the proofreader can say that it is none."""
    images = {glyph: glyph.form.image for glyph in glyphs if glyph.form}
    features, edges = naming.up(model, np.stack(list(images.values())))
    for glyph, scores, own in zip(
        images, naming.namer_of(model).scores(features), edges, strict=True
    ):
        chances = glyph.chances + 1e-9
        digits, is_digit = softmax(np.log(chances[:SIGN]) + WEIGHT * scores), chances[:SIGN].sum()
        # The proofreader saw each digit far more often than each letter, which suits a long number but no lone glyph.
        sure = digits.max() * is_digit / (1 + LONELY / len(images) ** 2 * chances[SIGN])
        glyph.text, glyph.edges = str(digits.argmax()) if is_digit > 0.03 else "?", own
        glyph.confidence *= float(
            sure**CAUTION * np.interp(glyph.blot.darkness, [0.35, 0.6], [0.4, 1])
        )


def is_steep(glyphs: list[Glyph]) -> bool:
    first, last = glyphs[0].blot, glyphs[-1].blot
    return (
        len(glyphs) > 1 and abs(last.y - first.y) > STEEP * (last.x - first.x) + 0.15 * first.height
    )


def is_clear(glyph: Glyph) -> bool:
    """Whether it is surely a digit, and not the one that any streak looks like."""
    return glyph.text.isdigit() and glyph.text != "1" and glyph.confidence > 0.5


def is_stain(number: list[Glyph], clear: list[Blot], ink: Ink) -> bool:
    """Whether a number holds no clear digit, and nothing that the pen of the `clear` digits could have written."""
    pen, size = (
        typical([blot.pen for blot in clear], clear),
        typical([blot.size for blot in clear], clear),
    )
    darkness = typical([blot.darkness for blot in clear], clear)

    def is_written(glyph: Glyph) -> bool:
        blot = glyph.blot
        alike = 0.5 < blot.pen / pen < 2 and blot.darkness > 0.6 * darkness
        return (
            alike
            and (blot.size > size / 3 or glyph.text in "-:")
            and ink.edges[blot.core].mean() < 0.2
        )

    return not any(is_clear(glyph) or is_written(glyph) for glyph in number)


def read(ink: Ink, model: APN) -> tuple[list[list[list[Glyph]]], list[Blot]]:
    """The glyphs of each number of each line, and the blots that are left out as dirt."""
    rows = [numbers.glyphs_of(line, ink.pen) for line in lines_of(ink.blots)]
    if 1 < len(rows) <= sum(map(len, rows)) < 15 and (
        one := numbers.as_one([glyph for row in rows for glyph in row])
    ):
        rows = [[one]]
    name(everything := [glyph for row in rows for glyph in row], model)
    clear = [glyph.blot for glyph in everything if is_clear(glyph)] or [
        max(ink.blots, key=lambda blot: blot.mass)
    ]
    page = []
    for row in rows:
        glyphs = [glyph for glyph in row if glyph.text]
        glyphs[0].confidence *= min([1, *(speck.confidence for speck in row if not speck.text)])
        glyphs[0].confidence *= 0.3 if is_steep([glyph for glyph in glyphs if glyph.form]) else 1
        numbers.find_slashes(glyphs, ink.pen)
        page.append(numbers.numbers_of(glyphs))
    cleaned = [[number for number in line if not is_stain(number, clear, ink)] for line in page]
    page = list(filter(None, cleaned)) or page
    kept = {glyph for line in page for number in line for glyph in number}
    dirt = ink.dirt + [glyph.blot for glyph in everything if glyph not in kept]
    lost = sum(blot.mass for blot in dirt if not ink.edges[blot.core].any())
    page[0][0][0].confidence *= (
        0.4 if lost > 0.3 * typical([blot.mass for blot in clear], clear) else 1
    )
    return page, dirt
