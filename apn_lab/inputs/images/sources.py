"""`apn.read_images`: it tells the kind of data, and hands it to the reader of that kind."""

import itertools
import os
import re
import tempfile
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from apn_core.checks import function
from apn_lab.inputs.images import (
    array_files,
    arrays,
    cells,
    datasets,
    folders,
    labels,
    matching,
    pairs,
    pictures,
    pixel_range,
)
from apn_lab.inputs.images.decoding import Source, from_arrays
from apn_lab.inputs.images.listing import Listing
from apn_lab.system.console import Say, say_now
from apn_lab.system.files import as_path

TORCHVISION = "torchvision:"
MOST_UNPACKED = 4 * 10**9  # bytes in a .zip file
INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")  # that fits 64 bits. 007 is text


@dataclass(frozen=True, eq=False)
class Images:
    """What `read_images` gives. `apn.fit` takes it, and `apn.train` its pixels."""

    # uint8 (images, channels, height, width)
    pixels: torch.Tensor = field(repr=False)
    # Integers if all are, else text, with "" for a missing one.
    labels: np.ndarray | None = field(repr=False)
    names: Sequence[str] = field(repr=False)
    # True where the data marks an image for testing or validation.
    held_out: np.ndarray = field(repr=False)
    summary: str

    def __len__(self) -> int:
        return len(self.pixels)


def read_images(data: Any, label: Any = None, scale: Any = None, *, say: Say = say_now) -> Images:
    """Read a set of images into memory, and say in one line what was read.

    `data` is a folder, a table, a file of arrays, an array, a pair (images, labels) or a dataset.
    `label` is a column (its name or number, "first" or "last"), a key, a level of folders, a file
    of labels, the labels themselves, or False for none. `scale` is the value of white, or
    (black, white). See docs/data_sets.md.
    """
    function("say", say)
    with opened(data, label, scale, splits=False) as source:
        rows = source.listing.rows
        source.shape = pictures.within(source.shape, source.largest)
        images = itertools.chain.from_iterable(source.read(source.shape))
        pixels = np.fromiter(images, (np.uint8, source.shape), len(rows))

    classes = None
    if rows.label.any():
        are_integers = all(INTEGER.fullmatch(text) for text in set(rows.label))
        classes = np.array(list(rows.label)).astype(int if are_integers else str)
    held_out = np.array(rows.split == "held out")
    summary = source.summary()
    say(summary)
    return Images(torch.from_numpy(pixels), classes, list(rows.name), held_out, summary)


@contextmanager
def opened(data: Any, label: Any, scale: Any, splits: bool) -> Iterator[Source]:
    """Open `data` as a `Source`. With `splits`, arrays that are named for testing join the rest."""
    pixel_range.given(scale)  # a bad scale is refused before anything is read
    sheets = given_sheets(label)
    if sheets:  # they replace the data's own labels, and are for its main images alone
        label = False
        splits = False
    with ExitStack() as stack:
        source = from_anything(data, label, scale, splits, stack)
        if label is False:
            source.listing.rows["label"] = ""
        labels.attach(source.listing, sheets)
        yield source


def given_sheets(label: Any) -> dict[str, Any]:
    """Give the labels that the argument `label` holds or whose file it names, if it does either."""
    names_file = isinstance(label, str) and as_path("label", label).is_file()
    if names_file or isinstance(label, os.PathLike):
        return {Path(label).name: array_files.load_labels(as_path("label", label))}
    if label is True or not isinstance(label, int | str | None):  # `attach` refuses True
        return {matching.ARGUMENT: label}
    return {}


def from_anything(data: Any, label: Any, scale: Any, splits: bool, stack: ExitStack) -> Source:
    """Hand `data` to the reader of its kind. Temporary files last as long as `stack`."""
    if isinstance(data, pd.DataFrame | Mapping | np.ndarray | torch.Tensor):
        name = f"the {type(data).__name__}".replace("ndarray", "array")
        return from_arrays(name, arrays.parts_of(data, name, label, splits), scale)
    if isinstance(data, str) and data.startswith(TORCHVISION):
        data = datasets.from_torchvision(data.removeprefix(TORCHVISION))
    if isinstance(data, str | os.PathLike) and os.fspath(data):
        path = as_path("data", data)
        if path.is_file() and path.suffix.lower() == ".zip":
            path = unzip(path, stack)
        return from_path(path, label, scale, splits)

    if label is not None and label is not False:
        raise ValueError(f"label={label!r} is not a file, and a dataset has no columns or keys")
    if isinstance(data, Images):
        return from_images(data, scale)
    if pairs.is_pair(data):
        return pairs.from_pair(data, scale, labelled=label is None)
    if datasets.is_dataset(data):
        return datasets.from_dataset(data, scale)
    raise ValueError(
        "data must be a folder, a table, a file of arrays, an array or a dataset, "
        f"not {data!r:.200}"
    )


def unzip(path: Path, stack: ExitStack) -> Path:
    """Unpack a .zip file into a temporary folder of the same name."""
    temporary = stack.enter_context(tempfile.TemporaryDirectory())
    folder = Path(temporary, path.stem.strip(".") or "zip")
    with array_files.naming_faults(path, "an archive"), zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) <= MOST_UNPACKED:
            archive.extractall(folder)
            return folder
    raise ValueError(
        f"{path} holds more than {MOST_UNPACKED / 1e9:g} GB: unpack it, and give the folder"
    )


def from_path(path: Path, label: Any, scale: Any, splits: bool) -> Source:
    """Read a file of arrays, a picture, or a folder of pictures or else of arrays."""
    if path.is_file() and path.suffix.lower() not in pictures.SUFFIXES:
        content = array_files.load(path)
        sheets = sheets_beside(path) if label is None else {}
        parts = arrays.parts_of(content, str(path), label, splits, sheets)
        return from_arrays(path.name.partition(".")[0], parts, scale)

    files, other_files = pictures.listing(path)
    if not files:
        data_files = array_files.by_name(other_files, path)
        if data_files:
            parts = arrays.parts_of(data_files, str(path), label, splits)
            return from_arrays(path.resolve().name, parts, scale)
        files = pictures.find(path)  # which refuses the folder, and says what it holds
    folder = path if path.is_dir() else path.parent
    return folders.from_pictures(folder, files, other_files, label, scale)


def sheets_beside(path: Path) -> dict[str, Any]:
    """Load the file of labels that is named as this file of images is, if there is one."""
    beside = array_files.by_name(list(path.parent.iterdir()), path.parent)
    names = arrays.label_names(path.name.removesuffix(".gz"), list(beside), loosely=False)
    return {name: array_files.load_labels(beside[name]) for name in names}


def from_images(images: Images, scale: Any) -> Source:
    """Take back what `read_images` gave. Its pixels are on the scale of 255, however dark."""
    split = np.where(images.held_out, "held out", "")
    listing = Listing.from_names(images.names, "their labels", key=images.names, split=split)
    if images.labels is not None:
        listing.rows["label"] = cells.as_labels(images.labels)
    return from_arrays("the images", [(images.pixels.numpy(), listing)], scale or 255)
