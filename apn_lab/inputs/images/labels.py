"""Attaching labels to images: by name, or by an order that the data states.

A *sheet* is any labels that are kept apart from their images (a file, an array, a list or a dict),
as a table of text. Where a sheet can be read in two ways, a `ValueError` asks which is meant.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from apn_lab.inputs import name_hints
from apn_lab.inputs.images import cells
from apn_lab.inputs.images.listing import Listing
from apn_lab.inputs.images.matching import Matcher


def attach(
    listing: Listing, sheets: Mapping[str, Any], column: Any = None, given: bool = True
) -> list[str]:
    """Put the labels and splits of `sheets` in `listing`, and return the paths of those that fit.

    `sheets` maps a path to labels in any form. `column` is the title of the labels, None to find
    it, or False if only splits are wanted. Sheets that the user has `given` must hold labels,
    while those that merely lie in a folder may be about anything.
    """
    if not sheets:
        return []
    rows = listing.rows
    matcher = Matcher(listing)
    entries_by_path = {}
    for where, content in sheets.items():
        sheet = Sheet(as_table(content, len(rows)), where, column, given)
        entries = sheet.entries(matcher)
        if entries is not None:
            entries_by_path[where] = entries
    if not entries_by_path:
        return []

    entries = pd.concat(entries_by_path.values())
    held_out = entries.row[entries.split == "held out"]
    rows.loc[held_out, "split"] = "held out"

    labelled = entries[entries.label != ""].drop_duplicates(["row", "label"])
    refuse_two_labels(labelled, rows)
    if len(labelled):
        rows["label"] = labelled.set_index("row").label.reindex(rows.index, fill_value="")
        listing.origin = " and ".join(labelled.sheet.unique()[:3])
    return list(entries_by_path)


def refuse_two_labels(entries: pd.DataFrame, rows: pd.DataFrame) -> None:
    """Raise if two entries give one image different labels."""
    clashes = entries[entries.row.duplicated(keep=False)].sort_values("row")
    if len(clashes):
        first, second = clashes[:2].itertuples()
        raise ValueError(
            f"{rows.name[first.row]} has two labels: "
            f"{first.label!r} in {first.sheet} and {second.label!r} in {second.sheet}"
        )


def as_table(labels: Any, count: int) -> pd.DataFrame:
    """Turn labels for `count` images, in any form, into a table of text.

    A column that has no title of its own has its place as one.
    """
    is_named_series = isinstance(labels, pd.Series) and labels.index.inferred_type == "string"
    if isinstance(labels, Mapping) or is_named_series:
        pairs = [(str(name), cells.as_text(label)) for name, label in labels.items()]
        return pd.DataFrame(pairs, columns=["name", "label"])

    values = np.asarray(labels.tolist() if isinstance(labels, Tensor) else labels, object)
    if values.ndim not in (1, 2) or not values.size:
        raise ValueError(
            "label= must be a column, a key, a file, a label for each image or False, "
            f"not {labels!r:.99}"
        )
    if len(values) < count and values.shape[-1] == count:  # an image a column, as in MATLAB
        values = values.T
    table = pd.DataFrame(values, dtype=object).map(cells.as_text)
    if not isinstance(labels, pd.DataFrame):
        return table

    titles = list(labels.columns)
    is_bare_column_of_file = titles == [0] and labels.index.name == "line"
    if is_bare_column_of_file and len(table) == count + 1 and begins_with_title(table[0]):
        table = table[1:]
    distinct_titles = {
        place: title for place, title in enumerate(titles) if title and titles.count(title) == 1
    }
    return table.rename(columns=distinct_titles)


def begins_with_title(column: pd.Series) -> bool:
    """Tell whether the first cell could be a title: a word found nowhere below, or pandas' 0."""
    first, *below = column
    return first == "0" or (name_hints.is_word(first) and first not in below)


@dataclass
class Sheet:
    """One table that may hold labels. The fields but the first are as in `attach`."""

    table: pd.DataFrame
    where: str
    column: Any
    given: bool

    def entries(self, matcher: Matcher) -> pd.DataFrame | None:
        """Give the `row`, `label`, `split` and `sheet` of each image that the sheet is about.

        A sheet counts if it names the images, or if it is sure to hold their labels. Any other
        gives None.
        """
        listing = matcher.listing
        split_titles, label_titles, other_titles = self.titles_by_kind()
        states_split = bool(split_titles or name_hints.split_of(self.where))
        if self.column is False and not states_split:
            return None

        # Which column names the images? A lone column that must be the labels cannot.
        is_sure = self.surely_holds_labels(listing, label_titles)
        keys = None
        if not is_sure or self.table.shape[1] > 1:
            keys = matcher.by_name(self.table[other_titles], self.where)
        if keys is not None:
            other_titles.remove(keys.name)
        elif not is_sure:
            return None

        # Which columns hold the labels? Those that say so, or else whatever is left.
        spare_titles = self.without_ids(other_titles, label_titles, matcher, keys is not None)
        is_trusted = is_sure or bool(label_titles or name_hints.split_of(self.where))
        if not label_titles and self.column is None:
            label_titles = spare_titles
        labels = self.labels(label_titles, listing, is_trusted)

        if split_titles:
            split = self.table[split_titles[0]].map(name_hints.split_of)
        else:
            split = name_hints.split_of(self.where)
        columns = {"label": labels, "split": split, "sheet": self.where}
        entries = pd.DataFrame(columns, self.table.index)

        if keys is None:
            return entries.assign(row=matcher.by_order(len(self.table), self.where, self.given))
        unmatched = keys.isna().sum()
        if unmatched:
            listing.left_out.append(f"{unmatched} row(s) of {self.where} that name no image")
        row_by_key = listing.rows[["key"]].reset_index(names="row")
        return entries.assign(key=keys).merge(row_by_key)

    def titles_by_kind(self) -> tuple[list[Any], list[Any], list[Any]]:
        """List the columns titled as splits, those titled as labels, and the other filled ones."""
        if self.column is None:
            wanted = name_hints.TITLES["label"]
        else:
            wanted = name_hints.plain(self.column)
        titles = list(self.table)
        splits = [title for title in titles if name_hints.kind_of(title) == "split"]
        labels = [title for title in titles if re.fullmatch(wanted, name_hints.plain(title))]
        others = [title for title in titles if title not in splits + labels]
        return splits, labels, [title for title in others if self.table[title].any()]

    def surely_holds_labels(self, listing: Listing, label_titles: list[Any]) -> bool:
        """Tell whether the user, the file's name or a column's title says that these are labels."""
        if self.column is False:
            return False
        if self.given:
            return True

        # A labels.txt with a line for each subfolder, and perhaps a title, only lists the classes.
        classes = listing.class_count()
        lists_classes = 1 < classes <= len(self.table) <= classes + 1 < len(listing.rows)
        if name_hints.is_labels(self.where) and not lists_classes:
            return True
        return bool(label_titles) and len(self.table) == len(listing.rows)

    def without_ids(
        self, titles: list[Any], label_titles: list[Any], matcher: Matcher, names_images: bool
    ) -> list[Any]:
        """Drop from `titles` the columns of row numbers and of ids, which cannot be labels."""
        if not label_titles and len(titles) > 1 and cells.labels_in(self.table[titles]):
            return titles  # they are one-hot, even if one of them happens to count 0, 1
        if len(label_titles + titles) > 1:
            titles = [title for title in titles if not cells.is_numbering(self.table[title])]

        # Of two untitled columns, the first is an id.
        first_is_id = not names_images and len(label_titles + titles) == 2
        id_titles = [
            title
            for title in titles
            if name_hints.kind_of(title) == "id" or (first_is_id and title == 0)
        ]
        if id_titles and not names_images:
            # Ids that fit no image, or shuffled row numbers, say that the order is not the images'.
            ids = self.table[id_titles[0]]
            if matcher.has_keys or cells.is_numbering(sorted(ids, key=cells.numeric_order)):
                raise ValueError(
                    f"{self.where} has ids such as {ids.iloc[0]!r}, "
                    "which do not name the images in order"
                )
        return [title for title in titles if title not in id_titles]

    def labels(self, titles: list[Any], listing: Listing, is_trusted: bool) -> list[str]:
        """Read each row's label from the columns of these titles.

        Only a sheet that `is_trusted` may overrule the classes of subfolders: a table of authors
        beside the pictures must not.
        """
        labels: list[str] | None = [""] * len(self.table)
        if titles:
            labels = cells.labels_in(self.table[titles])
        folders_have_classes = listing.class_count() > 0
        if labels is None or (titles and folders_have_classes and not is_trusted):
            advice = "give one as label= or call it label"
            if folders_have_classes:
                advice += ", or label=1 for the folders"
            raise ValueError(f"the labels could be any of {titles} in {self.where}: {advice}")

        found_by_name = name_hints.is_labels(self.where) and not self.given
        if found_by_name and self.column is None and not any(labels):
            raise ValueError(f"{self.where} has no labels: fill it in, or give label=False")
        return labels
