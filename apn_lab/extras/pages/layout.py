"""Where blots stand: lines of writing, and the marks between their digits. These are rules, and nothing is learned."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree

from apn_lab.inputs.photos.blots import Blot, gaps, typical


class Line:
    """Blots that are tall enough to be digits, from left to right, and the small ones among them."""

    def __init__(self, first: Blot) -> None:
        self.tall, self.small = [first], list[Blot]()

    @property
    def blots(self) -> list[Blot]:
        return self.tall + self.small

    @property
    def height(self) -> float:
        return typical([blot.height for blot in self.tall], self.tall)

    def step_to(self, blot: Blot) -> float:
        """How far above or below the end of the line a blot lies, in heights."""
        last = self.tall[-3:]
        away = min(
            abs(blot.y - last[-1].y), abs(blot.y - float(np.mean([other.y for other in last])))
        )
        return away / max(blot.height, float(np.median([other.height for other in last])))

    def distances(self, blots: list[Blot]) -> np.ndarray:
        """Of each blot from the middle of the nearest digit, in heights. Sideways counts for little."""
        up = abs(np.subtract.outer([blot.y for blot in blots], [other.y for other in self.tall]))
        return ((up + gaps(blots, self.tall) / 8) / [other.height for other in self.tall]).min(
            axis=1
        )

    def neighbours(self, blot: Blot) -> list[Blot]:
        nearest = (self.tall[number] for number in gaps([blot], self.tall)[0].argsort()[:3])
        return [other for other in nearest if other is not blot][:2] or self.tall

    def place_of(self, blot: Blot) -> tuple[float, float, float]:
        """The top, middle and bottom of a blot, from 0 at the top of its neighbours to 1 at their foot."""
        top, bottom = np.mean(
            [(other.top, other.bottom) for other in self.neighbours(blot)], axis=0
        )
        return tuple((np.array([blot.top, blot.y, blot.bottom]) - top) / (bottom - top))


def lines_of(blots: list[Blot]) -> list[Line]:
    """From top to bottom. Every blot is in one."""
    if not blots:
        return []
    height, lines, others = (
        typical([blot.height for blot in blots], blots),
        list[Line](),
        list[Blot](),
    )
    for blot in sorted(
        (blot for blot in blots if blot.height >= 0.6 * height), key=lambda blot: blot.x
    ):
        if lines and (line := min(lines, key=lambda line: line.step_to(blot))).step_to(blot) < 0.65:
            line.tall.append(blot)
        else:
            lines.append(Line(blot))
    for blot, away in zip(
        blots, np.transpose([line.distances(blots) for line in lines]), strict=True
    ):
        if blot.height < 0.6 * height:
            (
                lines[away.argmin()].small
                if away.min() < 0.9 and blot.width < 2.2 * height
                else others
            ).append(blot)
    return sorted(
        lines + lines_of(others), key=lambda line: np.mean([blot.y for blot in line.tall])
    )


def lean(blot: Blot) -> tuple[float, float]:
    """How far a blot goes right for each pixel up, and how far its ink strays from that straight line."""
    rows, columns = (at - at.mean() for at in blot.core)
    slope = float(rows @ columns / (rows @ rows + 1e-6))
    return -slope, float(np.std(columns - slope * rows))


def stands_free(blot: Blot, line: Line, pen: float) -> bool:
    """Whether a blot lies clear of its neighbours, and is no piece of one. A dot may be under the bar of a 7."""
    for other in set(line.neighbours(blot)) - {blot}:
        rows, columns = other.core
        level = columns[abs(rows - blot.y) < 0.3 * other.height]
        within = level.size and level.min() - 1 <= blot.x <= level.max() + 1
        away = KDTree(np.transpose(blot.core)).query(np.transpose(other.core))[0].min()
        if within or away < min(1.5 * pen, 0.1 * other.height) + 1 and gaps([blot], [other]) < 1:
            return False
    return True


def comma_likeness(blot: Blot, height: float) -> float:
    """Over 1 for a blot that is too long and too thin to be a dot."""
    narrow, long = np.linalg.eigvalsh(np.cov(blot.core, bias=True)) + 0.1
    return min(
        blot.height / height / 0.19, (long / narrow) ** 0.5 / 1.6, blot.height / blot.width / 0.7
    )


def mark_of(blot: Blot, line: Line, pen: float) -> tuple[str, float] | None:
    """A lone small blot's text and confidence. The text of a speck is empty. None if it may be part of a glyph."""
    height, (top, middle, bottom) = line.height, line.place_of(blot)
    comma, between = comma_likeness(blot, height), line.tall[0].x < blot.x < line.tall[-1].x
    weight = blot.mass / pen**2 * blot.darkness**2  # about 1 for a dot of the pen
    if top > 0.55 and bottom > 0.95 and comma > 1 and weight > 0.5:
        return ",", float(np.interp(comma, [1, 1.25], [0.4, 1]))
    if (
        0.22 < middle < 0.82
        and blot.width > max(1.9 * blot.height, 0.2 * height, 2 * pen)
        and weight > 0.5
    ):
        return "-", 0.95
    if (
        not is_dot(blot, height, pen)
        or any(other.left < blot.x < other.right for other in line.tall)
        and middle < 0.68
    ):
        return None
    if middle > 0.68 and weight > (0.35 if between else 0.8):
        return ".", float(np.interp(comma, [0.8, 1], [1, 0.4])) * (1 if between else 0.45)
    return "", 0.4 if between and middle > 0.3 and weight > 0.2 else 1


def is_dot(blot: Blot, height: float, pen: float) -> bool:
    return blot.size <= max(0.28 * height, min(2 * pen, 0.4 * height))


def marks_of(line: Line, pen: float) -> Iterator[tuple[str, float, list[Blot]]]:
    """Each of `. , - :` and each speck, with a confidence and its blots."""
    height = line.height
    free = [
        blot for blot in line.blots if blot.height < 0.75 * height and stands_free(blot, line, pen)
    ]
    solid = [blot for blot in free if blot.mass * blot.darkness**2 > 0.35 * pen**2]
    for blot in free:
        stack = (
            [other for other in solid if abs(other.x - blot.x) < 0.25 * height]
            if blot in solid
            else [blot]
        )
        if len(stack) == 1 and (mark := mark_of(blot, line, pen)):
            yield *mark, stack
        elif (
            len(stack) == 2
            and all(is_dot(dot, height, pen) for dot in stack)
            and blot.y < max(it.y for it in stack)
        ):
            yield ":", 0.9 if gaps(stack, stack).max() > 0.15 * height else 0.3, stack
