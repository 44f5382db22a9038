"""Tables with one image a row. Pandas parses them; this decides where they begin and what each column is."""

import csv
import gzip
import io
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

from apn_lab.own import labels, words
from apn_lab.own.image_sets import Listing

TABLE = re.compile(r"\.(csv|tsv|txt|tab|data?)(\.gz)?$", re.IGNORECASE)
SEPARATORS = ("\t", ";", ",", "|", " ")  # commas can be decimal marks among the first two, and spaces pad them all
HEAD = 60  # lines that decide the layout
LONGEST_LINE = 2**24  # characters
MANY_NUMBERS = re.compile(r"[\[(\s]*([-+.\de]+[\s,;]+){8}[-+.\de\s,;()\[\]]+")  # a whole image in one cell


def header_of(cells: list[str]) -> list[str]:
    """The columns' names if this row is mostly words, or counts its columns. An image's row gives none."""
    numbers = {n: float(cell.replace(",", ".")) for n, cell in enumerate(cells) if cell and not words.is_word(cell)}
    if sum(map(words.is_word, cells)) > len(cells) / 2:
        return [] if any(map(MANY_NUMBERS.fullmatch, cells)) else cells
    counting = any(list(numbers.values()) == list(range(n, n + len(numbers))) for n in range(1 + (len(cells) > 9)))
    named = [f"{numbers[place]:.0f}" if place in numbers else cell for place, cell in enumerate(cells)]
    return named if counting and len(numbers) > 1 else []


def layout_of(head: dict[int, str], of_images: bool) -> tuple[dict[str, Any], list[str], list[str]]:
    """From the first lines by number: the arguments for pandas, the columns' names, and what is left out."""
    spaces = of_images or any(re.match(r"\S+\.\w+ |[01] [01]", line) for line in head.values())  # else in a label
    for separator in SEPARATORS if spaces else SEPARATORS[:3]:
        split = csv.reader(head.values(), delimiter=separator, skipinitialspace=True)
        lines = {number: list(map(str.strip, cells)) for number, cells in zip(head, split, strict=False)}
        filled = {number: count for number, cells in lines.items() if (count := len(cells) - cells.count(""))}
        usual, cells = median_high(filled.values() or [0]), set().union(*lines.values())
        if usual >= 4 or (usual >= 2 and (not of_images or any(map(MANY_NUMBERS.fullmatch, cells)))):
            break
    else:
        if of_images or not usual:
            raise ValueError(f"it has {usual} columns, and an image needs 4 or more")
    first = next(number for number, count in filled.items() if count > usual / 2 or not of_images)
    if of_images and usual < 4:  # a title is as wide as these rows
        first = max([first, *itertools.takewhile(lambda number: header_of(lines[number]), filled)])
    names = header_of(lines[first]) if of_images else []
    if not (rows := {number: lines[number] for number in filled if number >= first + bool(names)}):
        raise ValueError("it has a header and no images")
    width, start = max(map(len, rows.values())), min(rows)
    if len(names) == width - 1 and rows[start][-1]:  # R names no column for its row names
        names = ["", *names]
    padded = set(filter(re.compile(r"0\d+").fullmatch, cells))  # a label such as 007 stays text
    as_text = {row.index(cell): str for row in rows.values() for cell in padded.intersection(row)}
    options = {
        "sep": separator.replace(" ", r"\s+"),
        "names": range(max(width, len(names))),
        "skiprows": start - 1,
        "skipinitialspace": any(f"{separator} " in line for line in head.values()),
        "decimal": "," if any(map(re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?").fullmatch, cells)) else ".",
        "dtype": as_text or None if of_images else str,
    }
    left_out = ["the lines above the table"] * (first > min(filled))
    return options, names, left_out + [f"line {first}, which numbers the columns"] * ("2" in names)


def read_table(path: Path, of_images: bool = True) -> pd.DataFrame:
    """The rows by line number. A table that is not `of_images` is all text, and keeps its header as a row."""
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
            lines = enumerate(iter(lambda: file.readline(LONGEST_LINE), ""), start=1)
            head = itertools.islice(((number, line.strip("# \n")) for number, line in lines if line.strip()), HEAD)
            options, names, left_out = layout_of(dict(head), of_images)
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            table = pd.read_csv(path, skip_blank_lines=False, keep_default_na=False, na_values=[""], **options)
    except UnicodeError:
        raise ValueError(f"{path} is not UTF-8 text: save it as CSV UTF-8") from None
    except (EOFError, OSError, ValueError, csv.Error, zlib.error) as error:
        raise ValueError(f"{path} cannot be read as a table: {str(error).strip()}") from None
    table.index = pd.RangeIndex(start := options["skiprows"] + 1, start + len(table), name="line")
    table.columns = [*names, *[""] * (table.shape[1] - len(names))] if names else table.columns
    table.attrs["left out"] = left_out
    if of_images:
        return table
    return table.mask(table.map(lambda cell: not str(cell).strip("` "))).dropna(how="all").dropna(how="all", axis=1)


def is_square(count: int) -> bool:
    """Whether so many values make a square image, grey or in colour."""
    return count >= 4 and (count == math.isqrt(count) ** 2 or count == 3 * math.isqrt(count // 3) ** 2 >= 3 * 8 * 8)


def odd_end(table: pd.DataFrame, places: list[int], name: str) -> list[int]:
    """The columns at one end of a row that are no pixels: one-hot, or words, or small numbers seldom the background."""
    sample = table.iloc[:: 1 + len(table) // 500, places]
    if not is_square(len(places) - 1):
        extras = (extra for extra in range(2, min(len(places) // 2, 200)) if is_square(len(places) - extra))
        ends = (end for extra in extras for end in (slice(-extra, None), slice(extra)))
        return next((places[end] for end in ends if labels.one_hot(sample.iloc[:, end])), [])
    background = sample.iloc[:, 1:-1].stack().mode().get(0)

    def oddness(column: pd.Series) -> float:
        numbers = pd.to_numeric(column := column.dropna(), errors="coerce")
        if numbers.isna().mean() > 0.5:
            return 10
        return (numbers != background).mean() * (1 if (numbers % 1 == 0).all() and numbers.max() <= 100 else 0.1)

    first, last = oddness(sample.iloc[:, 0]), oddness(sample.iloc[:, -1])
    if not max(first, last) >= max(0.05, 3 * min(first, last)):
        raise ValueError(f'the labels of {name} could be in its first or its last column: give label="first" or "last"')
    return [places[0 if first > last else -1]]


def named_column(names: list[str], label: Any, name: str) -> int:
    """The place of the column that the argument `label` gives by its name, its number, "first" or "last"."""
    if isinstance(label, str) and words.plain(label) in names:
        return names.index(words.plain(label))
    place = {"first": 0, "last": -1}.get(label, label)
    if not isinstance(place, int) or not -len(names) <= place < len(names):
        raise ValueError(f"label={label!r} is neither a file nor a column of {name}")
    return place % len(names)


def roles(table: pd.DataFrame, label: Any, name: str) -> tuple[list[int], list[int]]:
    """The places of the pixels, in order, and of the columns that could hold labels."""
    names = list(map(words.plain, table.columns))
    chosen = [] if label is None or label is False else [named_column(names, label, name)]
    used = [n for n, kind in enumerate(table.dtypes) if kind.kind in "bui" or table.iloc[:, n].notna().any()]
    others = [n for n, title in enumerate(names) if words.LABEL.fullmatch(title)]
    pixels = [n for n in used if n not in chosen + others and names[n] and not words.SPLIT_COLUMN.fullmatch(names[n])]
    pixels = [place for place in pixels if not words.is_id(names[place])]
    forms = {place: re.sub(r"\d+", "#", names[place]) for place in pixels}
    form, count = (Counter(forms.values()).most_common(1) or [("", 0)])[0]
    if count > len(pixels) / 2:  # such as pixel0, pixel1 and so on
        others = others or [place for place in pixels if forms[place] != form]
        pixels = [place for place in pixels if forms[place] == form]
        if all(len(re.findall(r"\d+", str(table.columns[place]))) == 1 for place in pixels):
            pixels.sort(key=lambda place: int(re.sub(r"\D", "", names[place])))
    others = chosen or others
    if not is_square(len(pixels)) and len(pixels) > 4 and (start := table.iloc[:, pixels[0]]).is_unique:
        no_label = others or (len(table) > 10 and start.is_monotonic_increasing)
        if (no_label and is_square(len(pixels) - 1)) or (not others and is_square(len(pixels) - 2)):
            pixels = pixels[1:]  # row numbers or file names
    if not is_square(len(pixels)) and len(pixels) > 4 and not others:
        others = odd_end(table, pixels, name)
        pixels = [place for place in pixels if place not in others]
    if not is_square(len(pixels)):
        raise ValueError(
            f"{name} has {len(pixels)} columns for pixels, which is not a square number. Give the label's column "
            "as label=, and other shapes as an array of (images, height, width)"
        )
    return pixels, others


def spread(table: pd.DataFrame) -> pd.DataFrame:
    """The table with a column for each pixel, if it has whole images in single cells."""
    for title, cells in table.items() if table.shape[1] < 16 else ():
        lines = [" ".join(map(str, np.ravel(cell))) for cell in cells.astype(object).fillna("")]
        if sum(map(bool, map(MANY_NUMBERS.fullmatch, lines[:HEAD]))) > cells[:HEAD].count() / 2:
            lines = [line.translate(str.maketrans(",;()[]\r\n", " " * 8)) for line in lines]
            names = [f"pixel{n}" for n in range(max(len(line.split()) for line in lines))]
            text = io.StringIO("\n".join(lines) + "\n")
            pixels = pd.read_csv(text, sep=r"\s+", names=names, skip_blank_lines=False, low_memory=False)
            return pd.concat([table.drop(columns=title), pixels.set_axis(table.index)], axis=1)
    return table


def numbers_in(table: pd.DataFrame, pixels: list[int], name: str) -> np.ndarray:
    cells = table.iloc[:, pixels]
    if not all(kind.kind in "buif" for kind in cells.dtypes):
        cells = cells.apply(pd.to_numeric, errors="coerce")
    if all(isinstance(kind, np.dtype) and kind.kind in "ui" for kind in cells.dtypes):
        return cells.to_numpy()
    if len(faults := np.argwhere(~np.isfinite(values := cells.to_numpy(np.float32, na_value=np.nan)))):
        row, place = faults[0][0], pixels[faults[0][1]]
        what = "is empty" if pd.isna(cell := table.iat[row, place]) else f"holds {str(cell)!r:.40}"
        where = f"{table.index.name or 'row'} {table.index[row]} of {name}"
        raise ValueError(f"{where} has a pixel that is not a number: column {place + 1} {what}")
    return values


def images_of(table: pd.DataFrame, label: Any, name: str) -> tuple[np.ndarray, Listing]:
    """The flat images of a table, and what its other columns say of them."""
    unit, left_out = table.index.name or "row", list(table.attrs.get("left out", ()))
    table = spread(table)
    filled = table.iloc[:, :: 1 + table.shape[1] // 16].notna().to_numpy().sum(axis=1)  # tells an image from a note
    spare = (filled < 2) | table.iloc[:, :1].isin(["Total", "TOTAL", "total"]).any(axis=1)
    if len(notes := table[spare].dropna(how="all").index):
        left_out.append(f"{len(notes)} {unit}(s) with no image, from {unit} {notes[0]}")
    if (table := table[~spare] if spare.any() else table).empty:
        raise ValueError(f"{name} has no images")
    pixels, others = roles(table, label, name)
    listing = Listing.of(f"{unit} {row}" for row in table.index)
    for place in sorted(set(range(table.shape[1])) - set(pixels)):
        title, cells = table.columns[place], table.iloc[:, place]
        called = f"column {title!r}" if words.is_word(str(title)) else f"column {place + 1}"
        if place in others and label is not False:
            listing.origin = called if len(others) == 1 else f"{len(others)} one-hot columns"
        elif words.SPLIT_COLUMN.fullmatch(words.plain(title)):
            listing.rows["split"] = list(map(words.split_of, cells))
        elif cells.notna().any():
            left_out.append(called)
            if words.is_id(title) and cells.is_unique:
                listing.rows["key"] = list(map(labels.text, cells))
    if others and label is not False:
        found = labels.texts(table.iloc[:, others[0]]) if len(others) == 1 else labels.one_hot(table.iloc[:, others])
        if found is None:
            raise ValueError(f"the labels of {name} could be any of {list(table.columns[others])}: give one as label=")
        listing.rows["label"] = found
    listing.left_out = left_out
    return numbers_in(table, pixels, name), listing
