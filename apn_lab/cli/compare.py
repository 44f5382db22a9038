"""Compare what `make reproduce` wrote under APN_OUTPUT with the committed tables and figures.

A missing or an extra file fails.

In a table, words and whole numbers must be equal, and decimals within 0.1%. In Markdown and LaTeX a
decimal may also move by 1 in its last digit, though not to or from 0.

A figure's width and height must be within 2%. Averaged over cells of 8x8 pixels, at most 5% of its
ink may differ.
"""

import math
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from itertools import zip_longest
from pathlib import Path

import numpy as np
from PIL import Image

from apn_lab.system import paths
from apn_lab.system.console import say_now
from apn_lab.system.files import write_atomically

NUMBER = re.compile(r"(-?\d+\.\d+(?:e[-+]?\d+)?)")  # a whole number is text, and may not change
TABLE_TOLERANCE = 1e-3  # of a number
SIZE_TOLERANCE = 0.02  # of a figure's width and height
INK_TOLERANCE = 0.05  # of all the ink in a figure
CELL = 8  # pixels a side, within which ink may move


def pieces(path: Path) -> list[str]:
    """A table's text and decimals, in turn. The padding of Markdown's columns is left out."""
    return NUMBER.split(re.sub(r" +|-{2,}", " ", path.read_text("utf-8")))


def are_close(old: str, new: str, is_rounded: bool) -> bool:
    """Whether two decimals agree."""
    last_digit = 0.0
    if is_rounded and float(old) != 0 and float(new) != 0:
        last_digit = 10.0 ** int(Decimal(old).as_tuple().exponent)
    return math.isclose(float(old), float(new), rel_tol=TABLE_TOLERANCE, abs_tol=1.01 * last_digit)


def table_fault(committed: Path, fresh: Path) -> str:
    """How a table differs from the committed one. Empty if it agrees."""
    is_rounded = committed.suffix != ".csv"
    pairs = zip_longest(pieces(committed), pieces(fresh), fillvalue="")
    for index, (old, new) in enumerate(pairs):
        are_decimals = index % 2 == 1 and old and new
        if old != new and not (are_decimals and are_close(old, new, is_rounded)):
            return f"has {new[:60]!r} where {old[:60]!r} is committed"
    return ""


def ink_of(figure: Image.Image, cells: tuple[int, int]) -> np.ndarray:
    """How far each cell of a figure is from white."""
    return 255.0 - np.array(figure.convert("RGB").resize(cells, Image.Resampling.BOX))


def figure_fault(committed: Path, fresh: Path) -> str:
    """How a figure differs from the committed one. Empty if it agrees."""
    with Image.open(committed) as old, Image.open(fresh) as new:
        if not np.allclose(new.size, old.size, rtol=SIZE_TOLERANCE):
            return f"has the size {new.size} where {old.size} is committed"
        cells = (old.width // CELL, old.height // CELL)
        before = ink_of(old, cells)
        after = ink_of(new, cells)
    share = np.abs(after - before).sum() / before.sum()
    return "" if share <= INK_TOLERANCE else f"differs in {share:.1%} of its ink"


def faults(committed: Path, fresh: Path, fault: Callable[[Path, Path], str]) -> Iterator[str]:
    """One line for each file that is missing from `fresh`, extra or different."""
    old = {path.name for path in committed.glob("[!.]*")}
    new = {path.name for path in fresh.glob("[!.]*")}
    for name in sorted(old - new):
        yield f"{fresh / name} was not written"
    for name in sorted(new - old):
        yield f"{fresh / name} is not committed"
    for name in sorted(old & new):
        why = fault(committed / name, fresh / name)
        if why:
            yield f"{fresh / name} {why}"


def compare() -> None:
    """Compare the tables and figures under APN_OUTPUT with the committed ones."""
    full = paths.build() / "full"
    lines = list(faults(paths.RESULTS / "tables", full / "results" / "tables", table_fault))
    lines += faults(paths.FIGURES, full / "figures", figure_fault)
    if lines:
        raise ValueError("\n".join(["these differ from what is committed:", *lines]))
    say_now("The tables and figures agree with the committed ones.")


@contextmanager
def keeping_what_agrees(folder: Path, fault: Callable[[Path, Path], str]) -> Iterator[None]:
    """Files in `folder` that are written again within tolerance end up as they were before.

    So rounding on another processor leaves no changes in a checkout.
    """
    with tempfile.TemporaryDirectory() as scratch:
        earlier = [Path(shutil.copy(path, scratch)) for path in folder.glob("[!.]*.*")]
        try:
            yield
        finally:
            for old in earlier:
                new = folder / old.name
                if new.exists() and new.read_bytes() != old.read_bytes() and not fault(old, new):
                    write_atomically(new, old.read_bytes())
