"""What is known of a set of images without its pixels."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd


@dataclass
class Listing:
    """A row for each image, and notes for the summary.

    The columns of `rows` hold text, with "" for none:

        name    what the user is shown
        label   the image's class
        split   "training" or "held out"
        key     the path or id by which a sheet of labels can name the image
    """

    rows: pd.DataFrame
    origin: str = ""  # where the labels came from
    left_out: list[str] = field(default_factory=list)
    ordered: bool = True  # an array states the order of its images, and a folder does not

    @classmethod
    def from_names(cls, names: Iterable[Any], origin: str = "", **columns: Any) -> "Listing":
        """List images of these names. Any column that is not given is empty."""
        empty = {"name": [str(name) for name in names], "label": "", "split": "", "key": ""}
        return cls(pd.DataFrame(empty | columns), origin)

    def class_count(self) -> int:
        return len(set(self.rows.label) - {""})
