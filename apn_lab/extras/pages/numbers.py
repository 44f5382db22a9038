"""Reading a line of writing. Geometry proposes the cuts between digits, and the likeliest reading chooses."""

import math
from dataclasses import dataclass, field

import numpy as np

from apn_lab.extras.pages import proofreader
from apn_lab.extras.pages.layout import Line, lean, marks_of
from apn_lab.extras.pages.naming import Edges
from apn_lab.extras.pages.proofreader import KANJI, SIGN
from apn_lab.inputs.photos.blots import EDGE, Blot, typical, united
from apn_lab.inputs.photos.framing import Form, digit_form

MOST_IN_A_GLYPH = 7  # pieces
CUT, JOIN = (
    2.5,
    1.5,
)  # in nats, the cost of cutting through ink, and of joining two blots as tall as a digit


@dataclass(eq=False)
class Glyph:
    blot: Blot
    text: str
    confidence: float
    form: Form | None = None  # of all but the small marks
    chances: np.ndarray = field(
        default_factory=lambda: np.ones(KANJI + 1)
    )  # from the proofreader, for a form
    edges: Edges = ()  # and from the APN


def span(blot: Blot, slant: float) -> tuple[float, float]:
    """Its left and right, once the writing is set upright about its middle."""
    rows, columns = blot.core
    across = columns + slant * (rows - blot.y)
    return across.min(), across.max() + 1


def pieces_of(blot: Blot, height: float, slant: float) -> list[Blot]:
    """A wide blot is cut where it is thin, since digits may touch there."""
    left, right = span(blot, slant)
    if (
        right - left < 0.8 * blot.height
        or blot.height < 0.6 * height
        or right - left > 12 * blot.height
    ):
        return [blot]
    across = (
        (blot.columns + slant * (blot.rows - blot.y) - left).clip(0, right - left - 1).astype(int)
    )
    profile = np.convolve(np.bincount(across, blot.values), np.ones(3), "same")
    cuts = [0, len(profile)]
    for column in np.argsort(profile, kind="stable").tolist():
        if min(abs(column - cut) for cut in cuts) >= max(2, blot.height / 6):
            cuts.append(column)
    sides = np.digitize(across, sorted(cuts))
    inked = np.unique(sides[blot.values >= EDGE])
    return [
        Blot(blot.rows[at], blot.columns[at], blot.values[at], blot.darkness)
        for at in sides == inked[:, None]
    ]


def oddness(pieces: list[Blot], wholes: set[Blot], height: float, slant: float) -> float:
    """In nats, how unlike one digit of this line some pieces are: too low, too wide, or parted from top to bottom."""
    tall = max(piece.bottom for piece in pieces) - min(piece.top for piece in pieces)
    gap = math.inf
    for lefts, rights in (
        np.array(sorted(span(piece, by) for piece in pieces)).T for by in (0, slant)
    ):
        gap = min(gap, (lefts[1:] - np.maximum.accumulate(rights)[:-1]).max(initial=0))
    return (
        JOIN * max(sum(blot.height > 0.75 * height for blot in wholes) - 1, 0)
        + 12 * max(0.55 - tall / height, 0)
        + 3 * max((rights.max() - lefts.min()) / max(height, tall) - 1.3, 0)
        + 15 * gap / height
    )


def likeliest(blots: list[Blot], height: float, slant: float) -> list[Glyph]:
    """The best way to share out the blots among digits and other glyphs, from left to right."""
    alone = {blot: digit_form(blot) for blot in blots}
    clear = (
        proofreader.chances(np.stack([form.image for form in alone.values()]))[:, :SIGN].max(axis=1)
        > 0.95
    )
    owners: dict[Blot, Blot] = {}
    for blot, is_clear in zip(blots, clear, strict=True):
        owners |= dict.fromkeys([blot] if is_clear else pieces_of(blot, height, slant), blot)
    pieces, runs = sorted(owners, key=lambda piece: sum(span(piece, slant))), {}
    order = [owners[piece] for piece in pieces]
    for start in range(len(pieces)):
        for stop in range(start + 1, len(pieces) + 1):
            wholes = set(order[start:stop])
            if (
                stop - start > MOST_IN_A_GLYPH
                and len(wholes) > 1
                and len(pieces) > 3 * MOST_IN_A_GLYPH
            ):
                break
            cut = not wholes.isdisjoint(order[:start]), not wholes.isdisjoint(order[stop:])
            cost = oddness(pieces[start:stop], wholes, height, slant)
            if cost < 5.5 or stop == start + 1 or len(wholes) == 1 and not any(cut):
                run = united(pieces[start:stop]) if any(cut) or len(wholes) > 1 else order[start]
                runs[start, stop] = run, cost + CUT * sum(cut) / 2
    forms = [alone.get(blot) or digit_form(blot) for blot, _ in runs.values()]
    readings = proofreader.chances(np.stack([form.image for form in forms]))
    best, total = {0: (0.0, list[Glyph]())}, {0: 0.0}
    for ((start, stop), (blot, odd)), form, chances in zip(
        runs.items(), forms, readings, strict=True
    ):
        cost = (
            0.3
            + odd
            - math.log(chances[:SIGN].max() + 0.04 * (chances[SIGN] + chances[KANJI]) + 1e-4)
        )
        total[stop] = float(np.logaddexp(total.get(stop, -np.inf), total[start] - cost))
        if stop not in best or best[start][0] + cost < best[stop][0]:
            glyph = Glyph(blot, "?", float(np.interp(odd, [2.5, 6], [1, 0.3])), form, chances)
            best[stop] = best[start][0] + cost, [*best[start][1], glyph]
    cost, glyphs = best[len(pieces)]
    weakest = min(glyphs, key=lambda glyph: glyph.chances.max())
    weakest.confidence *= math.exp(
        -cost - total[len(pieces)]
    )  # the share of all ways that this one has
    return glyphs


def glyphs_of(line: Line, pen: float) -> list[Glyph]:
    """From left to right. Those with a form are still to be named."""
    marks, slant = list(marks_of(line, pen)), slant_of(line.tall)
    taken = {blot for _, _, blots in marks for blot in blots}
    glyphs = likeliest([blot for blot in line.blots if blot not in taken], line.height, slant)
    glyphs += [Glyph(united(blots), text, sure) for text, sure, blots in marks]
    return sorted(glyphs, key=lambda glyph: glyph.blot.x)


def slant_of(blots: list[Blot]) -> float:
    return float(np.clip(np.median([lean(blot)[0] for blot in blots]), -0.2, 0.5))


def find_slashes(glyphs: list[Glyph], pen: float) -> None:
    """A bare stroke between digits is a slash if it leans more than they do, and is taller or parts a date."""
    digits = [glyph for glyph in glyphs if glyph.text.isdigit()]
    bare = [
        glyph for glyph in digits if lean(glyph.blot)[1] < 0.45 * pen + 0.025 * glyph.blot.height
    ]
    others = [glyph.blot for glyph in digits if glyph not in bare]
    if not others:
        return
    slant, height = slant_of(others), np.median([blot.height for blot in others])
    leans = {glyph: lean(glyph.blot)[0] - max(slant, 0) for glyph in bare}
    leaning = [
        glyph
        for glyph in bare
        if leans[glyph] > 0.2 and glyph is not glyphs[0] and glyph is not glyphs[-1]
    ]
    pattern = "".join("/" if glyph in leaning else glyph.text for glyph in glyphs)
    dated = len(leaning) == 2 and all(len(part) in (1, 2, 4) for part in pattern.split("/"))
    upright_one = any(
        glyph.text == "1" and lean(glyph.blot)[0] < max(slant, 0) + 0.1 for glyph in digits
    )
    for glyph in leaning:
        evidence = (
            6 * (min(leans[glyph], 0.6) - 0.5)
            + 12 * (glyph.blot.height / height - 1.15)
            + 5 * dated
        )
        evidence += 2 * upright_one - 3 * (len(glyphs) > 10)
        glyph.text = "/" if evidence > 0 else glyph.text
        glyph.confidence = min(
            glyph.confidence if evidence <= 0 else 1, math.tanh(abs(evidence) / 2.5)
        )


def numbers_of(glyphs: list[Glyph]) -> list[list[Glyph]]:
    """A gap parts two numbers if it is very wide, or wide beside the others. One that could be either is doubted."""
    digits = [glyph.blot for glyph in glyphs if glyph.form]
    slant, height = slant_of(digits), typical([blot.height for blot in digits], digits)
    lefts, rights = np.array([span(glyph.blot, slant) for glyph in glyphs]).T / height
    spare = (0.45 - (rights - lefts)).clip(0) / 2  # a 1 or a dot takes more room than its ink
    gaps, numbers = (lefts - spare)[1:] - (rights + spare)[:-1], [[glyphs[0]]]
    usual = float(np.quantile(gaps, 0.4, method="lower")) if len(gaps) > 1 else 1
    limit = float(np.clip(0.42 + 1.6 * usual, 0.6, 1.35)) if usual < 1.35 else 1
    for glyph, gap in zip(glyphs[1:], gaps.tolist(), strict=True):
        glyph.confidence *= float(np.interp(gap / limit, [0.65, 0.9, 1.1, 1.3], [1, 0.45, 0.45, 1]))
        numbers += [[]] * (gap > limit)
        numbers[-1].append(glyph)
    return numbers


def as_one(apart: list[Glyph]) -> Glyph | None:
    """All the ink as one glyph in pieces, if that is likelier than several lines."""
    form = digit_form(whole := united([glyph.blot for glyph in apart if glyph.text]))
    (chances,) = proofreader.chances(form.image[None])
    gap = np.diff(np.unique(whole.core[0])).max(initial=0) / whole.height
    separately = math.prod(glyph.chances[:SIGN].max() for glyph in apart)
    together = max(chances[:SIGN].max(), chances[KANJI] / 2) * np.interp(gap, [0.06, 0.2], [2, 0])
    return Glyph(whole, "?", 1, form, chances) if together > max(separately, 0.3) else None
