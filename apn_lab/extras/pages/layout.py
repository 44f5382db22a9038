"""Where blots stand: lines of writing, and their slant. These are rules, and nothing is learned."""

import numpy as np

from apn_lab.inputs.photos.blots import Blot, gaps, typical


class Line:
    """Blots that are tall enough to be digits, left to right, and the small ones among them."""

    def __init__(self, first: Blot) -> None:
        self.tall = [first]
        self.small: list[Blot] = []

    @property
    def blots(self) -> list[Blot]:
        return self.tall + self.small

    @property
    def height(self) -> float:
        return typical("height", self.tall)

    def step_to(self, blot: Blot) -> float:
        """How far above or below the end of the line a blot lies, in heights."""
        end = self.tall[-3:]
        from_last = abs(blot.y - end[-1].y)
        from_mean = abs(blot.y - float(np.mean([other.y for other in end])))
        height = max(blot.height, float(np.median([other.height for other in end])))
        return min(from_last, from_mean) / height

    def distances(self, blots: list[Blot]) -> np.ndarray:
        """Each blot's distance from the middle of a digit, in heights. Sideways counts little."""
        blot_ys = np.array([blot.y for blot in blots])
        digit_ys = np.array([digit.y for digit in self.tall])
        heights = np.array([digit.height for digit in self.tall])
        vertical = abs(blot_ys[:, None] - digit_ys)  # (blots, digits)
        return ((vertical + gaps(blots, self.tall) / 8) / heights).min(axis=1)

    def neighbours(self, blot: Blot) -> list[Blot]:
        """The two tall blots that are nearest to this one."""
        order = gaps([blot], self.tall)[0].argsort()
        others = [self.tall[number] for number in order[:3] if self.tall[number] is not blot]
        return others[:2] or self.tall

    def place_of(self, blot: Blot) -> tuple[float, float, float]:
        """A blot's top, middle and bottom, from 0 at its neighbours' top to 1 at their foot."""
        neighbours = self.neighbours(blot)
        top = np.mean([other.top for other in neighbours])
        foot = np.mean([other.bottom for other in neighbours])
        return tuple((np.array([blot.top, blot.y, blot.bottom]) - top) / (foot - top))


def chain_into_lines(tall_blots: list[Blot]) -> list[Line]:
    """From left to right, each blot goes on with the line that is level with it, or starts one."""
    lines: list[Line] = []
    for blot in sorted(tall_blots, key=lambda blot: blot.x):
        steps = [line.step_to(blot) for line in lines]
        if steps and min(steps) < 0.65:
            lines[np.argmin(steps)].tall.append(blot)
        else:
            lines.append(Line(blot))
    return lines


def find_lines(blots: list[Blot]) -> list[Line]:
    """The lines from top to bottom. Every blot is in one."""
    if not blots:
        return []
    height = typical("height", blots)
    lines = chain_into_lines([blot for blot in blots if blot.height >= 0.6 * height])

    strays = []  # they may be lines of smaller writing
    distances = np.transpose([line.distances(blots) for line in lines])  # (blots, lines)
    for blot, to_lines in zip(blots, distances, strict=True):
        if blot.height >= 0.6 * height:
            continue
        if to_lines.min() < 0.9 and blot.width < 2.2 * height:
            lines[to_lines.argmin()].small.append(blot)
        else:
            strays.append(blot)
    lines += find_lines(strays)
    return sorted(lines, key=lambda line: np.mean([blot.y for blot in line.tall]))


def lean(blot: Blot) -> float:
    """How far the straight line through a blot goes right for each pixel that it goes up."""
    rows, columns = (places - places.mean() for places in blot.core)
    return -float(rows @ columns / (rows @ rows + 1e-6))


def is_bare_stroke(blot: Blot, pen: float) -> bool:
    """Whether a blot's ink keeps to one straight line, as that of a plain 1 or a slash does."""
    rows, columns = blot.core
    straying = np.std(columns + lean(blot) * rows)
    return bool(straying < 0.45 * pen + 0.025 * blot.height)


def slant_of(blots: list[Blot]) -> float:
    """The lean of the writer's hand."""
    return float(np.clip(np.median([lean(blot) for blot in blots]), -0.2, 0.5))


def upright_span(blot: Blot, slant: float) -> tuple[float, float]:
    """A blot's left and right, once writing of this slant is set upright about its middle."""
    rows, columns = blot.core
    upright_columns = columns + slant * (rows - blot.y)
    return upright_columns.min(), upright_columns.max() + 1
