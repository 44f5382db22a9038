"""Which image each row of a sheet of labels means: the one that it names, or the next in order."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection

import pandas as pd

from apn_lab.inputs import name_hints
from apn_lab.inputs.images import cells
from apn_lab.inputs.images.listing import Listing

ARGUMENT = "label="  # stands for the sheet's path when the labels came as an argument


def spelling(path: str) -> str:
    """Spell a path without what people and spreadsheets change: case, slashes and leading zeros."""
    path = unicodedata.normalize("NFC", path).casefold()
    path = path.replace("\\", "/")
    return re.sub(r"(?<!\d)0+(?=\d)|^\./", "", path)


def endings(path: str) -> list[str]:
    """List the ways in which a path ends, longest first: a/b/c.png, b/c.png and c.png."""
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def differ_by_one_number(paths: pd.Series) -> bool:
    """Tell whether paths differ in at most one place, which is a number: img1.png, img2.png."""
    stems = paths.str.rpartition(".")[0]
    pieces = stems.str.split(r"(\d+)", regex=True, expand=True)  # numbers are in the odd columns
    varying = [place for place in pieces if pieces[place].nunique(dropna=False) > 1]
    return len(varying) <= 1 and all(place % 2 == 1 for place in varying)


class Matcher:
    """Finds the images of a listing that a sheet means.

    A key is an image's path or id. `where` is always the sheet's own path, which settles a name
    that several images share.
    """

    def __init__(self, listing: Listing) -> None:
        self.listing = listing
        self.split_by_key = dict(zip(listing.rows.key, listing.rows.split, strict=True))
        self.keys_by_ending: dict[str, set[str]] = defaultdict(set)
        for key in self.split_by_key:
            if not key:
                continue
            for ending in endings(spelling(key)):
                without_suffix = ending.rpartition(".")[0] or ending
                self.keys_by_ending[ending].add(key)
                self.keys_by_ending[without_suffix].add(key)

    @property
    def has_keys(self) -> bool:
        """Whether the images can be named at all. Those of an array cannot."""
        return bool(self.keys_by_ending)

    def nearest(self, keys: Collection[str], where: str) -> list[str]:
        """Keep the keys in the sheet's folder if there are any, and then those of its split."""
        folder = where[: where.rfind("/") + 1]
        in_folder = [key for key in keys if key.startswith(folder)]
        keys = in_folder or keys

        split = name_hints.split_of(where)
        in_split = [key for key in keys if split and self.split_by_key[key] == split]
        return sorted(in_split or keys)

    def candidates(self, cell: str, where: str) -> list[str]:
        """List the keys that a cell could mean. It holds the end of a key, or a longer path."""
        whole, *shorter = endings(spelling(cell))
        keys = set(self.keys_by_ending.get(whole, ()))
        if not keys:  # as in /home/me/cats/a.png, which ends in the whole key cats/a.png
            for ending in shorter:
                with_ending = self.keys_by_ending.get(ending, ())
                keys.update(key for key in with_ending if spelling(key) == ending)

        spelled_exactly = [key for key in keys if f"/{key}".endswith(f"/{cell}")]
        return self.nearest(spelled_exactly or keys, where)

    def rank_as_names(
        self, column: pd.Series, candidates: pd.Series, where: str
    ) -> tuple[bool, bool, int] | None:
        """Rank a column by how much it is like names of images. None means that it is not.

        Suffixes count most, then a title such as "file", then how many images it names.
        """
        hits = [tuple(keys) for keys in candidates if keys]
        named = len(set(hits))
        if named <= min(len(column), len(self.split_by_key)) / 2:
            return None

        has_suffixes = bool(column.str.contains(r"\.[A-Za-z]").any())
        has_title = name_hints.kind_of(column.name) == "id"
        nearby = len(self.nearest(self.split_by_key, where))
        if cells.is_numbering(column):
            # Row numbers name 1.png and 2.png by chance, so they count only if every one fits.
            if named != len(column) or named <= nearby / 2:
                return None
        elif not has_suffixes and not has_title:
            # So do classes, but these repeat, and miss some of the images.
            repeats = named < 0.9 * len(hits)
            misses_images = len(set().union(*hits)) < nearby
            if repeats and misses_images:
                return None
        return has_suffixes, has_title, named

    def by_name(self, sheet: pd.DataFrame, where: str) -> pd.Series | None:
        """Give each row's key, from the column that is most like names. None if no column is.

        The result has that column's title as its name, and a gap where a row names no image.
        """
        if not self.has_keys:
            return None
        columns_by_rank = defaultdict(list)
        for _, column in sheet.items():
            keys_by_cell = {cell: self.candidates(cell, where) for cell in set(column)}
            candidates = column.map(keys_by_cell.get)  # a list of keys for each row
            rank = self.rank_as_names(column, candidates, where)
            if rank is not None:
                columns_by_rank[rank].append(candidates)
        if not columns_by_rank:
            return None

        best, *rivals = columns_by_rank[max(columns_by_rank)]
        if not all(best.equals(rival) for rival in rivals):
            raise ValueError(
                f"two columns of {where} could name the images: call one file, and the other label"
            )
        for keys in best:
            if len(keys) > 1:
                raise ValueError(
                    f"a row of {where} could mean {keys[0]} or {keys[1]}: write the whole path"
                )
        return best.map(lambda keys: keys[0] if keys else None)

    def by_order(self, count: int, where: str, given: bool) -> list[int]:
        """Give the listing's row for each of `count` labels that name no images.

        Row n of a file goes with n.png. Labels that the user has `given` may also follow the
        names, if these sort alike as text and as numbers.
        """
        rows = self.listing.rows
        if count != len(rows):  # the sheet may be for one folder or one split
            rows = rows[rows.key.isin(self.nearest(self.split_by_key, where))]
        if count != len(rows):
            raise ValueError(f"there are {len(rows)} images, but labels for {count} in {where}")

        as_listed = list(rows.index)
        if self.listing.ordered:
            return as_listed
        by_number = sorted(as_listed, key=rows.key.map(cells.numeric_order).get)
        if where != ARGUMENT and differ_by_one_number(rows.key):
            return by_number
        if given and by_number == as_listed:
            return by_number
        raise ValueError(
            f"the labels in {where} name no pictures, and these could be in more than one order: "
            "add a column of file names, or give label= a dict from names to labels"
        )
