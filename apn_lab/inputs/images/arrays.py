"""Named arrays, in one file or in several: which hold images, how these lie, and which hold their labels."""

import csv
import gzip
import json
import math
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.io

from apn_lab.inputs import name_hints
from apn_lab.inputs.images import labels, pixel_range, tables

TABLE = re.compile(r"\.(csv|tsv|txt|tab|data?)(\.gz)?$", re.IGNORECASE)
IDX = re.compile(r"(idx\d?|ubyte)(\.gz)?$", re.IGNORECASE)
IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
DATA = re.compile(rf"\.(np[yz]|mat)$|{IDX.pattern}|{TABLE.pattern}", re.IGNORECASE)
EMNIST = re.compile(
    r"(?i)\bemnist([^/\\]*([/\\][^/\\]*)?ubyte|-\w+-(train|test)\.csv|-\w+\.mat)"
)  # stored transposed
TEXT_FAULTS = (EOFError, OSError, ValueError, csv.Error, zlib.error)
FAULTS = (
    *TEXT_FAULTS,
    LookupError,
    RuntimeError,
    TypeError,
    zipfile.BadZipFile,
    scipy.io.matlab.MatReadError,
)
CLEARLY = 0.8  # a reading wins if its images are at most this rough beside another's

Part = tuple[np.ndarray, labels.Listing]  # (images, channels, height, width) values


@contextmanager
def reading(path: Path | str, what: str = "plain arrays", faults: Any = FAULTS) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise ValueError(
            f"{path} is not UTF-8 text: save it as UTF-8, which Excel calls CSV UTF-8"
        ) from None
    except faults as error:
        raise ValueError(
            f"{path} is damaged, or cannot be read as {what}: {str(error).strip()}"
        ) from None


def load(path: Path, as_text: bool = False) -> Any:
    """A table, an array or a mapping of arrays. An .npy file is mapped into memory, and nothing is unpickled."""
    if not DATA.search(path.name):
        raise ValueError(
            f"data must be a folder, or a .zip, .csv, .tsv, .txt, .npy, .npz, .mat or IDX file: {path}"
        )
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    if TABLE.search(path.name):
        with (
            reading(path, "a table", TEXT_FAULTS),
            opener(path, "rt", encoding="utf-8-sig") as file,
        ):
            return tables.read_table(file, as_text)
    with reading(path):
        if path.suffix.lower() == ".mat":
            return {
                key: it
                for key, it in scipy.io.loadmat(path, simplify_cells=True).items()
                if key[:2] != "__"
            }
        if not IDX.search(path.name):
            return np.load(path, mmap_mode="r", allow_pickle=False)
        with opener(path, "rb") as file:
            _, _, kind, axes = file.read(4)
            shape = np.frombuffer(file.read(4 * axes), ">u4").tolist()
            return np.frombuffer(file.read(), IDX_TYPES[kind]).reshape(shape)


def load_labels(path: Path) -> Any:
    if path.suffix.lower() == ".json":
        with reading(path, "JSON"):
            return json.loads(path.read_bytes())
    if not DATA.search(path.name):
        raise ValueError(f"the labels in {path} cannot be read: save them as CSV, or give label=")
    if isinstance(found := load(path, as_text=True), pd.DataFrame):
        return (
            found.replace(r"^[`\s]*$", np.nan, regex=True)
            .dropna(how="all")
            .dropna(how="all", axis=1)
        )
    if not isinstance(found, Mapping):
        return found
    if len(keys := [key for key in found if len(found) == 1 or name_hints.is_labels(key)]) != 1:
        raise ValueError(f"{path} holds {list(found)}: give the array of labels itself as label=")
    with reading(path):
        return found[keys[0]]


def readings(values: np.ndarray, count: int | None) -> Iterator[np.ndarray]:
    """Each way to see an array as (images, channels, height, width), the usual ones first."""
    if values.ndim == 4:
        first = values.shape[1] in (1, 3, 4) and values.shape[3] not in (1, 3)
        views = values, values.transpose(0, 3, 1, 2), values.transpose(3, 2, 0, 1)
        yield from [view for view in views[not first :] if view.shape[1] in (1, 3, 4)][:1]
    elif values.ndim == 3:
        yield values[:, None]
        if min(values.shape[:2]) >= 8 and (
            values.shape[1] != values.shape[2] or len(values) == values.shape[1]
        ):
            yield values.transpose(2, 0, 1)[:, None]
    elif values.ndim == 2:
        in_columns = len(values) >= 64 and (
            values.shape[1] == count or tables.is_square(values.shape[1])
        )
        for rows in (values, values.T)[: 1 + in_columns]:
            if (side := math.isqrt(rows.shape[1])) ** 2 == rows.shape[1]:
                yield rows.reshape(-1, 1, side, side)
            elif tables.is_square(rows.shape[1]) and (side := math.isqrt(rows.shape[1] // 3)):
                yield from (
                    rows.reshape(-1, 3, side, side),
                    rows.reshape(-1, side, side, 3).transpose(0, 3, 1, 2),
                )


def roughness(images: np.ndarray) -> float:
    """How much neighbouring pixels differ, along the rougher side. A wrong reading makes strangers neighbours."""
    sample = images[:: 1 + len(images) // 32, :, :512, :512].astype(np.float32)
    return max(np.abs(np.diff(sample, axis=axis)).sum() / sample.size for axis in (2, 3))


def laid_out(values: np.ndarray, name: str, count: int | None = None) -> np.ndarray:
    """The one reading of `values` as images, `count` of them if that is known. Of two, the clearly smoother wins."""
    if values.dtype.kind not in "buif":
        raise ValueError(f"{name} holds {values.dtype}, not numbers")
    one = values.shape[2:] in ((1,), (3,), (4,)) or (
        values.ndim == 2 and len(values) == values.shape[1] > 16
    )
    if one and count is None and min(values.shape[:2]) > 4:
        raise ValueError(
            f"{name} has shape {values.shape}, as one picture has, and a set needs at least 2 images"
        )
    if not (found := list(readings(values, count)) if values.size else []):
        raise ValueError(
            f"{name} has shape {values.shape}, not images of a height, a width and 1, 3 or 4 channels"
        )
    usual, *others = [view for view in found if len(view) == count] or found
    if not others:
        return usual
    best, second = sorted([usual, *others], key=roughness)[:2]
    square = [view for view in (usual, *others) if view.shape[2] == view.shape[3]]
    if roughness(best) < CLEARLY * roughness(second):
        if best.shape == usual.shape or [best.shape] == [view.shape for view in square]:
            return best
    elif usual.shape[1] == 1 and (
        not square or square[0] is usual
    ):  # colour in flat rows has no usual order
        return usual
    raise ValueError(
        f"{name} has shape {values.shape}, which could be images of {best.shape} or, in another order, of "
        f"{second.shape}: bring it to four axes, (images, channels, height, width)"
    )


def part_of(images: Any, name: str, label: Any = None, sheets: Mapping[str, Any] = {}) -> Part:
    """One table or array of images, with the labels of its own columns or else of `sheets`."""
    count = max((size for sheet in sheets.values() for size in np.shape(sheet)), default=None)
    if not isinstance(images, pd.DataFrame):
        images = pixel_range.as_array(images)
        if (
            images.ndim == 2
            and images.shape[1] > 256
            and count is None
            and not tables.is_square(images.shape[1])
        ):
            images = pd.DataFrame(images)  # it may have labels among its columns
    if isinstance(images, pd.DataFrame):
        values, listing = tables.images_of(images, label, name)
        values = laid_out(values, name, len(values) if listing.origin else None)
    elif label is None or label is False:
        values = laid_out(images, name, count)
        listing = labels.Listing.of(range(len(values)))
    else:
        raise ValueError(f"label={label!r} is not a file, and {name} has no such column or key")
    if not listing.origin:
        labels.attach(listing, sheets)
    return values.swapaxes(2, 3) if EMNIST.search(name) else values, listing


def image_names(names: list[str], where: str) -> list[str]:
    """Which arrays hold images: the main one, then those that it has for testing and validation."""
    names = [name for name in names if not name_hints.is_labels(name)]
    names = [name for name in names if name_hints.role(name)[0]] or names
    held = [name for name in names if name_hints.split_of(name) == "held out"]

    def rank(name: str) -> tuple[int, int, int]:
        word, rest = name_hints.role(name)
        split = ("training", "", "held out").index(name_hints.split_of(name)) if held else 0
        return split, len(rest) * bool(word), (*name_hints.IMAGES, "").index(word)

    main = [name for name in names if rank(name) == min(map(rank, names))]
    if len(main) != 1 and not (main and main[0] in held):
        raise ValueError(
            f"{where} holds {names[:9]}: give one of them, or its images must be called images or x"
        )
    return main[:1] + [
        name for name in held if name != main[0] and rank(name) == min(map(rank, held))
    ]


def label_names(name: str, names: list[str], loosely: bool) -> list[str]:
    """The labels that are called as the images are. If there are none, those whose names `loosely` fit."""
    rest, splits = (
        set(name_hints.role(name)[1]),
        {name_hints.split_of(name), name_hints.split_of(name).replace("training", "")},
    )
    others = {
        it: set(name_hints.role(it)[1]) for it in names if name_hints.is_labels(it) and it != name
    }
    near = [
        it
        for it, own in others.items()
        if (own <= rest or rest <= own) and name_hints.split_of(it) in splits
    ]
    if len(found := [it for it in others if others[it] == rest] or near * loosely) > 1:
        raise ValueError(f"the labels of {name} could be any of {found}: give one as label=")
    return found


def parts_of(
    found: Any, where: str, label: Any, splits: bool, sheets: Mapping[str, Any] = {}
) -> list[Part]:
    """The images of a table, an array, or a mapping from names to either. With `splits`, the held-out ones too."""
    if not isinstance(found, Mapping):
        return [part_of(found, where, label, sheets)]
    names, parts, used = list(found), [], set()
    keys = [
        name
        for name in names
        if isinstance(label, str) and name_hints.plain(name) == name_hints.plain(label)
    ]
    wanted = image_names([name for name in names if name not in keys], where)
    for name in wanted if splits and (label is None or label is False) else wanted[:1]:
        partners = label_names(name, names, loosely=True) if label is None else keys
        with reading(where):
            images, *given = (found[key] for key in (name, *partners))
        own = {repr(partners[0]): load_labels(it) if isinstance(it, Path) else it for it in given}
        place, images = (str(images), load(images)) if isinstance(images, Path) else (where, images)
        for values, listing in parts_of(
            images, place, None if keys else label, splits, own or sheets
        ):
            if name != wanted[0]:
                listing.rows["name"], listing.rows["split"] = (
                    f"{name} " + listing.rows.name,
                    "held out",
                )
            parts.append((values, listing))
        used |= {name, *partners}
    parts[0][1].left_out += [str(name) for name in names if name not in used]
    return parts


def files_in(files: list[Path], folder: Path) -> dict[str, Path]:
    """The tables and arrays among `files`, by name. A file and its gzipped copy are one."""
    found = (file for file in sorted(files, reverse=True) if DATA.search(file.name))
    return {file.relative_to(folder).as_posix().removesuffix(".gz"): file for file in found}
