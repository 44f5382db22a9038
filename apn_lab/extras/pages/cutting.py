"""Sharing out the ink of a line among glyphs, though digits may touch or come in pieces.

Wide blots are cut into pieces where they are thin. Each run of neighbouring pieces is a candidate
for a glyph, with a cost in nats: for its odd shape, and for how little the proofreader likes it.
The cheapest chain of candidates that covers the line is the reading.
"""

import math
from typing import NamedTuple

import numpy as np

from apn_lab.extras.pages import proofreader
from apn_lab.extras.pages.glyph import Glyph
from apn_lab.extras.pages.layout import upright_span
from apn_lab.extras.pages.proofreader import KANJI, SIGN
from apn_lab.inputs.photos.blots import EDGE, Blot, merge
from apn_lab.inputs.photos.framing import digit_image

MOST_IN_A_GLYPH = 7  # pieces
GLYPH_COST = 0.3  # of each glyph, so that fewer are preferred
CUT_COST = 2.5  # of cutting through ink. The glyphs on its two sides pay half each
JOIN_COST = 1.5  # of joining two blots that are each as tall as a digit
TOO_ODD = 5.5  # a run of pieces whose shape costs this much is not tried


class Candidate(NamedTuple):
    """The pieces from `start` up to `stop`, as one glyph."""

    start: int
    stop: int
    blot: Blot
    shape_cost: float


def cut_into_pieces(blot: Blot, height: float, slant: float) -> list[Blot]:
    """Cut a wide blot where it is thin, since digits may touch there."""
    left, right = upright_span(blot, slant)
    width = right - left
    may_be_several_digits = 0.8 * blot.height <= width <= 12 * blot.height
    if not may_be_several_digits or blot.height < 0.6 * height:
        return [blot]

    upright_columns = blot.columns + slant * (blot.rows - blot.y) - left
    upright_columns = upright_columns.clip(0, width - 1).astype(int)
    ink_by_column = np.convolve(np.bincount(upright_columns, blot.values), np.ones(3), "same")
    narrowest_piece = max(2, blot.height / 6)
    cuts = [0, len(ink_by_column)]
    for column in np.argsort(ink_by_column, kind="stable").tolist():
        if all(abs(column - cut) >= narrowest_piece for cut in cuts):
            cuts.append(column)

    piece_of_pixel = np.digitize(upright_columns, sorted(cuts))
    inked_pieces = np.unique(piece_of_pixel[blot.values >= EDGE])
    return [blot.part(piece_of_pixel == piece) for piece in inked_pieces]


def width_and_gap(pieces: list[Blot], slant: float) -> tuple[float, float]:
    """The width of some pieces together, and of the widest bare strip that parts them."""
    lefts, rights = np.array(sorted(upright_span(piece, slant) for piece in pieces)).T
    right_so_far = np.maximum.accumulate(rights)
    return rights.max() - lefts.min(), (lefts[1:] - right_so_far[:-1]).max(initial=0)


def oddness(pieces: list[Blot], sources: set[Blot], height: float, slant: float) -> float:
    """In nats, how unlike one digit of this line some pieces are. `sources` are their blots."""
    joint_height = max(piece.bottom for piece in pieces) - min(piece.top for piece in pieces)
    width, slanted_gap = width_and_gap(pieces, slant)
    _, upright_gap = width_and_gap(pieces, 0)
    tall_sources = sum(blot.height > 0.75 * height for blot in sources)

    joined = JOIN_COST * max(tall_sources - 1, 0)
    too_low = 12 * max(0.55 - joint_height / height, 0)
    too_wide = 3 * max(width / max(height, joint_height) - 1.3, 0)
    parted = 15 * min(upright_gap, slanted_gap) / height
    return joined + too_low + too_wide + parted


def find_candidates(source_of: dict[Blot, Blot], height: float, slant: float) -> list[Candidate]:
    """The runs of pieces that are worth reading, by their start. Each piece maps to its blot."""
    pieces = sorted(source_of, key=lambda piece: sum(upright_span(piece, slant)))
    sources = [source_of[piece] for piece in pieces]
    is_long_line = len(pieces) > 3 * MOST_IN_A_GLYPH
    candidates = []
    for start in range(len(pieces)):
        for stop in range(start + 1, len(pieces) + 1):
            run = pieces[start:stop]
            run_sources = set(sources[start:stop])
            if is_long_line and len(run) > MOST_IN_A_GLYPH and len(run_sources) > 1:
                break
            is_cut_on_left = not run_sources.isdisjoint(sources[:start])
            is_cut_on_right = not run_sources.isdisjoint(sources[stop:])
            cuts = int(is_cut_on_left) + int(is_cut_on_right)
            is_whole_blot = len(run_sources) == 1 and cuts == 0
            cost = oddness(run, run_sources, height, slant)
            if cost < TOO_ODD or len(run) == 1 or is_whole_blot:
                blot = sources[start] if is_whole_blot else merge(run)
                candidates.append(Candidate(start, stop, blot, cost + CUT_COST * cuts / 2))
    return candidates


def reading_cost(chances: np.ndarray) -> float:
    """In nats, how little the proofreader likes a glyph. A sign beats a miscut digit."""
    return -math.log(chances[:SIGN].max() + 0.04 * (chances[SIGN] + chances[KANJI]) + 1e-4)


def cheapest_chain(candidates: list[Candidate], glyphs: list[Glyph]) -> tuple[list[Glyph], float]:
    """The glyphs of the likeliest way to cover a line, and its share of all ways' probability."""
    # Each of these is keyed by the number of pieces that are covered so far.
    best_cost = {0: 0.0}
    best_chain: dict[int, list[Glyph]] = {0: []}
    log_total = {0: 0.0}
    for (start, stop, _, shape_cost), glyph in zip(candidates, glyphs, strict=True):
        cost = GLYPH_COST + shape_cost + reading_cost(glyph.chances)
        log_total[stop] = float(np.logaddexp(log_total.get(stop, -np.inf), log_total[start] - cost))
        if best_cost[start] + cost < best_cost.get(stop, np.inf):
            best_cost[stop] = best_cost[start] + cost
            best_chain[stop] = [*best_chain[start], glyph]
    end = max(best_chain)
    return best_chain[end], math.exp(-best_cost[end] - log_total[end])


def cut_into_glyphs(blots: list[Blot], height: float, slant: float) -> list[Glyph]:
    """The likeliest way to share out a line's blots among glyphs, from left to right."""
    image_of = {blot: digit_image(blot) for blot in blots}
    blot_chances = proofreader.chances(np.stack([seen.image for seen in image_of.values()]))
    source_of = {}
    for blot, chances in zip(blots, blot_chances, strict=True):
        is_one_digit = chances[:SIGN].max() > 0.95
        pieces = [blot] if is_one_digit else cut_into_pieces(blot, height, slant)
        for piece in pieces:
            source_of[piece] = blot

    candidates = find_candidates(source_of, height, slant)
    images = [image_of.get(run.blot) or digit_image(run.blot) for run in candidates]
    all_chances = proofreader.chances(np.stack([seen.image for seen in images]))
    glyphs = []
    for candidate, seen, chances in zip(candidates, images, all_chances, strict=True):
        glyph = Glyph(candidate.blot, seen=seen, chances=chances)
        shapeliness = np.interp(candidate.shape_cost, [2.5, 6], [1, 0.3])
        glyph.weaken(shapeliness, "a glyph has an odd shape, or touches the next")
        glyphs.append(glyph)

    chain, share = cheapest_chain(candidates, glyphs)
    least_clear = min(chain, key=lambda glyph: glyph.chances.max())
    least_clear.weaken(share, "the ink can be cut into digits in more than one way")
    return chain


def as_one_glyph(glyphs: list[Glyph]) -> Glyph | None:
    """All the ink as one glyph in pieces, if that is likelier than these on several lines."""
    blot = merge([glyph.blot for glyph in glyphs if glyph.text])
    seen = digit_image(blot)
    (chances,) = proofreader.chances(seen.image[None])
    inked_rows = np.unique(blot.core[0])
    widest_gap = np.diff(inked_rows).max(initial=0) / blot.height
    closeness = np.interp(widest_gap, [0.06, 0.2], [2, 0])
    together = max(chances[:SIGN].max(), chances[KANJI] / 2) * closeness
    apart = math.prod(glyph.digit_chance for glyph in glyphs)
    if together > max(apart, 0.3):
        return Glyph(blot, seen=seen, chances=chances)
    return None
