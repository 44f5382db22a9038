"""Cells of tables and arrays as text, spelled so that equal classes compare equal."""

import re
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from apn_lab.inputs import name_hints

# How programs write a missing value. The last choice is a spreadsheet's error, such as #DIV/0!.
GAP = re.compile(r"|[-?]|-?inf(inity)?|nan|n/?a|null|none|#\w[\w/]+[!?]?", re.IGNORECASE)
PRINTED_FLOAT = re.compile(r"-?\d+\.0+|-?\d(\.\d+)?[eE][-+]\d\d?")  # 7.0, or 7.000e+00


def as_text(cell: Any) -> str:
    """Spell a cell, so that 7, 7.0 and "7.0" are all "7".

    Anything but one number or word, such as a mask or a box, gives "".
    """
    if isinstance(cell, np.ndarray | np.generic | Tensor) and cell.ndim == 0:
        cell = cell.item()
    if isinstance(cell, float):
        return "" if np.isnan(cell) else f"{cell:.15g}"
    if isinstance(cell, bytes):
        cell = cell.decode(errors="replace")
    if not isinstance(cell, int | str):
        return ""

    text = str(cell).strip()
    text = re.sub(r"\d", lambda digit: str(int(digit[0])), text)  # full-width digits to ASCII
    if PRINTED_FLOAT.fullmatch(text):
        return f"{float(text):.15g}"
    return text


def as_labels(cells: Iterable[Any]) -> list[str]:
    """Spell a column of labels.

    Among labels that are mostly numbers, a cell such as n/a is a missing label. Among words it may
    be a class, as NA is beside EU.
    """
    texts = [as_text(cell) for cell in cells]
    gaps = {text for text in set(texts) if GAP.fullmatch(text)}
    has_words = any(name_hints.is_word(text) for text in set(texts) - gaps)
    written_gaps = sum(text in gaps for text in texts if text)
    if has_words or 2 * written_gaps >= len(texts):
        return texts
    return ["" if text in gaps else text for text in texts]


def labels_in(columns: pd.DataFrame) -> list[str] | None:
    """Read the labels of one column, or of one-hot columns. Any other columns give None."""
    if columns.shape[1] == 1:
        return as_labels(columns.iloc[:, 0])

    ones = columns.isin([1, "1", "True"]).to_numpy()  # (rows, columns)
    zeros = columns.isin([0, "0", "False"]).to_numpy()
    is_one_hot = (ones.sum(axis=1) == 1).all() and (ones | zeros).all()
    if not is_one_hot:
        return None

    classes = []
    for place, title in enumerate(columns):
        if name_hints.is_word(str(title)):
            classes.append(re.sub(r"^\D+(?=\d+$)", "", title))  # label_7 stands for the class 7
        else:
            classes.append(str(place))
    return [classes[place] for place in ones.argmax(axis=1)]


def is_numbering(texts: Collection[str]) -> bool:
    """Tell whether these only count up from 0 or from 1, as row numbers do."""
    numbers = [str(number) for number in range(len(texts) + 1)]
    return list(texts) in (numbers[:-1], numbers[1:])


def numeric_order(text: str) -> str:
    """Give a key that sorts by the values of numbers, so that 9.png comes before 10.png."""
    return re.sub(r"\d+", lambda number: number[0].zfill(30), text)
