"""Folders of picture files, with the classes and splits that their subfolders and sheets state."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
from PIL import Image, ImageSequence

from apn_lab.inputs import name_hints
from apn_lab.inputs.images import arrays, labels, pictures

SUBFILE = 254  # the TIFF tag whose lowest bit marks a thumbnail
NEVER_A_CLASS = r"test(ing)?|val(idation)?"
NO_CLASS = re.compile(r"unknown|unlabell?ed", re.IGNORECASE)


def pages(file: Path, look: Callable[[Image.Image], Any]) -> Iterator[Any]:
    """A `look` at each page of a TIFF, or at the first frame of any other picture."""
    with pictures.opened(file, str(file)) as picture:
        for page in ImageSequence.Iterator(picture) if picture.format == "TIFF" else [picture]:
            if page.format != "TIFF" or not page.getexif().get(SUBFILE, 0) & 1:
                yield look(page)


def subfolders(names: list[str]) -> tuple[pd.DataFrame, pd.Series]:
    """The levels of folders that could be classes, and each file's split, which a folder or its own name states."""
    parts = pd.Series(names).str.rpartition("/")
    folders = (
        parts[0]
        .str.split("/", expand=True)
        .fillna("")
        .assign(file=parts[2].str.replace(r"\d", "", regex=True))
    )
    split = pd.Series("", folders.index)
    for level, cells in folders.items():
        kinds = {cell: name_hints.split_of(cell) for cell in set(cells) - {""}}
        both = {"training", "held out"} <= set(kinds.values()) and len(kinds) < 6
        whole_level = both or (level != "file" and all(kinds.values()))
        stated = (cells != "") if whole_level else cells.str.fullmatch(NEVER_A_CLASS, case=False)
        split = split.mask(stated & (cells.map(kinds) != ""), cells.map(kinds))
        folders[level] = cells.mask(stated, "")
    paths = [[part for part in path[:-1] if part] for path in folders.to_numpy().tolist()]
    for rows in split.groupby(
        split
    ).indices.values():  # folders that a whole split shares, above its classes
        while len({tuple(paths[row][:1]) for row in rows}) == 1 and all(
            paths[row][1:] for row in rows
        ):
            for row in rows:
                del paths[row][0]
    paths = [
        [] if split.iat[row] and NO_CLASS.fullmatch("".join(path)) else path
        for row, path in enumerate(paths)
    ]
    depth = max(
        map(len, paths)
    )  # a shallower picture has its innermost folder at the lower levels too
    return pd.DataFrame(
        [path + (path[-1:] or [""]) * (depth - len(path)) for path in paths], split.index
    ), split


def listing_of(folder: Path, names: list[str], others: list[Path], label: Any) -> labels.Listing:
    """A sheet's labels come before those of the folders. `label` may be a sheet's column, or a level of folders."""
    classes, split = subfolders(names)
    listing = labels.Listing.of(names, key=names, split=split)
    listing.ordered, level = False, label - 1 if type(label) is int else 0
    if type(label) is int and level not in classes:
        raise ValueError(
            f"label={label} is no level of folders: {folder} has {classes.shape[1]}, counted from 1"
        )
    if level in classes and classes[level].nunique() > 1 and label is not False:
        listing.rows["label"], listing.origin = labels.texts(classes[level]), "the subfolders"
    sheets, stems = {}, {name.rpartition(".")[0] for name in names}
    for file in others:
        where = file.relative_to(folder).as_posix()
        if name_hints.is_labels(file.name) and not isinstance(label, int):
            sheets[where] = arrays.load_labels(file)
        elif (
            arrays.TABLE.search(where)
            and where.rpartition(".")[0] not in stems
            and "submission" not in where.lower()
        ):
            with suppress(
                ValueError
            ):  # it may be anything, and the summary says that it is left out
                sheets[where] = arrays.load_labels(file)
    used = labels.attach(listing, sheets, False if isinstance(label, int) else label, given=False)
    if rest := [file for file in others if file.relative_to(folder).as_posix() not in used]:
        listing.left_out.append(pictures.strangers(rest))
    if isinstance(label, str) and listing.origin in ("", "the subfolders"):
        raise ValueError(f"label={label!r} is neither a file nor a column of a sheet in {folder}")
    for lower in (
        classes.columns[1:] if label is None and listing.origin == "the subfolders" else ()
    ):
        if (
            classes[0].groupby(classes[lower]).nunique() > 1
        ).sum() > 1:  # its names recur under the upper ones
            choices = (f"label={n + 1} for {sorted(set(classes[n]))[-3:]}" for n in (0, lower))
            raise ValueError(
                f"which level of folders in {folder} holds the classes? Give {' or '.join(choices)}"
            )
    return listing
