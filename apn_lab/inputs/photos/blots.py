"""Blots: connected patches of ink, and the ways to measure them."""

import functools
from dataclasses import dataclass

import numpy as np

EDGE = 0.25  # the share of full ink at which a stroke ends
EIGHT_NEIGHBOURS = np.ones((3, 3))  # pixels that meet at a corner are connected


def pen_width(mask: np.ndarray) -> float:
    """The mean width of the strokes in a mask: twice their area over their outline."""
    padded = np.pad(mask, 1)
    pixel_sides = sum(np.count_nonzero(np.diff(padded, axis=axis)) for axis in (0, 1))
    outline = pixel_sides * np.pi / 4  # a staircase of pixels is longer than the curve it follows
    return 2 * np.count_nonzero(mask) / max(outline, 1)


@dataclass(eq=False)
class Blot:
    """Pixels of ink, with their soft edge. Its box and its size are those of its core."""

    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray  # from 0 to 1
    darkness: float = 1  # as a share of the pen's

    def __post_init__(self) -> None:
        rows, columns = self.core
        self.left = columns.min()
        self.top = rows.min()
        self.right = columns.max() + 1
        self.bottom = rows.max() + 1
        self.width = self.right - self.left
        self.height = self.bottom - self.top
        self.x = (self.left + self.right) / 2
        self.y = (self.top + self.bottom) / 2
        self.size = max(self.width, self.height)
        self.mass = float(self.values.sum())

    @functools.cached_property
    def core(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows and columns of the pixels within the soft edge."""
        is_core = self.values >= EDGE
        return self.rows[is_core], self.columns[is_core]

    @functools.cached_property
    def pen(self) -> float:
        """The width of its strokes, in pixels."""
        return max(pen_width(self.array() >= 0.5), 1)

    def array(self) -> np.ndarray:
        """The values as an image, which starts at the least row and column."""
        image = np.zeros((np.ptp(self.rows) + 1, np.ptp(self.columns) + 1), np.float32)
        image[self.rows - self.rows.min(), self.columns - self.columns.min()] = self.values
        return image

    def part(self, chosen: np.ndarray) -> "Blot":
        """The blot of some of these pixels, chosen by a boolean for each."""
        return Blot(self.rows[chosen], self.columns[chosen], self.values[chosen], self.darkness)


def merge(blots: list[Blot]) -> Blot:
    """One blot with the pixels of all of these."""
    rows = np.concatenate([blot.rows for blot in blots])
    columns = np.concatenate([blot.columns for blot in blots])
    values = np.concatenate([blot.values for blot in blots])
    return Blot(rows, columns, values, max(blot.darkness for blot in blots))


def gaps(blots: list[Blot], others: list[Blot]) -> np.ndarray:
    """The (blots, others) distances between their boxes."""

    def centres_and_sides(group: list[Blot]) -> tuple[np.ndarray, np.ndarray]:
        boxes = np.array([(blot.x, blot.y, blot.width, blot.height) for blot in group], np.float32)
        return boxes[:, :2], boxes[:, 2:]

    centres, sides = centres_and_sides(blots)
    other_centres, other_sides = centres_and_sides(others)
    offsets = abs(centres[:, None] - other_centres)  # (blots, others, x and y)
    reach = (sides[:, None] + other_sides) / 2  # the offsets at which two boxes touch
    return np.linalg.norm((offsets - reach).clip(0), axis=2)


def typical(measure: str, blots: list[Blot]) -> float:
    """The median of an attribute of the blots, such as "height". Dark ink counts for most."""
    values = [getattr(blot, measure) for blot in blots]
    weights = [blot.mass * blot.darkness**3 for blot in blots]
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))
