"""The one rule: labels attach by name, or by an order that the data states. If two readings remain, it asks."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from apn_lab.inputs import name_hints

GAP = re.compile(
    r"|[-?]|-?inf(inity)?|nan|n/?a|null|none|#\w[\w/]+[!?]?", re.IGNORECASE
)  # as programs write one
GIVEN = "label="  # where labels are said to be that came as an argument


@dataclass
class Listing:
    """What is known of a set without its pixels."""

    rows: (
        pd.DataFrame
    )  # one an image: its name, label, split, and the key by which a sheet can name it; "" for none
    origin: str = ""  # of the labels
    left_out: list[str] = field(default_factory=list)
    ordered: bool = True  # whether the data states the order of the images, as an array does and a folder does not

    @classmethod
    def of(cls, names: Iterable[Any], origin: str = "", **columns: Any) -> "Listing":
        return cls(
            pd.DataFrame(
                {"name": list(map(str, names)), "label": "", "split": "", "key": ""} | columns
            ),
            origin,
        )


def text(label: Any) -> str:
    """A class as text. Anything but one number or word, such as a mask or a box, counts as no label."""
    label = (
        label.item()
        if isinstance(label, np.ndarray | np.generic | Tensor) and label.ndim == 0
        else label
    )
    if isinstance(label, float):
        return "" if np.isnan(label) else f"{label:.15g}"
    found = (
        label.decode(errors="replace")
        if isinstance(label, bytes)
        else str(label) * isinstance(label, int | str)
    )
    found = re.sub(
        r"\d", lambda digit: str(int(digit[0])), found.strip()
    )  # full-width digits are digits
    return (
        f"{float(found):.15g}"
        if re.fullmatch(r"-?\d+\.0+|-?\d(\.\d+)?[eE][-+]\d\d?", found)
        else found
    )


def texts(labels: Iterable[Any]) -> list[str]:
    """Among labels that are mostly numbers, a cell such as n/a is no label. Elsewhere it may be a class."""
    found = list(map(text, labels))
    gaps = set(filter(GAP.fullmatch, set(found)))
    if any(map(name_hints.is_word, set(found) - gaps)) or 2 * sum(
        it in gaps for it in found if it
    ) >= len(found):
        return found
    return ["" if label in gaps else label for label in found]


def classes_in(block: pd.DataFrame) -> list[str] | None:
    """The labels in one column, or in one-hot columns, whose titles or else places are the classes. Otherwise None."""
    if block.shape[1] == 1:
        return texts(block.iloc[:, 0])
    ones, zeros = (
        block.isin(spellings).to_numpy() for spellings in ([1, "1", "True"], [0, "0", "False"])
    )
    titles = [
        re.sub(r"^\D+(?=\d+$)", "", it) if name_hints.is_word(str(it)) else str(n)
        for n, it in enumerate(block)
    ]
    return (
        [titles[place] for place in ones.argmax(1)]
        if (ones.sum(1) == 1).all() and (ones | zeros).all()
        else None
    )


def counts(cells: Collection[str]) -> bool:
    """Whether these are only the numbers from 0 or 1 on."""
    return any(
        list(cells) == [str(n) for n in range(start, start + len(cells))] for start in (0, 1)
    )


def sheet_of(given: Any, count: int) -> pd.DataFrame:
    """Labels for `count` images, in any form, as a table of text. A column without a title has its place as one."""
    if isinstance(given, Mapping) or (
        isinstance(given, pd.Series) and given.index.inferred_type == "string"
    ):
        return pd.DataFrame(
            [(str(name), text(label)) for name, label in given.items()], columns=["name", "label"]
        )
    cells = np.asarray(given.tolist() if isinstance(given, Tensor) else given, object)
    if cells.ndim not in (1, 2) or not cells.size:
        raise ValueError(
            f"label= must be a column, a key, a file, a label for each image or False, not {given!r:.99}"
        )
    sheet = pd.DataFrame(
        cells.T if len(cells) < count == cells.shape[-1] else cells, dtype=object
    ).map(text)
    titles = list(given.columns) if isinstance(given, pd.DataFrame) else []
    if (
        titles == [0] and given.index.name == "line" and len(sheet) == count + 1
    ):  # a file's spare row may be a title
        first, *below = sheet[0]
        sheet = (
            sheet[1:]
            if first == "0" or (name_hints.is_word(first) and first not in below)
            else sheet
        )  # pandas writes 0
    return sheet.rename(
        columns={n: title for n, title in enumerate(titles) if title and titles.count(title) == 1}
    )


def spelling(name: str) -> str:
    """A file's name without what people and spreadsheets change: case, the kind of slash and leading zeros."""
    return re.sub(
        r"(?<!\d)0+(?=\d)|^\./",
        "",
        unicodedata.normalize("NFC", name).casefold().replace("\\", "/"),
    )


def padded(name: str) -> str:
    """A name that sorts by the values of its numbers."""
    return re.sub(r"\d+", lambda number: number[0].zfill(30), name)


def tails(path: str) -> list[str]:
    return [path[slash.start() :] for slash in re.finditer(r"^|(?<=/)", path)]


class Names:
    """Finds the images that a sheet means. `where` is the sheet's path, which settles a name that several share."""

    def __init__(self, listing: Listing) -> None:
        self.listing, self.rows = listing, listing.rows
        self.classes = len(set(self.rows.label) - {""})  # that the folders give
        self.split = dict(zip(self.rows.key, self.rows.split, strict=True))
        self.keys: dict[str, set[str]] = defaultdict(
            set
        )  # by every end of a path, with and without its suffix
        for key in filter(None, self.split):
            for tail in tails(spelling(key)):
                self.keys[tail].add(key)
                self.keys[tail.rpartition(".")[0] or tail].add(key)

    def near(self, keys: Collection[str], where: str) -> list[str]:
        """Those of `keys` that are in the sheet's folder, and of its split, as far as any are."""
        folder, split = where[: where.rfind("/") + 1], name_hints.split_of(where)
        keys = [key for key in keys if key.startswith(folder)] or keys
        return sorted([key for key in keys if split and self.split[key] == split] or keys)

    def meant(self, cell: str, where: str) -> list[str]:
        """The keys that a cell could mean. It holds the end of a path, or a longer path."""
        whole, *shorter = tails(spelling(cell))
        keys = self.keys.get(whole) or {
            key for it in shorter for key in self.keys.get(it, ()) if spelling(key) == it
        }
        return self.near([key for key in keys if f"/{key}".endswith(f"/{cell}")] or keys, where)

    def by_name(self, sheet: pd.DataFrame, where: str) -> pd.Series | None:
        """A key for each row, from the column that is most like names: by its suffixes, its title, and what it names.

        Mere row numbers must fit exactly. Bare numbers that repeat, and miss some images, are taken for classes.
        """
        ranked, nearby = defaultdict(list), len(self.near(self.split, where))
        for title, cells in sheet.items() if self.keys else ():
            meant = cells.map({cell: self.meant(cell, where) for cell in set(cells)}.get)
            count = len(set(map(tuple, hits := list(filter(None, meant)))))
            signs = cells.str.contains(r"\.[A-Za-z]").any(), name_hints.kind_of(title) == "id"
            like_classes = (
                count < 0.9 * len(hits) and len(set().union(*hits)) < nearby and not any(signs)
            )
            fits = len(sheet) == count > nearby / 2 if counts(cells) else not like_classes
            if fits and count > min(len(sheet), len(self.split)) / 2:
                ranked[*signs, count].append(meant)
        if not ranked:
            return None
        best, *rivals = ranked[max(ranked)]
        if not all(map(best.equals, rivals)):
            raise ValueError(
                f"two columns of {where} could name the images: call one file, and the other label"
            )
        if unclear := next((keys for keys in best if len(keys) > 1), None):
            raise ValueError(
                f"a row of {where} could mean {unclear[0]} or {unclear[1]}: write the whole path"
            )
        return best.map(lambda keys: keys[0] if keys else None)

    def by_order(self, count: int, where: str, given: bool) -> list[int]:
        """The rows that labels without names follow. Row n of a file goes with n.png.

        Labels that the user has `given` may also follow the names, if these sort alike as text and as numbers.
        """
        rows = (
            self.rows
            if count == len(self.rows)
            else self.rows[self.rows.key.isin(self.near(self.split, where))]
        )
        if count != len(rows):
            raise ValueError(f"there are {len(rows)} images, but labels for {count} in {where}")
        if self.listing.ordered:
            return list(rows.index)
        order = sorted(rows.index, key=rows.key.map(padded).get)
        parts = rows.key.str.rpartition(".")[0].str.split(r"(\d+)", regex=True, expand=True)
        numbered = [place % 2 for place in parts if parts[place].nunique(dropna=False) > 1] in (
            [],
            [1],
        )
        if (numbered and where != GIVEN) or (given and order == list(rows.index)):
            return order
        raise ValueError(
            f"the labels in {where} name no pictures, and these could be in more than one order: "
            "add a column of file names, or give label= a dict from names to labels"
        )


def read_sheet(
    sheet: pd.DataFrame, names: Names, where: str, column: Any, given: bool
) -> pd.DataFrame | None:
    """The `row`, `label` and `split` of each image that a sheet is about. None if it is about other things.

    `column` is the title of the labels, None to find it, or False if only splits are wanted.
    """
    rows, kinds = names.rows, {title: name_hints.kind_of(title) for title in sheet}
    splits = [title for title in sheet if kinds[title] == "split"]
    wanted = name_hints.TITLES["label"] if column is None else name_hints.plain(column)
    titled = [title for title in sheet if re.fullmatch(wanted, name_hints.plain(title))]
    rest = [title for title in sheet if title not in splits + titled and sheet[title].any()]
    if column is False and not (splits or name_hints.split_of(where)):
        return None

    # A sheet counts if it names the images, or if it is sure to hold their labels in order.
    lists_classes = 1 < names.classes <= len(sheet) <= names.classes + 1 < len(rows)
    sure = (
        given
        or (name_hints.is_labels(where) and not lists_classes)
        or (titled and len(sheet) == len(rows))
    )
    sure = sure and column is not False
    keys = None if sure and sheet.shape[1] == 1 else names.by_name(sheet[rest], where)
    if keys is not None:
        rest.remove(keys.name)
    elif not sure:
        return None

    if len(titled + rest) > 1:
        rest = [title for title in rest if not counts(sheet[title])]
    ids = [
        title
        for title in rest
        if kinds[title] == "id" or (keys is None and title == 0 and len(titled + rest) == 2)
    ]
    if keys is None and ids and (names.keys or counts(sorted(sheet[ids[0]], key=padded))):
        raise ValueError(
            f"{where} has ids such as {sheet[ids[0]].iloc[0]!r}, which do not name the images in order"
        )
    free = titled or [title for title in rest if title not in ids and column is None]
    labels = classes_in(sheet[free]) if free else ""
    if labels is None or (
        free and names.classes and not (sure or titled or name_hints.split_of(where))
    ):
        folders = ", or label=1 for the folders" * bool(names.classes)
        raise ValueError(
            f"the labels could be any of {free} in {where}: give one as label= or call it label{folders}"
        )
    if name_hints.is_labels(where) and not given and column is None and not any(labels):
        raise ValueError(f"{where} has no labels: fill it in, or give label=False")

    split = sheet[splits[0]].map(name_hints.split_of) if splits else name_hints.split_of(where)
    found = pd.DataFrame({"label": labels, "split": split, "sheet": where}, sheet.index)
    if keys is None:
        return found.assign(row=names.by_order(len(sheet), where, given))
    if lost := keys.isna().sum():
        names.listing.left_out.append(f"{lost} row(s) of {where} that name no image")
    return found.assign(key=keys).merge(rows[["key"]].reset_index(names="row"))


def attach(
    listing: Listing, sheets: Mapping[str, Any], column: Any = None, given: bool = True
) -> list[str]:
    """Put the labels and splits of `sheets`, by their paths, in `listing`. Returns the paths of those that fit."""
    if not sheets:
        return []
    names, rows = Names(listing), listing.rows
    read = {
        at: read_sheet(sheet_of(it, len(rows)), names, at, column, given)
        for at, it in sheets.items()
    }
    if not (used := [where for where, found in read.items() if found is not None]):
        return []
    found = pd.concat(read.values())
    rows.loc[found.row[found.split == "held out"], "split"] = "held out"
    found = found[found.label != ""].drop_duplicates(["row", "label"])
    if len(clash := found[found.row.duplicated(keep=False)].sort_values("row")[:2]):
        both = " and ".join(
            f"{label!r} in {sheet}" for label, sheet in zip(clash.label, clash.sheet, strict=True)
        )
        raise ValueError(f"{rows.name[clash.row.iloc[0]]} has two labels: {both}")
    if len(found):
        rows["label"] = found.set_index("row").label.reindex(rows.index, fill_value="")
        listing.origin = " and ".join(found.sheet.unique()[:3])
    return used
