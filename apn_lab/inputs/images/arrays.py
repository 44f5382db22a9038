"""Named arrays, in one file or in several: which hold images, and which hold their labels."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from apn_lab.inputs import name_hints
from apn_lab.inputs.images import array_files, axes, labels, pixel_range, tables
from apn_lab.inputs.images.listing import Listing

# The names of EMNIST's files, which store each image transposed.
EMNIST = re.compile(r"(?i)\bemnist([^/\\]*([/\\][^/\\]*)?ubyte|-\w+-(train|test)\.csv|-\w+\.mat)")

Part = tuple[np.ndarray, Listing]  # (images, channels, height, width) values, and their listing


def parts_of(
    content: Any, where: str, label: Any, splits: bool, sheets: Mapping[str, Any] = {}
) -> list[Part]:
    """Read the images of a table, an array, or a mapping from names to those or to their files.

    The first part is the main one. With `splits`, those that are named for testing follow it.
    `sheets` are labels from elsewhere, for images that have none of their own.
    """
    if not isinstance(content, Mapping):
        return [part_of(content, where, label, sheets)]

    names = list(content)
    chosen_labels = []  # the array that `label` names
    if isinstance(label, str):
        wanted = name_hints.plain(label)
        chosen_labels = [name for name in names if name_hints.plain(name) == wanted]
    main, *held_out = image_names([name for name in names if name not in chosen_labels], where)
    if not splits or not (label is None or label is False):
        held_out = []
    column = None if chosen_labels else label  # if it names no array, it may name a column

    parts = []
    used = set()
    for name in [main, *held_out]:
        partners = label_names(name, names, loosely=True) if label is None else chosen_labels
        images, place, partner_sheets = load_with_labels(content, name, partners, where)
        for values, listing in parts_of(images, place, column, splits, partner_sheets or sheets):
            if name != main:
                listing.rows["name"] = f"{name} " + listing.rows.name
                listing.rows["split"] = "held out"
            parts.append((values, listing))
        used.update([name, *partners])

    _, main_listing = parts[0]
    main_listing.left_out += [str(name) for name in names if name not in used]
    return parts


def load_with_labels(
    content: Mapping[str, Any], name: str, partners: list[str], where: str
) -> tuple[Any, str, dict[str, Any]]:
    """Load the images called `name`. Return them, where they came from, and their sheets."""
    with array_files.naming_faults(where):  # an .npz file reads an array only when it is asked for
        images = content[name]
        stored_labels = [content[partner] for partner in partners]

    sheets = {}
    for sheet in stored_labels:
        if isinstance(sheet, Path):
            sheet = array_files.load_labels(sheet)
        sheets[repr(partners[0])] = sheet
    if isinstance(images, Path):
        return array_files.load(images), str(images), sheets
    return images, where, sheets


def part_of(images: Any, name: str, label: Any, sheets: Mapping[str, Any]) -> Part:
    """Read one table or array of images, with the labels of its own columns or else of `sheets`."""
    # The longest side of the labels says how many images there are, and so which axis they are on.
    sides = [side for sheet in sheets.values() for side in np.shape(sheet)]
    count = max(sides, default=None)

    if not isinstance(images, pd.DataFrame):
        images = pixel_range.as_array(images)
        is_wide = images.ndim == 2 and images.shape[1] > 256
        if is_wide and count is None and not axes.is_square(images.shape[1]):
            images = pd.DataFrame(images)  # it may have labels among its columns

    if isinstance(images, pd.DataFrame):
        flat, listing = tables.images_of(images, label, name)
        values = axes.as_images(flat, name, len(flat) if listing.origin else None)
    elif label is None or label is False:
        values = axes.as_images(images, name, count)
        listing = Listing.from_names(range(len(values)))
    else:
        raise ValueError(f"label={label!r} is not a file, and {name} has no such column or key")

    if not listing.origin:
        labels.attach(listing, sheets)
    if EMNIST.search(name):
        values = values.swapaxes(2, 3)
    return values, listing


def image_names(names: list[str], where: str) -> list[str]:
    """List the arrays that hold images: the main one, then those for testing and validation."""
    names = [name for name in names if not name_hints.is_labels(name)]
    called_images = [name for name in names if name_hints.role(name)[0]]
    names = called_images or names
    held_out = [name for name in names if name_hints.split_of(name) == "held out"]

    def rank(name: str) -> tuple[int, int, int]:
        """The lowest wins: training before testing, then the shortest name, then the best word."""
        word, other_words = name_hints.role(name)
        split_rank = 0
        if held_out:
            split_rank = ("training", "", "held out").index(name_hints.split_of(name))
        if not word:
            return split_rank, 0, len(name_hints.IMAGES)
        return split_rank, len(other_words), name_hints.IMAGES.index(word)

    def best_of(candidates: list[str]) -> list[str]:
        ranks = {name: rank(name) for name in candidates}
        lowest = min(ranks.values(), default=None)
        return [name for name in candidates if ranks[name] == lowest]

    best = best_of(names)
    # Two may tie only if both are held out, as x_test and x_val are.
    if not best or (len(best) > 1 and best[0] not in held_out):
        raise ValueError(
            f"{where} holds {names[:9]}: give one of them, or its images must be called images or x"
        )
    main = best[0]
    return [main] + [name for name in best_of(held_out) if name != main]


def label_names(name: str, names: list[str], loosely: bool) -> list[str]:
    """Find the labels of the images called `name`, as a list of one name or none.

    They are called as the images are: y_train goes with x_train. Failing that, and if `loosely`,
    one name may have words that the other lacks, so that y goes with x_train but not with x_test.
    """
    words = set(name_hints.role(name)[1])
    split = name_hints.split_of(name)
    fitting_splits = {"training", ""} if split == "training" else {split}

    exact = []
    near = []
    for other in names:
        if other == name or not name_hints.is_labels(other):
            continue
        other_words = set(name_hints.role(other)[1])
        if other_words == words:
            exact.append(other)
        is_nested = other_words <= words or words <= other_words
        if loosely and is_nested and name_hints.split_of(other) in fitting_splits:
            near.append(other)

    matches = exact or near
    if len(matches) > 1:
        raise ValueError(f"the labels of {name} could be any of {matches}: give one as label=")
    return matches
