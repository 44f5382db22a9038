"""Folders of picture files, with the classes and splits that their subfolders and sheets state."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
from PIL import Image, ImageSequence

from apn_lab.inputs import name_hints
from apn_lab.inputs.images import array_files, cells, labels, pictures
from apn_lab.inputs.images.decoding import Source
from apn_lab.inputs.images.listing import Listing

SUBFILE = 254  # the TIFF tag whose lowest bit marks a thumbnail
NEVER_A_CLASS = r"test(ing)?|val(idation)?"  # while "train" may be the vehicle
NO_CLASS = re.compile(r"unknown|unlabell?ed", re.IGNORECASE)
SUBFOLDERS = "the subfolders"  # as the origin of labels


def from_pictures(
    folder: Path, files: list[Path], other_files: list[Path], label: Any, scale: Any
) -> Source:
    """Survey the picture `files` of a folder. Its `other_files` may hold their labels."""
    names = []
    surveys = []
    for file in files:
        for survey in each_page(file, pictures.surveyed):
            names.append(file.relative_to(folder).as_posix())
            surveys.append(survey)
    listing = listing_of(folder, names, other_files, label)

    gifs = [file for file in files if file.suffix.lower() == ".gif"]
    animations = sum(is_animated(file) for file in gifs)
    if animations:
        listing.left_out.append(f"all but the first frame of {animations} GIF file(s)")

    rows = listing.rows
    in_stack = rows.key.duplicated(keep=False)
    page_numbers = rows.groupby("key").cumcount() + 1
    rows.loc[in_stack, "name"] += " page " + page_numbers.astype(str)

    def content(enough: int) -> Iterator[Image.Image]:
        for file in files:
            yield from each_page(file, lambda page: pictures.decoded(page, enough))

    return Source(folder.resolve().name, listing, surveys, content, scale)


def each_page(file: Path, read: Callable[[Image.Image], Any]) -> Iterator[Any]:
    """Call `read` on each page of a TIFF, or on the first frame of any other picture.

    It is called while the file is open, so that a fault in decoding is blamed on that file.
    """
    with pictures.opened(file, str(file)) as picture:
        if picture.format != "TIFF":
            yield read(picture)
            return
        for page in ImageSequence.Iterator(picture):
            is_thumbnail = page.getexif().get(SUBFILE, 0) & 1
            if not is_thumbnail:
                yield read(page)


def is_animated(file: Path) -> bool:
    with pictures.opened(file, str(file)) as picture:
        return getattr(picture, "is_animated", False)


def listing_of(folder: Path, names: list[str], other_files: list[Path], label: Any) -> Listing:
    """List pictures with their labels. Those of a sheet win over those of the subfolders.

    `label` is None, False, a sheet's column, or a level of folders counted from 1.
    """
    paths, splits = without_splits(names)
    classes = class_levels(paths, splits)
    listing = Listing.from_names(names, key=names, split=splits)
    listing.ordered = False

    level = 0
    if type(label) is int:  # and not False, which is an int to `isinstance`
        level = label - 1
        if level not in classes:
            raise ValueError(
                f"label={label} is no level of folders: "
                f"{folder} has {classes.shape[1]}, counted from 1"
            )
    if label is not False and level in classes and classes[level].nunique() > 1:
        listing.rows["label"] = cells.as_labels(classes[level])
        listing.origin = SUBFOLDERS

    column = False if isinstance(label, int) else label  # False: sheets give only their splits
    sheets = load_sheets(folder, names, other_files, need_labels=column is not False)
    used = labels.attach(listing, sheets, column, given=False)
    unused = [file for file in other_files if file.relative_to(folder).as_posix() not in used]
    if unused:
        listing.left_out.append(pictures.strangers(unused))

    if isinstance(label, str) and listing.origin in ("", SUBFOLDERS):
        raise ValueError(f"label={label!r} is neither a file nor a column of a sheet in {folder}")
    if label is None and listing.origin == SUBFOLDERS:
        refuse_rival_levels(classes, folder)
    return listing


def without_splits(names: list[str]) -> tuple[list[list[str]], pd.Series]:
    """Give each file's folders that name no split, and the split that the rest of its path states.

    So train/cats/1.png and cats/train_1.png both give ["cats"] and "training".
    """
    parts = pd.Series(names).str.rpartition("/")
    levels = parts[0].str.split("/", expand=True).fillna("")  # (files, levels of folders)
    levels["file"] = parts[2].str.replace(r"\d", "", regex=True)

    splits = pd.Series("", levels.index)
    for level, column in levels.items():
        split_by_name = {name: name_hints.split_of(name) for name in set(column) - {""}}
        # A level is one of splits if its few names include both kinds, or if all its folders do.
        has_both = {"training", "held out"} <= set(split_by_name.values())
        only_splits = level != "file" and all(split_by_name.values())
        if (has_both and len(split_by_name) < 6) or only_splits:
            is_no_class = column != ""
        else:
            is_no_class = column.str.fullmatch(NEVER_A_CLASS, case=False)
        stated = column.map(split_by_name)
        splits = splits.mask(is_no_class & (stated != ""), stated)
        levels[level] = column.mask(is_no_class, "")

    paths = []
    for folders in levels.drop(columns="file").to_numpy().tolist():
        paths.append([folder for folder in folders if folder])
    return paths, splits


def class_levels(paths: list[list[str]], splits: pd.Series) -> pd.DataFrame:
    """Give the (files, levels) names of the folders that could be classes, outermost first."""
    paths = [list(path) for path in paths]
    paths_by_split = defaultdict(list)
    for path, split in zip(paths, splits, strict=True):
        paths_by_split[split].append(path)

    # A folder that holds a whole split, and has further folders inside it, is no class.
    for group in paths_by_split.values():
        while all(len(path) > 1 and path[0] == group[0][0] for path in group):
            for path in group:
                del path[0]

    # Nor is the folder of test/unknown/1.png.
    for path, split in zip(paths, splits, strict=True):
        if split and NO_CLASS.fullmatch("".join(path)):
            path.clear()

    # A shallower picture has its innermost folder at the lower levels too.
    depth = max(len(path) for path in paths)
    for path in paths:
        innermost = path[-1] if path else ""
        path.extend([innermost] * (depth - len(path)))
    return pd.DataFrame(paths, splits.index)


def refuse_rival_levels(classes: pd.DataFrame, folder: Path) -> None:
    """Ask which level is meant if a lower one's names recur, as in clean/7 and noisy/7."""
    for lower in classes.columns[1:]:
        parents = classes[0].groupby(classes[lower]).nunique()  # for each name at the lower level
        if (parents > 1).sum() > 1:
            upper_examples = sorted(set(classes[0]))[-3:]
            lower_examples = sorted(set(classes[lower]))[-3:]
            raise ValueError(
                f"which level of folders in {folder} holds the classes? "
                f"Give label=1 for {upper_examples} or label={lower + 1} for {lower_examples}"
            )


def load_sheets(
    folder: Path, names: list[str], other_files: list[Path], need_labels: bool
) -> dict[str, Any]:
    """Load the files that could hold labels or splits for these pictures, by their paths."""
    picture_stems = {name.rpartition(".")[0] for name in names}
    sheets = {}
    for file in other_files:
        where = file.relative_to(folder).as_posix()
        is_caption = where.rpartition(".")[0] in picture_stems  # a.txt beside a.png
        is_dummy = "submission" in where.lower()  # a competition's form, with made-up labels
        if need_labels and name_hints.is_labels(file.name):
            sheets[where] = array_files.load_labels(file)
        elif array_files.TABLE.search(where) and not is_caption and not is_dummy:
            # It may be anything. If it cannot be read, the summary says that it is left out.
            with suppress(ValueError):
                sheets[where] = array_files.load_labels(file)
    return sheets
