"""A table with one square image a row: which columns are pixels, and which are labels.

A column's *place* is its number from 0. Titles cannot serve, since they may repeat or be missing.
"""

import io
import re
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from apn_lab.inputs import name_hints
from apn_lab.inputs.images import cells
from apn_lab.inputs.images.axes import is_square
from apn_lab.inputs.images.listing import Listing
from apn_lab.inputs.images.table_files import HEAD, PACKED

MOST_CLASSES = 200  # one-hot columns without titles are sought up to this many


def images_of(table: pd.DataFrame, label: Any, name: str) -> tuple[np.ndarray, Listing]:
    """Give a table's (images, pixels) values, and what its other columns say of the images."""
    unit = table.index.name or "row"  # the rows of a file are called lines
    left_out = list(table.attrs.get("left out", ()))
    table = unpack_images(table)

    is_spare = spare_rows(table)
    notes = table[is_spare].dropna(how="all").index
    if len(notes):
        left_out.append(f"{len(notes)} {unit}(s) with no image, from {unit} {notes[0]}")
    if is_spare.any():  # or else a large table would be copied for nothing
        table = table[~is_spare]
    if table.empty:
        raise ValueError(f"{name} has no images: each needs a row of 4 or more pixels")

    pixel_places, label_places = find_columns(table, label, name)
    if label is False:
        label_places = []
    listing = Listing.from_names(f"{unit} {row}" for row in table.index)
    listing.left_out = left_out
    if label_places:
        read_labels(table, label_places, listing, name)
    for place in sorted(set(range(table.shape[1])) - {*pixel_places, *label_places}):
        read_other_column(table, place, listing)
    return read_pixels(table, pixel_places, name), listing


def unpack_images(table: pd.DataFrame) -> pd.DataFrame:
    """Give each pixel a column of its own, if the table has whole images in single cells."""
    if table.shape[1] >= 16:  # so many columns are pixels already
        return table
    for title, column in table.items():
        lines = []
        for cell in column.astype(object).where(
            column.notna(), ""
        ):  # it holds text, a list or an array
            lines.append(" ".join(str(value) for value in np.ravel(cell)))
        packed = [line for line in lines[:HEAD] if PACKED.fullmatch(line)]
        if len(packed) > column[:HEAD].count() / 2:
            pixels = parse_packed(lines).set_axis(table.index)
            return pd.concat([table.drop(columns=title), pixels], axis=1)
    return table


def parse_packed(lines: list[str]) -> pd.DataFrame:
    """Parse lines such as "[0, 255, 7]" into the columns pixel0, pixel1 and so on."""
    to_spaces = str.maketrans(dict.fromkeys(",;()[]\r\n", " "))
    lines = [line.translate(to_spaces) for line in lines]
    width = max(len(line.split()) for line in lines)
    titles = [f"pixel{place}" for place in range(width)]
    text = io.StringIO("\n".join(lines) + "\n")
    return pd.read_csv(text, sep=r"\s+", names=titles, skip_blank_lines=False, low_memory=False)


def spare_rows(table: pd.DataFrame) -> pd.Series:
    """Mark the rows that hold no image: empty ones, notes, and a spreadsheet's totals."""
    step = 1 + table.shape[1] // 16  # some 16 columns are enough to tell
    filled = table.iloc[:, ::step].count(axis=1)
    is_total = table.iloc[:, :1].isin(["Total", "TOTAL", "total"]).any(axis=1)
    return (filled < 2) | is_total


def find_columns(table: pd.DataFrame, label: Any, name: str) -> tuple[list[int], list[int]]:
    """Give the places of the pixels, in order, and of the columns that could hold labels.

    Titles decide first. If the columns that remain are too many for a square image, row numbers
    and then labels are sought at their ends.
    """
    titles = [name_hints.plain(title) for title in table.columns]
    kinds = [name_hints.kind_of(title) for title in titles]
    if label is None or label is False:
        labels = [place for place, kind in enumerate(kinds) if kind == "label"]
    else:
        labels = [chosen_column(titles, label, name)]

    filled = np.flatnonzero(table.count()).tolist()
    pixels = [place for place in filled if titles[place] and not kinds[place]]
    pixels = [place for place in pixels if place not in labels]

    series = titled_series(table, pixels)
    if series:
        labels = labels or sorted(set(pixels) - set(series))
        pixels = series

    if has_extra_columns(pixels) and begins_with_ids(table, pixels, bool(labels)):
        pixels = pixels[1:]
    if has_extra_columns(pixels) and not labels:
        labels = labels_at_an_end(table, pixels, name)
        pixels = [place for place in pixels if place not in labels]
    if not is_square(len(pixels)):
        raise ValueError(
            f"{name} has {len(pixels)} columns for pixels, which is not a square number. "
            "Give the label's column as label=, "
            "and other shapes as an array of (images, height, width)"
        )
    return pixels, labels


def has_extra_columns(places: list[int]) -> bool:
    """Tell whether these are more columns than the smallest image has, but make no square."""
    return len(places) > 4 and not is_square(len(places))


def chosen_column(titles: list[str], label: Any, name: str) -> int:
    """Give the place that the argument `label` means: a title, a number, "first" or "last"."""
    place = label
    if isinstance(label, str):
        title = name_hints.plain(label)
        ends = {"first": 0, "last": -1}
        place = titles.index(title) if title in titles else ends.get(title)
    if not isinstance(place, int) or not -len(titles) <= place < len(titles):
        raise ValueError(f"label={label!r} is neither a file nor a column of {name}")
    return place % len(titles)


def titled_series(table: pd.DataFrame, places: list[int]) -> list[int]:
    """Give the places with titles such as pixel0, pixel1 and so on, if most have such titles."""
    titles = {place: name_hints.plain(table.columns[place]) for place in places}
    patterns = {place: re.sub(r"\d+", "#", title) for place, title in titles.items()}
    if not patterns:
        return []
    [(commonest, count)] = Counter(patterns.values()).most_common(1)
    if count <= len(places) / 2:
        return []

    series = [place for place in places if patterns[place] == commonest]
    # One number states a pixel's order. Two, as in 3x14, could be its row and column either way.
    numbers = [re.findall(r"\d+", str(table.columns[place])) for place in series]
    if all(len(in_title) == 1 for in_title in numbers):
        series.sort(key=lambda place: cells.numeric_order(titles[place]))
    return series


def begins_with_ids(table: pd.DataFrame, places: list[int], has_labels: bool) -> bool:
    """Tell whether the first of these columns holds row numbers or file names."""
    first = table.iloc[:, places[0]]
    if not first.is_unique:
        return False
    if has_labels:
        return is_square(len(places) - 1)
    # It could be the labels, unless it only rises or there is another column to spare for them.
    only_rises = len(table) > 10 and first.is_monotonic_increasing
    return (only_rises and is_square(len(places) - 1)) or is_square(len(places) - 2)


def labels_at_an_end(table: pd.DataFrame, places: list[int], name: str) -> list[int]:
    """Give the places at one end of a row that are labels: a single column, or one-hot ones."""
    step = 1 + len(table) // 500
    sample = table.iloc[::step, places]
    if not is_square(len(places) - 1):
        return places[one_hot_end(sample)]

    background = sample.iloc[:, 1:-1].stack().mode().get(0)
    first = unlike_pixels(sample.iloc[:, 0], background)
    last = unlike_pixels(sample.iloc[:, -1], background)
    is_clear = max(first, last) >= max(0.05, 3 * min(first, last))
    if not is_clear:
        raise ValueError(
            f"the labels of {name} could be in its first or its last column: "
            'give label="first" or "last"'
        )
    return [places[0] if first > last else places[-1]]


def one_hot_end(sample: pd.DataFrame) -> slice:
    """Find one-hot columns at either end that leave a square image. The slice may be empty."""
    width = sample.shape[1]
    for classes in range(2, min(width // 2, MOST_CLASSES)):
        if not is_square(width - classes):
            continue
        for end in (slice(-classes, None), slice(classes)):
            if cells.labels_in(sample.iloc[:, end]):
                return end
    return slice(0)


def unlike_pixels(column: pd.Series, background: Any) -> float:
    """Score how little a column is like a corner pixel, which is mostly `background`.

    Words score highest, then small whole numbers that are seldom the background.
    """
    numbers = pd.to_numeric(column.dropna(), errors="coerce")
    if numbers.isna().mean() > 0.5:
        return 10
    off_background = (numbers != background).mean()
    could_be_classes = (numbers % 1 == 0).all() and numbers.max() <= 100
    return off_background if could_be_classes else 0.1 * off_background


def column_name(table: pd.DataFrame, place: int) -> str:
    """Name a column for the user: by its title, or else by its number from 1."""
    title = table.columns[place]
    if name_hints.is_word(str(title)):
        return f"column {title!r}"
    return f"column {place + 1}"


def read_labels(table: pd.DataFrame, places: list[int], listing: Listing, name: str) -> None:
    """Put the labels of these columns in `listing`."""
    labels = cells.labels_in(table.iloc[:, places])
    if not labels:
        titles = list(table.columns[places])
        raise ValueError(f"the labels of {name} could be any of {titles}: give one as label=")
    listing.rows["label"] = labels
    if len(places) == 1:
        listing.origin = column_name(table, places[0])
    else:
        listing.origin = f"{len(places)} one-hot columns"


def read_other_column(table: pd.DataFrame, place: int, listing: Listing) -> None:
    """Put a column of splits or ids in `listing`. Any but the splits is noted as left out."""
    column = table.iloc[:, place]
    kind = name_hints.kind_of(table.columns[place])
    if kind == "split":
        listing.rows["split"] = [name_hints.split_of(cell) for cell in column]
    elif column.count():
        listing.left_out.append(column_name(table, place))
        if kind == "id" and column.is_unique:
            listing.rows["key"] = [cells.as_text(cell) for cell in column]


def read_pixels(table: pd.DataFrame, places: list[int], name: str) -> np.ndarray:
    """Give the (images, pixels) numbers in these columns, or name a cell that is not a number."""
    pixels = table.iloc[:, places]
    if not all(dtype.kind in "buif" for dtype in pixels.dtypes):
        pixels = pixels.apply(pd.to_numeric, errors="coerce")
    if all(isinstance(dtype, np.dtype) and dtype.kind in "ui" for dtype in pixels.dtypes):
        return pixels.to_numpy()  # NumPy's integers can have no gaps

    values = pixels.to_numpy(np.float32, na_value=np.nan)
    is_number = np.isfinite(values)
    if is_number.all():
        return values
    row, pixel = np.argwhere(~is_number)[0]
    cell = table.iat[row, places[pixel]]
    fault = "is empty" if pd.isna(cell) else f"holds {str(cell)!r:.40}"
    unit = table.index.name or "row"
    raise ValueError(
        f"{unit} {table.index[row]} of {name} has a pixel that is not a number: "
        f"column {places[pixel] + 1} {fault}"
    )
