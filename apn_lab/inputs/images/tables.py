"""Tables. Pandas parses them; this decides where they begin and, with one image a row, what each column is."""

import csv
import io
import itertools
import math
import re
import warnings
from collections import Counter
from statistics import median_high
from typing import IO, Any

import numpy as np
import pandas as pd

from apn_lab.inputs import name_hints
from apn_lab.inputs.images import labels

HEAD = 60  # lines that decide the layout
SPACED = re.compile(
    r'^\S+\.\w+ |\d"? +"?-?\d'
)  # a line whose spaces part its columns, and not the words of a label
PACKED = re.compile(
    r"[\[(\s]*([-+.\de]+[\s,;]+){8}[-+.\de\s,;()\[\]]+"
)  # a whole image in one cell
DECIMAL_COMMA = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")


def is_header(row: list[str], below: list[list[str]]) -> bool:
    """Whether a row counts its columns, or is mostly words, of which one is a known title or stands above numbers."""

    def is_title(cell: str, *others: str) -> bool:
        above_numbers = bool(others) and all(
            not name_hints.is_word(it) or PACKED.fullmatch(it) for it in others
        )
        known = len(cell) > 1 and name_hints.kind_of(cell)
        return (
            cell not in others and bool(known or above_numbers) and not labels.GAP.fullmatch(cell)
        )

    columns = itertools.zip_longest(row, *below, fillvalue="")
    titled = any(is_title(*column) for column in columns if name_hints.is_word(column[0]))
    numbers = [
        labels.text(cell.replace(",", ".")) for cell in row if cell and not name_hints.is_word(cell)
    ]
    if labels.counts(numbers) and len(numbers) > (3 if "0" in numbers else 9):
        return True
    return (
        titled
        and (labels.counts(numbers) or 2 * len(numbers) <= len(row))
        and not any(map(PACKED.fullmatch, row))
    )


def split(head: list[str]) -> tuple[str, dict[int, list[str]], int]:
    """The separator of some lines, the cells of those that have any by number, and how many they usually fill."""
    spaced = 2 * len(list(filter(SPACED.search, head))) >= len(list(filter(None, head)))
    for separator in "\t;,|" + (
        " " if spaced else ","
    ):  # with the first two, commas can be decimal marks
        rows = csv.reader(head, delimiter=separator, skipinitialspace=True)
        lines = {
            number: list(map(str.strip, row))
            for number, row in enumerate(rows)
            if "".join(row).strip()
        }
        if (usual := median_high([len(row) - row.count("") for row in lines.values()] or [0])) > 1:
            break
    return separator, lines, usual


def read_table(file: IO[str], as_text: bool) -> pd.DataFrame:
    """The rows by line number, under the header's titles or else their places. attrs["left out"] has the rest."""
    head = [line.removeprefix("# ").strip(" \n") for line in itertools.islice(file, HEAD)]
    separator, lines, usual = split(head)
    # A heading above the table is narrower than its rows, unless these are narrow too.
    numbers = [
        number for number, row in lines.items() if usual < 4 or len(row) - row.count("") > usual / 2
    ]
    rows = [lines[number] for number in numbers]
    tops = range(min(len(rows), 3 if usual < 4 else 1))
    start = max((top + 1 for top in tops if is_header(rows[top], rows[top + 1 :])), default=0)
    if start == len(rows):
        raise ValueError(f"it has {usual} columns, and no rows of data")
    width, skipped = max(map(len, rows[start:])), numbers[start - 1] + 1 if start else numbers[0]
    titles = (
        list(map(labels.text, rows[start - 1]))
        if start and 2 * len(rows[start - 1]) > width
        else []
    )
    if (
        titles and len(titles) == width - 1 and rows[start][-1]
    ):  # R names no column for its row names
        titles = ["", *titles]
    cells = {cell for row in rows[start:] for cell in enumerate(row)}
    padded = {
        place: str for place, cell in cells if re.fullmatch(r"0\d+", cell)
    }  # a label such as 007 stays text

    file.seek(0)
    options = {
        "sep": separator.replace(" ", r"\s+"),
        "names": range(max(width, len(titles))),
        "skiprows": skipped,
        "skipinitialspace": any(f"{separator} " in line for line in head),
        "decimal": "," if any(DECIMAL_COMMA.fullmatch(cell) for _, cell in cells) else ".",
        "dtype": str if as_text else padded or None,
    }
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        table = pd.read_csv(
            file, skip_blank_lines=False, keep_default_na=False, na_values=[""], **options
        )
    table.index = pd.RangeIndex(skipped + 1, skipped + 1 + len(table), name="line")
    table.columns = [*titles, *[""] * (width - len(titles))] if titles else table.columns
    table.attrs["left out"] = ["the lines above the table"] * (
        sum(it < skipped for it in lines) > bool(titles)
    )
    table.attrs["left out"] += [f"line {skipped}, which numbers the columns"] * ("2" in titles)
    return table


def is_square(count: int) -> bool:
    """Whether so many values make a square image, grey or in colour."""
    return count >= 4 and (
        count == math.isqrt(count) ** 2 or count == 3 * math.isqrt(count // 3) ** 2 >= 3 * 8 * 8
    )


def odd_end(table: pd.DataFrame, places: list[int], name: str) -> list[int]:
    """The columns at one end of a row that are no pixels: one-hot, or words, or small numbers seldom the background."""
    sample = table.iloc[:: 1 + len(table) // 500, places]
    if not is_square(len(places) - 1):
        extras = (
            extra
            for extra in range(2, min(len(places) // 2, 200))
            if is_square(len(places) - extra)
        )
        ends = (end for extra in extras for end in (slice(-extra, None), slice(extra)))
        return next((places[end] for end in ends if labels.classes_in(sample.iloc[:, end])), [])
    background = sample.iloc[:, 1:-1].stack().mode().get(0)

    def oddness(column: pd.Series) -> float:
        numbers = pd.to_numeric(column := column.dropna(), errors="coerce")
        if numbers.isna().mean() > 0.5:
            return 10
        return (numbers != background).mean() * (
            1 if (numbers % 1 == 0).all() and numbers.max() <= 100 else 0.1
        )

    first, last = oddness(sample.iloc[:, 0]), oddness(sample.iloc[:, -1])
    if not max(first, last) >= max(0.05, 3 * min(first, last)):
        raise ValueError(
            f'the labels of {name} could be in its first or its last column: give label="first" or "last"'
        )
    return [places[0 if first > last else -1]]


def named_column(titles: list[str], label: Any, name: str) -> int:
    """The place of the column that the argument `label` gives by its title, its number, "first" or "last"."""
    places = {"first": 0, "last": -1} | {
        title: place for place, title in reversed(list(enumerate(titles)))
    }
    place = places.get(name_hints.plain(label)) if isinstance(label, str) else label
    if not isinstance(place, int) or not -len(titles) <= place < len(titles):
        raise ValueError(f"label={label!r} is neither a file nor a column of {name}")
    return place % len(titles)


def roles(table: pd.DataFrame, label: Any, name: str) -> tuple[list[int], list[int]]:
    """The places of the pixels, in order, and of the columns that could hold labels."""
    titles = list(map(name_hints.plain, table.columns))
    chosen = [] if label is None or label is False else [named_column(titles, label, name)]
    others = chosen or [
        place for place, title in enumerate(titles) if name_hints.kind_of(title) == "label"
    ]
    used = np.flatnonzero(table.count()).tolist()
    pixels = [
        place
        for place in used
        if titles[place] and not name_hints.kind_of(titles[place]) and place not in chosen
    ]
    forms = {place: re.sub(r"\d+", "#", titles[place]) for place in pixels}
    for form, count in Counter(forms.values()).items():
        if count > len(forms) / 2:  # such as pixel0, pixel1 and so on
            others = others or [place for place in forms if forms[place] != form]
            pixels = [place for place in forms if forms[place] == form]
            if all(len(re.findall(r"\d+", str(table.columns[place]))) == 1 for place in pixels):
                pixels.sort(key=lambda place: labels.padded(titles[place]))
    if (
        not is_square(len(pixels))
        and len(pixels) > 4
        and (start := table.iloc[:, pixels[0]]).is_unique
    ):
        no_label = others or (len(table) > 10 and start.is_monotonic_increasing)
        if (no_label and is_square(len(pixels) - 1)) or (not others and is_square(len(pixels) - 2)):
            pixels = pixels[1:]  # row numbers or file names
    if not is_square(len(pixels)) and len(pixels) > 4 and not others:
        others = odd_end(table, pixels, name)
        pixels = [place for place in pixels if place not in others]
    if not is_square(len(pixels)):
        advice = "Give the label's column as label=, and other shapes as an array of (images, height, width)"
        raise ValueError(
            f"{name} has {len(pixels)} columns for pixels, which is not a square number. {advice}"
        )
    return pixels, others


def spread(table: pd.DataFrame) -> pd.DataFrame:
    """The table with a column for each pixel, if it has whole images in single cells."""
    for title, cells in table.items() if table.shape[1] < 16 else ():
        lines = [" ".join(map(str, np.ravel(cell))) for cell in cells.astype(object).fillna("")]
        if sum(map(bool, map(PACKED.fullmatch, lines[:HEAD]))) > cells[:HEAD].count() / 2:
            lines = [line.translate(str.maketrans(",;()[]\r\n", " " * 8)) for line in lines]
            names = [f"pixel{n}" for n in range(max(len(line.split()) for line in lines))]
            text = io.StringIO("\n".join(lines) + "\n")
            pixels = pd.read_csv(
                text, sep=r"\s+", names=names, skip_blank_lines=False, low_memory=False
            )
            return pd.concat([table.drop(columns=title), pixels.set_axis(table.index)], axis=1)
    return table


def numbers_in(table: pd.DataFrame, pixels: list[int], name: str) -> np.ndarray:
    cells = table.iloc[:, pixels]
    if not all(kind.kind in "buif" for kind in cells.dtypes):
        cells = cells.apply(pd.to_numeric, errors="coerce")
    if all(isinstance(kind, np.dtype) and kind.kind in "ui" for kind in cells.dtypes):
        return cells.to_numpy()
    if not np.isfinite(values := cells.to_numpy(np.float32, na_value=np.nan)).all():
        row, column = np.argwhere(~np.isfinite(values))[0]
        what = (
            "is empty"
            if pd.isna(cell := table.iat[row, pixels[column]])
            else f"holds {str(cell)!r:.40}"
        )
        where = f"{table.index.name or 'row'} {table.index[row]} of {name}"
        raise ValueError(
            f"{where} has a pixel that is not a number: column {pixels[column] + 1} {what}"
        )
    return values


def images_of(table: pd.DataFrame, label: Any, name: str) -> tuple[np.ndarray, labels.Listing]:
    """The flat images of a table, and what its other columns say of them."""
    unit, left_out = table.index.name or "row", list(table.attrs.get("left out", ()))
    table = spread(table)
    filled = table.iloc[:, :: 1 + table.shape[1] // 16].count(axis=1)  # tells an image from a note
    spare = (filled < 2) | table.iloc[:, :1].isin(["Total", "TOTAL", "total"]).any(axis=1)
    if len(notes := table[spare].dropna(how="all").index):
        left_out.append(f"{len(notes)} {unit}(s) with no image, from {unit} {notes[0]}")
    if (table := table[~spare] if spare.any() else table).empty:
        raise ValueError(f"{name} has no images: each needs a row of 4 or more pixels")
    pixels, others = roles(table, label, name)
    listing = labels.Listing.of(f"{unit} {row}" for row in table.index)
    for place in sorted(set(range(table.shape[1])) - set(pixels)):
        title, cells = table.columns[place], table.iloc[:, place]
        called = f"column {title!r}" if name_hints.is_word(str(title)) else f"column {place + 1}"
        if place in others and label is not False:
            listing.origin = called if len(others) == 1 else f"{len(others)} one-hot columns"
        elif name_hints.kind_of(title) == "split":
            listing.rows["split"] = list(map(name_hints.split_of, cells))
        elif cells.count():
            left_out.append(called)
            if name_hints.kind_of(title) == "id" and cells.is_unique:
                listing.rows["key"] = list(map(labels.text, cells))
    if listing.origin:
        if not (found := labels.classes_in(table.iloc[:, others])):
            raise ValueError(
                f"the labels of {name} could be any of {list(table.columns[others])}: give one as label="
            )
        listing.rows["label"] = found
    listing.left_out = left_out
    return numbers_in(table, pixels, name), listing
