"""The small marks of a line, `. , - :`, and its specks. These are rules, and nothing is learned."""

import numpy as np
from scipy.spatial import KDTree

from apn_lab.extras.pages.glyph import Glyph
from apn_lab.extras.pages.layout import Line
from apn_lab.inputs.photos.blots import Blot, gaps, merge

DOT_OR_COMMA = "a mark may be a point or a comma"
MARK_OR_SPECK = "a small mark may be punctuation or a speck"


def mark(blot: Blot, text: str, confidence: float, cause: str) -> Glyph:
    glyph = Glyph(blot, text)
    glyph.weaken(confidence, cause)
    return glyph


def stands_free(blot: Blot, line: Line, pen: float) -> bool:
    """Whether a blot is clear of its neighbours, and so no piece of one."""
    for other in line.neighbours(blot):
        if other is blot:
            continue
        # Only ink at the blot's own level counts, since a dot may be under the bar of a 7.
        rows, columns = other.core
        level_columns = columns[abs(rows - blot.y) < 0.3 * other.height]
        if level_columns.size and level_columns.min() - 1 <= blot.x <= level_columns.max() + 1:
            return False
        distances, _ = KDTree(np.transpose(blot.core)).query(np.transpose(other.core))
        nearly_touches = distances.min() < min(1.5 * pen, 0.1 * other.height) + 1
        if nearly_touches and gaps([blot], [other]) < 1:
            return False
    return True


def is_dot(blot: Blot, height: float, pen: float) -> bool:
    return blot.size <= max(0.28 * height, min(2 * pen, 0.4 * height))


def comma_likeness(blot: Blot, height: float) -> float:
    """Over 1 for a blot that is too tall, too thin and too upright to be a dot."""
    variance_across, variance_along = np.linalg.eigvalsh(np.cov(blot.core, bias=True)) + 0.1
    tallness = blot.height / height / 0.19
    thinness = (variance_along / variance_across) ** 0.5 / 1.6
    uprightness = blot.height / blot.width / 0.7
    return min(tallness, thinness, uprightness)


def lone_mark(blot: Blot, line: Line, pen: float) -> Glyph | None:
    """What a small blot with none above or below it is. None if it may be part of a glyph."""
    height = line.height
    top, middle, bottom = line.place_of(blot)
    likeness = comma_likeness(blot, height)
    weight = blot.mass / pen**2 * blot.darkness**2  # about 1 for a dot of the pen
    is_between_digits = line.tall[0].x < blot.x < line.tall[-1].x

    if top > 0.55 and bottom > 0.95 and likeness > 1 and weight > 0.5:
        return mark(blot, ",", np.interp(likeness, [1, 1.25], [0.4, 1]), DOT_OR_COMMA)

    is_flat = blot.width > max(1.9 * blot.height, 0.2 * height, 2 * pen)
    if 0.22 < middle < 0.82 and is_flat and weight > 0.5:
        dash = mark(blot, "-", 0.95, MARK_OR_SPECK)
        if not is_between_digits:  # a minus changes a number, so it must be plainly meant
            dash.weaken(np.interp(blot.width / height, [0.26, 0.36], [0.4, 1]), MARK_OR_SPECK)
        return dash

    is_in_a_digits_columns = any(other.left < blot.x < other.right for other in line.tall)
    if not is_dot(blot, height, pen) or (is_in_a_digits_columns and middle < 0.68):
        return None

    least_weight = 0.35 if is_between_digits else 0.8
    if middle > 0.68 and weight > least_weight:
        return mark(blot, ".", np.interp(likeness, [0.8, 1], [1, 0.4]), DOT_OR_COMMA)

    may_be_a_point = is_between_digits and middle > 0.3 and weight > 0.2
    return mark(blot, "", 0.4 if may_be_a_point else 1, MARK_OR_SPECK)


def colon(stack: list[Blot], height: float) -> Glyph:
    are_apart = gaps(stack, stack).max() > 0.15 * height
    return mark(merge(stack), ":", 0.9 if are_apart else 0.3, MARK_OR_SPECK)


def find_marks(line: Line, pen: float) -> tuple[list[Glyph], list[Blot]]:
    """A line's marks and specks, and the blots that are left for its digits."""
    height = line.height
    low = [blot for blot in line.blots if blot.height < 0.75 * height]
    free = [blot for blot in low if stands_free(blot, line, pen)]
    solid = [blot for blot in free if blot.mass * blot.darkness**2 > 0.35 * pen**2]

    marks = []
    used = set()
    for blot in free:
        stack = [blot]
        if blot in solid:
            stack = [other for other in solid if abs(other.x - blot.x) < 0.25 * height]
        glyph = None
        if len(stack) == 1:
            glyph = lone_mark(blot, line, pen)
        elif len(stack) == 2 and all(is_dot(dot, height, pen) for dot in stack):
            is_upper = blot.y < max(dot.y for dot in stack)  # so that the colon is made once
            glyph = colon(stack, height) if is_upper else None
        if glyph:
            marks.append(glyph)
            used.update(stack)
    return marks, [blot for blot in line.blots if blot not in used]


def doubt_stray_marks(numbers: list[list[Glyph]]) -> None:
    """Doubt each small mark of a line that stands where punctuation does not.

    A mark belongs between two digits. Beyond that, a minus may start a number, a comma may end
    one that another follows, and a dash or a colon may stand alone between two numbers.
    """
    line = [glyph for number in numbers for glyph in number]
    for number in numbers:
        for place, glyph in enumerate(number):
            if glyph.seen:
                continue
            follows_digit = place > 0 and number[place - 1].text.isdigit()
            precedes_digit = place + 1 < len(number) and number[place + 1].text.isdigit()
            is_within_line = glyph is not line[0] and glyph is not line[-1]
            is_separator = follows_digit and precedes_digit
            is_minus = glyph.text == "-" and place == 0 and precedes_digit
            ends_list_item = glyph.text == "," and follows_digit and is_within_line
            is_between_numbers = glyph.text in "-:" and len(number) == 1 and is_within_line
            if not (is_separator or is_minus or ends_list_item or is_between_numbers):
                glyph.weaken(0.45, "a mark that is not between two digits may be a speck")
