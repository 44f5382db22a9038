"""Folders of picture files, with the classes and splits that their subfolders and sheets state."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
from PIL import Image, ImageOps, ImageSequence

from apn_lab.own import arrays, labels, pictures, tables, words
from apn_lab.own.image_sets import Listing, Source, source_of, surveyed

SUBFILE = 254  # the TIFF tag whose lowest bit marks a thumbnail
NO_CLASS = re.compile(r"unknown|unlabell?ed", re.IGNORECASE)

T = TypeVar("T")


def pages(file: Path, look: Callable[[Image.Image], T]) -> Iterator[T]:
    """A `look` at each page of a TIFF, or at the first frame of any other picture."""
    with pictures._opened(file, str(file)) as picture:
        if picture.format != "TIFF":
            yield look(picture)
        else:
            yield from (
                look(page) for page in ImageSequence.Iterator(picture) if not page.getexif().get(SUBFILE, 0) & 1
            )


def subfolders(names: list[str]) -> tuple[pd.DataFrame, pd.Series]:
    """The levels of folders that could be classes, and each file's split, which a folder or its own name states."""
    folders = pd.DataFrame([name.split("/")[:-1] for name in names], dtype=object).fillna("")
    stems = pd.Series([re.sub(r"\d", "", name.rpartition("/")[2]) for name in names])
    split = pd.Series("", folders.index)
    for level, cells in [*folders.items(), (-1, stems)]:
        kinds = {cell: words.split_of(cell) for cell in set(cells) - {""}}
        both = {"training", "held out"} <= set(kinds.values()) and len(kinds) < 6
        beside_classes = level >= 0 and level + 1 in folders and len(kinds) < 4 and any(kinds.values())
        if both or beside_classes or (level >= 0 and all(kinds.values())):
            split = split.where((found := cells.map(kinds).fillna("")) == "", found)
            folders = folders.drop(columns=level, errors="ignore")
    paths = [[part for part in path if part] for path in folders.to_numpy().tolist()]
    for rows in split.groupby(split).indices.values():  # folders that a whole split shares, above its classes
        while len({tuple(paths[row][:1]) for row in rows}) == 1 and all(paths[row][1:] for row in rows):
            for row in rows:
                del paths[row][0]
    classes = pd.DataFrame(paths, dtype=object).fillna("")
    return classes.mask(classes.map(NO_CLASS.fullmatch).notna() & (split == "held out").to_numpy()[:, None], ""), split


def listing_of(folder: Path, names: list[str], others: list[Path], label: Any) -> Listing:
    """A sheet's labels come before those of the folders. `label` may be a sheet's column, or a level of folders."""
    classes, split = subfolders(names)
    listing = Listing.of(names, key=names, split=split)
    listing.ordered, level = False, label - 1 if type(label) is int else 0
    if type(label) is int and level not in classes:
        raise ValueError(f"label={label} is no level of folders: {folder} has {classes.shape[1]}, counted from 1")
    if level in classes and classes[level].nunique() > 1 and label is not False:
        listing.rows["label"], listing.origin = labels.texts(classes[level]), "the subfolders"
    sheets, stems = {}, {name.rpartition(".")[0] for name in names}
    for file in others:
        where = file.relative_to(folder).as_posix()
        if words.is_labels(file.name) and not isinstance(label, int) and file.suffix.lower() != ".json":
            sheets[where] = arrays.load_labels(file)
        elif tables.TABLE.search(where) and where.rpartition(".")[0] not in stems and "submission" not in where.lower():
            with suppress(ValueError):  # it may be anything, and the summary says that it is left out
                sheets[where] = arrays.load_labels(file)
    used = labels.attach(listing, sheets, "" if isinstance(label, int) else label, given=False)
    if rest := [file for file in others if file.relative_to(folder).as_posix() not in used]:
        listing.left_out.append(pictures.strangers(rest))
    if isinstance(label, str) and listing.origin in ("", "the subfolders"):
        raise ValueError(f"label={label!r} is neither a file nor a column of a sheet in {folder}")
    deep = classes[classes[0] != ""] if label is None and listing.origin == "the subfolders" else pd.DataFrame()
    for lower in deep.columns[1:]:
        if deep[lower].all() and 1 < deep[lower].nunique() < len(deep[[0, lower]].drop_duplicates()):
            choices = (f"label={n + 1} for {sorted(set(deep[n]))[:3]}" for n in (0, lower))
            raise ValueError(f"which level of folders in {folder} holds the classes? Give {' or '.join(choices)}")
    return listing


def from_pictures(folder: Path, files: list[Path], others: list[Path], label: Any, scale: Any) -> Source:
    names, survey = [], []
    for file in files:
        found = list(pages(file, lambda page: surveyed(page, "it")))
        survey += found if len(found) != 1 else [(pictures.shape_of(file), found[0][1])]  # which heeds EXIF
        names += [file.relative_to(folder).as_posix()] * len(found)
    listing = listing_of(folder, names, others, label)
    page = listing.rows.groupby("key").cumcount() + 1
    listing.rows.loc[listing.rows.key.duplicated(keep=False), "name"] += " page " + page.astype(str)

    def content(enough: int) -> Iterator[Image.Image]:
        def decoded(page: Image.Image) -> Image.Image:
            page.draft(None, (enough, enough))
            page.load()
            return ImageOps.exif_transpose(page)

        return (page for file in files for page in pages(file, decoded))

    return source_of(folder.resolve().name, listing, survey, content, scale)
