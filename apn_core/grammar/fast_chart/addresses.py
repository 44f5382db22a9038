"""Where the fast chart keeps each rectangle, and which two rectangles each cut makes.

Rectangles are numbered shape by shape, in the order of `table_of_splits`, and then row by row.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch

from apn_core.grammar.splits import ROLES, table_of_splits


class Addresses(NamedTuple):
    """The numbers of a grid's rectangles and cuts. A shape's own run from one start to the next."""

    # (rectangles, 4): left, top, right and bottom, where the last two lie outside.
    boxes: np.ndarray
    # (cuts, 4): the first child, the second child, the first child's role, and the cut's layout.
    # A rectangle's cuts are together.
    cuts: np.ndarray
    rectangle_starts: np.ndarray
    cut_starts: np.ndarray
    # (roles, rectangles): whether any cut gives a rectangle that role. At an edge, one cannot.
    has_role: np.ndarray

    @property
    def parents(self) -> np.ndarray:
        """The rectangle that each cut divides: (cuts,)."""
        sizes = self.boxes[:, 2:] - self.boxes[:, :2]
        return np.repeat(np.arange(len(self.boxes)), sizes.sum(1) - 2)


@lru_cache(maxsize=8)
def addresses(rows: int, columns: int) -> Addresses:
    """Number everything in a grid, by reading a table of numbers as the chart reads its values."""
    numbers = torch.zeros(ROLES, 1, rows, rows, columns, columns, 1, 1, dtype=torch.int64)
    boxes: list[tuple[int, int, int, int]] = []
    cuts = [torch.zeros(0, 4, dtype=torch.int64)]
    rectangle_starts = [0]
    cut_starts = [0]
    layouts = 0
    for shape in table_of_splits(rows, columns):
        for top, left in np.ndindex(shape.places):
            boxes.append((left, top, left + shape.width, top + shape.height))
        own_numbers = torch.arange(rectangle_starts[-1], len(boxes))
        shape.view(numbers).copy_(own_numbers.view(*shape.places, 1, 1))
        rectangle_starts.append(len(boxes))

        by_split = []
        for split in shape.splits:
            first, second = (child.flatten(1).T for child in split.children(numbers))
            role = torch.full_like(first, split.first.role)  # (rectangles, cuts)
            layout = torch.arange(layouts, layouts + split.first.cuts).expand_as(first)
            by_split.append(torch.stack([first, second, role, layout], -1))
            layouts += split.first.cuts
        if by_split:
            cuts.append(torch.cat(by_split, 1).flatten(0, 1))
        cut_starts.append(sum(len(part) for part in cuts))

    all_cuts = torch.cat(cuts).numpy()
    firsts, seconds, roles, _ = all_cuts.T
    has_role = np.zeros((ROLES, len(boxes)), bool)
    has_role[roles, firsts] = True
    has_role[roles + 1, seconds] = True
    starts = (np.array(rectangle_starts), np.array(cut_starts))
    return Addresses(np.array(boxes), all_cuts, *starts, has_role)
