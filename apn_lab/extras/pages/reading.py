"""From ink to text: lines of numbers, each a list of named glyphs."""

import numpy as np

from apn_core.model import APN
from apn_lab.extras.pages.cutting import as_one_glyph, cut_into_glyphs
from apn_lab.extras.pages.glyph import Glyph
from apn_lab.extras.pages.layout import Line, find_lines, slant_of
from apn_lab.extras.pages.marks import MARK_OR_SPECK, doubt_stray_marks, find_marks
from apn_lab.extras.pages.naming import FILLED_SHAPE, name_digits
from apn_lab.extras.pages.numbers import Number, split_into_numbers
from apn_lab.extras.pages.slashes import doubt_unlikely_ones, find_slashes
from apn_lab.inputs.photos.blots import Blot, typical
from apn_lab.inputs.photos.ink import Ink

STEEP = 0.35  # the slope of a line past which its digits are too tilted to trust
MOST_PIECES = 14  # more glyphs than this are not the pieces of one


def glyphs_of(line: Line, pen: float) -> list[Glyph]:
    """A line's glyphs from left to right. Those with an image are still to be named."""
    marks, other_blots = find_marks(line, pen)
    glyphs = cut_into_glyphs(other_blots, line.height, slant_of(line.tall))
    return sorted(glyphs + marks, key=lambda glyph: glyph.blot.x)


def find_rows(ink: Ink) -> list[list[Glyph]]:
    """The glyphs of each line. What seem to be a few short lines may be one glyph in pieces."""
    rows = [glyphs_of(line, ink.pen) for line in find_lines(ink.blots)]
    glyphs = [glyph for row in rows for glyph in row]
    if len(rows) > 1 and len(glyphs) <= MOST_PIECES:
        single_glyph = as_one_glyph(glyphs)
        if single_glyph:
            return [[single_glyph]]
    return rows


def is_steep(glyphs: list[Glyph]) -> bool:
    first = glyphs[0].blot
    last = glyphs[-1].blot
    most_rise = STEEP * (last.x - first.x) + 0.15 * first.height
    return len(glyphs) > 1 and abs(last.y - first.y) > most_rise


def doubt_short_glyphs(number: Number) -> None:
    """Digits are about equally tall. A much shorter 1 is a stray stroke, and a short 0 is an o."""
    digits = [glyph for glyph in number if glyph.text.isdigit()]
    if len(digits) < 2:
        return
    could_be_a_word = all(glyph.text in "01" for glyph in digits)  # such as "lol"
    for glyph in digits:
        height = np.median([other.blot.height for other in digits if other is not glyph])
        share = glyph.blot.height / height
        if glyph.text == "1":
            glyph.weaken(np.interp(share, [0.5, 0.65], [0.3, 1]), "a short stroke may not be a 1")
        if glyph.text == "0" and could_be_a_word:
            share = glyph.blot.height / max(other.blot.height for other in digits)
            glyph.weaken(np.interp(share, [0.76, 0.84], [0.3, 1]), "a short 0 may be the letter o")


def read_row(row: list[Glyph], pen: float) -> list[Number]:
    """The numbers of a row of named glyphs. Its first glyph carries the doubts about all of it."""
    glyphs = [glyph for glyph in row if glyph.text]
    specks = [glyph for glyph in row if not glyph.text]
    if specks:
        glyphs[0].weaken(min(speck.confidence for speck in specks), MARK_OR_SPECK)
    if is_steep([glyph for glyph in glyphs if glyph.seen]):
        glyphs[0].weaken(0.3, "a line is steeply tilted")
    find_slashes(glyphs, pen)
    doubt_unlikely_ones(glyphs, pen)
    numbers = split_into_numbers(glyphs)
    doubt_stray_marks(numbers)
    for number in numbers:
        doubt_short_glyphs(number)
    return numbers


def is_clear_digit(glyph: Glyph) -> bool:
    """Whether it is surely a digit, and not a 1, which any streak looks like."""
    return glyph.text.isdigit() and glyph.text != "1" and glyph.confidence > 0.5


def is_stain(number: Number, clear_digits: list[Blot], ink: Ink) -> bool:
    """Whether a number holds nothing that the pen of the clear digits could have written."""
    pen = typical("pen", clear_digits)
    size = typical("size", clear_digits)
    darkness = typical("darkness", clear_digits)
    for glyph in number:
        blot = glyph.blot
        is_by_same_pen = 0.5 < blot.pen / pen < 2 and blot.darkness > 0.6 * darkness
        is_large_enough = blot.size > size / 3 or glyph.text in "-:"
        is_clear_of_edges = ink.edges[blot.core].mean() < 0.2
        if is_clear_digit(glyph) or (is_by_same_pen and is_large_enough and is_clear_of_edges):
            return False
    return True


def without_stains(
    page: list[list[Number]], clear_digits: list[Blot], ink: Ink
) -> list[list[Number]]:
    """The page without its stains, unless that would leave nothing."""
    lines = []
    for line in page:
        numbers = [number for number in line if not is_stain(number, clear_digits, ink)]
        if numbers:
            lines.append(numbers)
    return lines or page


def glyphs_on(page: list[list[Number]]) -> list[Glyph]:
    """All the glyphs of a page, in reading order."""
    numbers = [number for line in page for number in line]
    return [glyph for number in numbers for glyph in number]


def read_page(ink: Ink, model: APN) -> tuple[list[list[Number]], list[Blot]]:
    """The numbers of each line, and the blots that are left out as dirt."""
    rows = find_rows(ink)
    glyphs = [glyph for row in rows for glyph in row]
    name_digits(glyphs, model)
    clear_digits = [glyph.blot for glyph in glyphs if is_clear_digit(glyph)]
    if not clear_digits:
        clear_digits = [max(ink.blots, key=lambda blot: blot.mass)]

    page = [read_row(row, ink.pen) for row in rows]
    page = without_stains(page, clear_digits, ink)
    kept = glyphs_on(page)
    dropped = set(glyphs) - set(kept)
    dirt = ink.dirt + [glyph.blot for glyph in glyphs if glyph in dropped]
    lost_ink = sum(blot.mass for blot in dirt if not ink.edges[blot.core].any())
    if lost_ink > 0.3 * typical("mass", clear_digits):
        kept[0].weaken(0.4, "much of the ink was left out as dirt")
    kept[0].weaken(ink.apartness, FILLED_SHAPE)
    for glyph in kept:
        glyph.weaken(ink.plainness, "this does not look like writing on plain paper")
    return page, dirt
