"""Finding the table in a text file: its separator, its header, and the line where its rows begin.

The first lines decide this layout, and pandas then parses the whole file.
"""

import csv
import itertools
import re
import warnings
from dataclasses import dataclass
from statistics import median_high
from typing import IO

import pandas as pd

from apn_lab.inputs import name_hints
from apn_lab.inputs.images import cells

HEAD = 60  # lines that decide the layout
NARROW = 4  # with fewer columns than this, a row is no wider than a heading above the table

# A line whose spaces part its columns, and not the words of a label: "a.png 7", or "0 255".
SPACED = re.compile(r'^\S+\.\w+ |\d"? +"?-?\d')
# A whole image in one cell: nine or more numbers, perhaps in brackets.
PACKED = re.compile(r"[\[(\s]*([-+.\de]+[\s,;]+){8}[-+.\de\s,;()\[\]]+")
DECIMAL_COMMA = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")
ZERO_PADDED = re.compile(r"0\d+")

Row = list[str]


@dataclass
class Layout:
    """How the first lines of a file hold a table."""

    separator: str
    titles: list[str]  # empty if there is no header
    rows: list[Row]  # the first rows of data
    lines_above: int  # how many lines come before the data
    has_heading: bool  # whether those lines hold more than the header

    @property
    def width(self) -> int:
        return max(len(row) for row in [self.titles, *self.rows])


def read_table(file: IO[str], as_text: bool) -> pd.DataFrame:
    """Read a table whose index is the line numbers, and whose columns are titles or else places.

    Its attrs["left out"] lists the lines of the file that it does not hold.
    """
    head = []
    for line in itertools.islice(file, HEAD):
        head.append(line.removeprefix("# ").strip(" \n"))  # NumPy writes "# " before a header
    layout = find_layout(head)

    text_columns = {}
    decimal_mark = "."
    for row in layout.rows:
        for place, cell in enumerate(row):
            if cell.startswith("0") and ZERO_PADDED.fullmatch(cell):  # the label 007 is not 7
                text_columns[place] = str
            if "," in cell and DECIMAL_COMMA.fullmatch(cell):
                decimal_mark = ","

    file.seek(0)
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        table = pd.read_csv(
            file,
            sep=r"\s+" if layout.separator == " " else layout.separator,
            names=range(layout.width),
            skiprows=layout.lines_above,
            skipinitialspace=any(f"{layout.separator} " in line for line in head),
            skip_blank_lines=False,  # so that the rows keep their line numbers
            decimal=decimal_mark,
            dtype=str if as_text else (text_columns or None),
            keep_default_na=False,  # NA may be a class
            na_values=[""],
        )

    first_line = layout.lines_above + 1
    table.index = pd.RangeIndex(first_line, first_line + len(table), name="line")
    if layout.titles:
        table.columns = layout.titles + [""] * (layout.width - len(layout.titles))

    left_out = []
    if layout.has_heading:
        left_out.append("the lines above the table")
    if "2" in layout.titles:  # a header of 0, 1, 2 and so on could have been meant as an image
        left_out.append(f"line {layout.lines_above}, which numbers the columns")
    table.attrs["left out"] = left_out
    return table


def find_layout(head: list[str]) -> Layout:
    """Find the separator, the header and the first rows of data in the first lines of a file."""
    separator = find_separator(head)
    rows_by_line = split_lines(head, separator)
    usual = usual_width(rows_by_line)

    # A heading above a wide table is told by its few cells. Above a narrow table it cannot be, so
    # there the header may be any of the first three rows.
    if usual < NARROW:
        lines = list(rows_by_line)
        header_places = range(min(len(lines), 3))
    else:
        lines = [line for line, row in rows_by_line.items() if filled_cells(row) > usual / 2]
        header_places = range(1)
    rows = [rows_by_line[line] for line in lines]

    start = 0  # the place in `rows` of the first row of data
    for place in header_places:
        if is_header(rows[place], rows[place + 1 :]):
            start = place + 1
    if start == len(rows):
        raise ValueError(f"it has {usual} columns, and no rows of data")

    if start:
        titles = titles_in(rows[start - 1], rows[start:])
        lines_above = lines[start - 1] + 1
    else:
        titles = []
        lines_above = lines[0]
    filled_above = sum(line < lines_above for line in rows_by_line)
    has_heading = filled_above > (1 if titles else 0)
    return Layout(separator, titles, rows[start:], lines_above, has_heading)


def find_separator(head: list[str]) -> str:
    """Give the first separator that parts most lines into several cells."""
    # Tabs and semicolons come first, because beside them a comma can be a decimal mark.
    for separator in "\t;,|":
        if usual_width(split_lines(head, separator)) > 1:
            return separator
    filled_lines = [line for line in head if line]
    spaced_lines = [line for line in head if SPACED.search(line)]
    return " " if 2 * len(spaced_lines) >= len(filled_lines) else ","


def split_lines(head: list[str], separator: str) -> dict[int, Row]:
    """Give the cells of each line that has any, by the line's number from 0."""
    rows_by_line = {}
    for line, row in enumerate(csv.reader(head, delimiter=separator, skipinitialspace=True)):
        stripped = [cell.strip() for cell in row]
        if any(stripped):
            rows_by_line[line] = stripped
    return rows_by_line


def filled_cells(row: Row) -> int:
    return len(row) - row.count("")


def usual_width(rows_by_line: dict[int, Row]) -> int:
    """Count the cells that a typical row fills."""
    widths = [filled_cells(row) for row in rows_by_line.values()]
    return median_high(widths) if widths else 0


def is_header(row: Row, below: list[Row]) -> bool:
    """Tell whether a row numbers its columns, or is mostly words of which one is a title."""
    numbers = []
    for cell in row:
        if cell and not name_hints.is_word(cell):
            numbers.append(cells.as_text(cell.replace(",", ".")))
    is_numbering = cells.is_numbering(numbers)

    # A short count, such as 1, 2, 3, 4, could as well be a tiny image.
    shortest_numbering = 4 if "0" in numbers else 10
    if is_numbering and len(numbers) >= shortest_numbering:
        return True
    if not is_numbering and 2 * len(numbers) > len(row):
        return False
    if any(PACKED.fullmatch(cell) for cell in row):
        return False
    columns = itertools.zip_longest(row, *below, fillvalue="")
    return any(is_title(column[0], column[1:]) for column in columns)


def is_title(cell: str, below: tuple[str, ...]) -> bool:
    """Tell whether a cell is a word that is a known title, or that stands above numbers."""
    if not name_hints.is_word(cell) or cell in below or cells.GAP.fullmatch(cell):
        return False
    if len(cell) > 1 and name_hints.kind_of(cell):  # a lone y may be the class "yes"
        return True
    words_below = [text for text in below if name_hints.is_word(text)]
    return bool(below) and all(PACKED.fullmatch(text) for text in words_below)


def titles_in(header: Row, rows: list[Row]) -> list[str]:
    """Give the titles of the columns. A header of too few cells is only a heading, and has none."""
    width = max(len(row) for row in rows)
    if 2 * len(header) <= width:
        return []
    titles = [cells.as_text(cell) for cell in header]
    if len(titles) == width - 1 and rows[0][-1]:  # R gives its column of row names no title
        return ["", *titles]
    return titles
