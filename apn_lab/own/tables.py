"""Tables with one image a row. Pandas parses them; this decides where they begin and what each column is."""

import csv
import gzip
import itertools
import math
import re
import warnings
import zlib
from collections import Counter
from pathlib import Path
from statistics import median_high
from typing import Any

import numpy as np
import pandas as pd

SEPARATORS = ("\t", ";", ",", "|", " ")  # commas can be decimal marks among the first two, and spaces pad them all
HEAD = 60  # lines that decide the layout
LABEL = re.compile(r"y|(true|digit|class|target)?(label|class|target|digit|category|character|letter)(e?s|id|name)?")
ID = re.compile(r"(unnamed\d+)?|(image|img|row|sample|file)?(id|index|idx|no|name|path)|row|file|image|split|usage")
DECIMAL_COMMA = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")


def plain(name: Any) -> str:
    """A column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", str(name).lower())


def is_word(cell: str) -> bool:
    try:
        float(cell.replace(",", ".") or 0)
    except ValueError:
        return True
    return False


def header_of(cells: list[str]) -> list[str]:
    """The columns' names if this row is mostly words, or counts its columns. An image's row gives none."""
    numbers = {place: float(cell.replace(",", ".")) for place, cell in enumerate(cells) if cell and not is_word(cell)}
    if sum(map(is_word, cells)) > len(cells) / 2:
        return cells
    counting = any(list(numbers.values()) == list(range(n, n + len(numbers))) for n in range(1 + (len(cells) > 9)))
    return [f"{numbers[place]:.0f}" if place in numbers else cell for place, cell in enumerate(cells)] * counting


def layout_of(head: dict[int, str], of_images: bool) -> tuple[dict[str, Any], list[str], list[str]]:
    """From the first lines by number: the arguments for pandas, the columns' names, and what is left out."""
    for separator in SEPARATORS if of_images else SEPARATORS[:3]:
        split = csv.reader(head.values(), delimiter=separator, skipinitialspace=True)
        lines = {number: list(map(str.strip, cells)) for number, cells in zip(head, split, strict=False)}
        filled = {number: count for number, cells in lines.items() if (count := len(cells) - cells.count(""))}
        if (usual := median_high(filled.values() or [0])) >= (4 if of_images else 2):
            break
    if usual < (4 if of_images else 1):
        raise ValueError(f"it has {usual} columns, and an image needs 4 or more")
    first = next(number for number, count in filled.items() if count > usual / 2)
    names = header_of(lines[first]) if of_images else []
    if not (rows := {number: lines[number] for number in filled if number >= first + bool(names)}):
        raise ValueError("it has a header and no images")
    width, start = max(map(len, rows.values())), min(rows)
    if len(names) == width - 1 and rows[start][-1]:  # R names no column for its row names
        names = ["", *names]
    cells = set().union(*rows.values())
    padded = set(filter(re.compile(r"0\d+").fullmatch, cells))  # a label such as 007 stays text
    options = {
        "sep": separator.replace(" ", r"\s+"),
        "names": range(max(width, len(names))),
        "skiprows": start - 1,
        "skipinitialspace": any(f"{separator} " in line for line in head.values()),
        "decimal": "," if any(map(DECIMAL_COMMA.fullmatch, cells)) else ".",
        "dtype": {row.index(cell): str for row in rows.values() for cell in padded.intersection(row)} or None,
    }
    left_out = ["the lines above the table"] * (first > min(filled))
    return options, names, left_out + [f"line {first}, which numbers the columns"] * ("2" in names)


def read_table(path: Path, of_images: bool = True) -> tuple[pd.DataFrame, list[str]]:
    """The rows by line number, and what was left out. A table that is not `of_images` keeps its header as a row."""
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
            lines = ((number, line.strip("# \n")) for number, line in enumerate(file, start=1) if line.strip())
            options, names, left_out = layout_of(dict(itertools.islice(lines, HEAD)), of_images)
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            table = pd.read_csv(path, skip_blank_lines=False, keep_default_na=False, na_values=[""], **options)
    except UnicodeError:
        raise ValueError(f"{path} is not UTF-8 text: save it as CSV UTF-8") from None
    except (EOFError, OSError, ValueError, csv.Error, zlib.error) as error:
        raise ValueError(f"{path} cannot be read as a table: {str(error).strip()}") from None
    table.index = pd.RangeIndex(start := options["skiprows"] + 1, start + len(table), name="line")
    table.columns = [*names, *[""] * (table.shape[1] - len(names))] if names else table.columns
    return table, left_out


def named_column(table: pd.DataFrame, label: Any, name: str) -> int:
    """The place of the column that the argument `label` gives by its name, its number, "first" or "last"."""
    names, count = [plain(column) for column in table.columns], table.shape[1]
    if isinstance(label, str) and plain(label) in names:
        return names.index(plain(label))
    place = {"first": 0, "last": -1}.get(label, label)
    if not isinstance(place, int) or not -count <= place < count:
        raise ValueError(f"label={label!r} is neither a file nor a column of {name}")
    return place % count


def odd_end(table: pd.DataFrame, places: list[int], name: str) -> int:
    """Which end of a row is no pixel: the one with words, or small whole numbers that are seldom the background."""
    sample = table.iloc[:: 1 + len(table) // 500, places]
    background = sample.iloc[:, 1:-1].stack().mode().get(0)

    def oddness(column: pd.Series) -> float:
        numbers = pd.to_numeric(column := column.dropna(), errors="coerce")
        if numbers.isna().mean() > 0.5:
            return 10
        return (numbers != background).mean() * (1 if (numbers % 1 == 0).all() and numbers.max() <= 100 else 0.1)

    first, last = oddness(sample.iloc[:, 0]), oddness(sample.iloc[:, -1])
    if not max(first, last) >= max(0.05, 3 * min(first, last)):
        raise ValueError(f'the labels of {name} could be in its first or its last column: give label="first" or "last"')
    return places[0 if first > last else -1]


def has_values(table: pd.DataFrame) -> list[bool]:
    return [kind.kind in "bui" or table.iloc[:, place].notna().any() for place, kind in enumerate(table.dtypes)]


def roles(table: pd.DataFrame, label: Any, name: str) -> tuple[list[int], int | None]:
    """The places of the pixels, in order, and that of the label."""
    names, rows = [plain(column) for column in table.columns], len(table)
    used = [place for place, full in enumerate(has_values(table)) if full or LABEL.fullmatch(names[place])]
    chosen = None if label is None or label is False else named_column(table, label, name)
    pixels = [place for place in used if place != chosen and not ID.fullmatch(names[place])]
    others = [place for place in pixels if LABEL.fullmatch(names[place])]
    pixels = [place for place in pixels if place not in others]
    forms = {place: re.sub(r"\d+", "#", names[place]) for place in pixels}
    form, count = (Counter(forms.values()).most_common(1) or [("", 0)])[0]
    if count > len(pixels) / 2:  # such as pixel0, pixel1 and so on
        others = others or [place for place in pixels if forms[place] != form]
        pixels = [place for place in pixels if forms[place] == form]
        if all(len(re.findall(r"\d+", str(table.columns[place]))) == 1 for place in pixels):
            pixels.sort(key=lambda place: int(re.sub(r"\D", "", names[place])))
    extra = len(pixels) - math.isqrt(len(pixels)) ** 2
    if extra in (1, 2) and len(pixels) > 4 and (rows > 10 or extra == 2 or others or chosen is not None):
        start = table.iloc[:, pixels[0]]
        if start.is_unique and (extra == 2 or others or chosen is not None or start.is_monotonic_increasing):
            pixels, extra = pixels[1:], extra - 1  # row numbers or file names
    if extra == 1 and len(pixels) > 4 and chosen is None and not others:
        pixels.remove(end := odd_end(table, pixels, name))
        others, extra = [end], 0
    if extra or len(pixels) < 4:
        raise ValueError(
            f"{name} has {len(pixels)} columns for pixels, which is not a square number. Give the label's column "
            "as label=, and other shapes as an array of (images, height, width)"
        )
    if label is None and len(others) > 1:
        raise ValueError(
            f"the labels of {name} could be any of {[table.columns[n] for n in others]}: give one as label="
        )
    return pixels, others[0] if label is None and others else chosen


def images_of(table: pd.DataFrame, label: Any, name: str) -> tuple[np.ndarray, pd.Index, pd.Series | None, list[str]]:
    """Flat images, their rows' names, their labels, and what was left out."""
    sample = table.iloc[:, :: 1 + table.shape[1] // 16]  # enough to tell an image from an empty row or a note
    filled, unit, left_out = sample.notna().to_numpy().sum(axis=1), table.index.name or "row", []
    total = table.iloc[:, :1].isin(["Total", "TOTAL", "total"]).any(axis=1).to_numpy()
    if (spare := (filled < 2) | total).any():
        if len(notes := table[spare].dropna(how="all").index):
            left_out.append(f"{len(notes)} {unit}(s) with no image, from {unit} {notes[0]}")
        table = table[~spare]
    if table.empty:
        raise ValueError(f"{name} has no images")
    pixels, column = roles(table, label, name)
    cells = table.iloc[:, pixels]
    if not all(kind.kind in "buif" for kind in cells.dtypes):
        cells = cells.apply(pd.to_numeric, errors="coerce")
    whole = all(isinstance(kind, np.dtype) and kind.kind in "bui" for kind in cells.dtypes)
    values = cells.to_numpy() if whole else cells.to_numpy(np.float32, na_value=np.nan)
    if not whole and len(faults := np.argwhere(~np.isfinite(values))):
        row, place = faults[0][0], pixels[faults[0][1]]
        what = "is empty" if pd.isna(cell := table.iat[row, place]) else f"holds {str(cell)!r:.40}"
        raise ValueError(
            f"{unit} {table.index[row]} of {name} has a pixel that is not a number: column {place + 1} {what}"
        )
    for place in sorted(set(range(table.shape[1])) - {*pixels, column}):
        if table.iloc[:, place].notna().any():
            left_out.append(title(table, place))
    return values, table.index, None if column is None else table.iloc[:, column].rename(title(table, column)), left_out


def title(table: pd.DataFrame, place: int) -> str:
    name = table.columns[place]
    return f"column {name!r}" if isinstance(name, str) and is_word(name) else f"column {place + 1}"
