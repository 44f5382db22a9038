"""Compare the tables and figures that `make reproduce` wrote under APN_OUTPUT with the committed ones.

A missing or an extra file fails. In a table, words and whole numbers must be equal, and decimals within 0.1%. In
Markdown and LaTeX a decimal may also move by 1 in its last digit, though not to or from 0. A figure's width and height
must be within 2%, and, averaged over cells of 8x8 pixels, at most 5% of its ink may differ.
"""

import math
import re
import sys
from collections.abc import Callable, Iterator
from decimal import Decimal
from itertools import zip_longest
from pathlib import Path

import numpy as np
from PIL import Image

from apn_lab.system import paths

NUMBER = re.compile(r"(-?\d+\.\d+(?:e[-+]?\d+)?)")  # a whole number is text, and may not change
TABLE_TOLERANCE = 1e-3  # of a number
SIZE_TOLERANCE = 0.02  # of a figure's width and height
INK_TOLERANCE = 0.05  # of all the ink in a figure
CELL = 8  # pixels a side, within which ink may move


def table_fault(committed: Path, fresh: Path) -> str:
    """Words must be equal, and decimals close. A rounded one may move by 1 in its last digit, but not to 0."""

    def pieces(path: Path) -> list[str]:
        return NUMBER.split(
            re.sub(r" +|-{2,}", " ", path.read_text("utf-8"))
        )  # Markdown pads its columns

    def close(old: str, new: str) -> bool:
        rounded = committed.suffix != ".csv" and float(old) and float(new)
        step = 10.0 ** int(Decimal(old).as_tuple().exponent) if rounded else 0
        return math.isclose(float(old), float(new), rel_tol=TABLE_TOLERANCE, abs_tol=1.01 * step)

    for index, (old, new) in enumerate(zip_longest(pieces(committed), pieces(fresh), fillvalue="")):
        if old != new and not (index % 2 and old and new and close(old, new)):
            return f"has {new[:60]!r} where {old[:60]!r} is committed"
    return ""


def figure_fault(committed: Path, fresh: Path) -> str:
    with Image.open(committed) as old, Image.open(fresh) as new:
        if not np.allclose(new.size, old.size, rtol=SIZE_TOLERANCE):
            return f"has the size {new.size} where {old.size} is committed"
        cells = (old.width // CELL, old.height // CELL)
        before, after = (
            255.0 - np.array(it.convert("RGB").resize(cells, Image.Resampling.BOX))
            for it in (old, new)
        )
    share = np.abs(after - before).sum() / before.sum()
    return "" if share <= INK_TOLERANCE else f"differs in {share:.1%} of its ink"


def faults(committed: Path, fresh: Path, fault: Callable[[Path, Path], str]) -> Iterator[str]:
    """One line for each file that is missing from `fresh`, extra or different."""
    old, new = ({path.name for path in folder.glob("[!.]*")} for folder in (committed, fresh))
    yield from (f"{fresh / name} was not written" for name in sorted(old - new))
    yield from (f"{fresh / name} is not committed" for name in sorted(new - old))
    yield from (
        f"{fresh / name} {why}"
        for name in sorted(old & new)
        if (why := fault(committed / name, fresh / name))
    )


if __name__ == "__main__":
    full = paths.build() / "full"
    found = [*faults(paths.RESULTS / "tables", full / "results" / "tables", table_fault)]
    if found := found + [*faults(paths.FIGURES, full / "figures", figure_fault)]:
        sys.exit("\n".join(found))
    print("The tables and figures agree with the committed ones.")
