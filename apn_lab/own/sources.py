"""Folders, tables, arrays and torchvision datasets, all read the same way: `apn.read_images`."""

import math
import os
import re
import socket
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median_low
from typing import Any

import numpy as np
import pandas as pd
import torch
from PIL import Image
from torch import Tensor

from apn_core.values import as_path, function
from apn_lab.own import arrays, levels, pictures, tables
from apn_lab.own.image_sets import Images, Item, Shape, Source, label_text
from apn_lab.own.pictures import as_picture
from apn_lab.system import paths
from apn_lab.system.console import say_now

TORCHVISION = "torchvision:"
SURVEYED = 64  # items of a dataset that decide its size and colour
LARGEST = 512  # pixels a side of the picture files that `read_images` holds in memory
SPLIT = re.compile(r"(\w+[ _-])?(train(ing)?|test(ing)?|val(id(ation)?)?|dev)([ _-]?(set|data|images))?", re.IGNORECASE)


def read_images(data: Any, label: Any = None, scale: Any = None, *, say: Callable[[str], None] = say_now) -> Images:
    """A folder, a table, a file of arrays, an array or a dataset, in memory. It says in one line what it read.

    `label` is a column (its name or number, "first" or "last"), a key of an .npz file, a file of labels, the labels
    themselves, or False for none. `scale` is the value of white, or (black, white). docs/your_images.md has the rules.
    """
    function("say", say)
    source = open_source(data, label, scale)
    if source.grey is not None:
        pixels = levels.as_bytes(source.grey, source.span)[:, None]
        labels = list(source.labels or [""] * len(pixels))
    else:
        channels, *sides = source.shape
        height, width = (max(1, round(side * min(1, LARGEST / max(sides)))) for side in sides)
        source, labels = replace(source, shape=(channels, height, width)), []
        pixels = np.empty((len(source.names), *source.shape), np.uint8)
        for place, (_, text, picture) in zip(pixels, source.items(2 * LARGEST), strict=True):
            place[:] = pictures.fitted(picture, channels, (height, width))
            labels.append(text)
    kind = int if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) for text in set(labels)) else str
    say(summary := source.summary(labels))
    return Images(
        torch.from_numpy(pixels), np.array(labels).astype(kind) if any(labels) else None, source.names, summary
    )


def open_source(data: Any, label: Any = None, scale: Any = None) -> Source:
    """`data` as a `Source`, with the arguments of `read_images`. What cannot be one raises `ValueError`."""
    levels.given(scale)
    is_file = isinstance(label, os.PathLike) or (isinstance(label, str) and as_path("label", label).is_file())
    if not is_file and (label is None or isinstance(label, int | str)) and label is not True:
        source = from_anything(data, label, scale)
        return source.labelled([""] * len(source.names), "") if label is False else source
    source = from_anything(data, False, scale)
    if is_file:
        files = source.names if isinstance(data, str | os.PathLike) and as_path("data", data).is_dir() else ()
        return source.labelled(arrays.labels_in(as_path("label", label), len(source.names), files), Path(label).name)
    return source.labelled(label, "label=")


def from_anything(data: Any, column: int | str | None, scale: Any) -> Source:
    path = as_path("data", data) if isinstance(data, str | os.PathLike) and os.fspath(data) else None
    if isinstance(data, pd.DataFrame):
        return from_table("the DataFrame", data, [], column, scale)
    if path and path.is_file():
        return from_file(path, column, scale)
    if isinstance(data, Mapping):
        return from_arrays("the arrays", data, column, scale)
    if column is not None and column is not False:
        raise ValueError(f"label={column!r} is not a file, and only tables and .npz files have columns or keys")
    if isinstance(data, Images):
        source = from_array("the images", data.pixels, scale=scale or 255, names=data.names)
        return source if data.labels is None else source.labelled(data.labels, "their labels")
    if isinstance(data, np.ndarray | Tensor):
        return from_array("array", data, scale=scale)
    if isinstance(data, str) and data.startswith(TORCHVISION):
        return from_dataset(named_dataset(data.removeprefix(TORCHVISION)), scale)
    if path:
        return from_folder(path, scale, column is None)
    if hasattr(data, "__getitem__") and hasattr(data, "__len__") and not isinstance(data, str | bytes | type):
        return from_dataset(data, scale)
    raise ValueError(
        f"data must be a folder, a table, a .npy, .npz or IDX file, an array or a dataset, not {data!r:.200}"
    )


def from_file(path: Path, column: int | str | None, scale: Any) -> Source:
    if arrays.TABLE.search(path.name):
        source = from_table(str(path), *tables.read_table(path), column, scale)
    elif path.suffix.lower() not in (".npy", ".npz") and not arrays.IDX.search(path.name):
        raise ValueError(f"data must be a folder, or a .csv, .tsv, .txt, .npy, .npz or IDX file, not {path}")
    else:
        found = arrays.load(path)
        source = from_arrays(str(path), found if isinstance(found, Mapping) else {"images": found}, column, scale)
    if column is None and source.labels is None and (beside := arrays.partner(path)):
        source = source.labelled(arrays.labels_in(beside, len(source.names)), beside.name)
    return replace(source, name=path.name.partition(".")[0])


def typical(shapes: Sequence[Shape]) -> Shape:
    """Colour if any picture has it, and the median height and width."""
    channels, heights, widths = zip(*shapes, strict=True)
    return max(channels), median_low(heights), median_low(widths)


def shape_of(picture: Image.Image) -> Shape:
    return len(picture.getbands()), picture.height, picture.width


def classes_of(names: list[Path]) -> tuple[list[str], str]:
    """Each file's first folder, below any that all share and any such as train/ and test/. Also where that is."""
    folders, above = [name.parts[:-1] for name in names], []
    while tops := sorted({parts[0] for parts in folders if parts}):
        if not all(map(SPLIT.fullmatch, tops)) and (len(tops) > 1 or min(map(len, folders)) < 2):
            break
        folders, above = [parts[1:] for parts in folders], tops
    return [(*parts, "")[0] for parts in folders], "the subfolders" + f" of {' and '.join(above)}" * bool(above)


def from_folder(folder: Path, scale: Any = None, find_labels: bool = True) -> Source:
    files, others = pictures.listing(folder)
    if not files and len(packed := [file for file in others if re.search(r"train.*idx3", file.name)]) == 1:
        source = from_file(packed[0], None if find_labels else False, scale)
        rest = [file.name for file in others if "idx3" in file.name and file != packed[0]]
        return replace(source, left_out=rest)
    names, span = (
        [file.relative_to(folder) for file in pictures.some(folder, files, others)],
        pictures.span_of(files, scale),
    )
    texts = [name.as_posix() for name in names]

    def items(enough: int) -> Iterator[Item]:
        for file, text in zip(files, texts, strict=True):
            yield text, "", pictures.read(file, str(file), enough, span, scale is not None)

    shape, (labels, origin) = typical([pictures.shape_of(file) for file in files]), classes_of(names)
    sheets = [file for file in others if "label" in file.name.lower() and file.suffix.lower() in (".csv", ".tsv")]
    if find_labels and len(set(labels)) == 1 and len(sheets) == 1:
        labels, origin = arrays.labels_in(sheets[0], len(files), texts), sheets[0].name
        others.remove(sheets[0])
    left_out = [pictures.strangers(others)] if others else []
    return Source(folder.resolve().name, shape, items, texts, span or levels.BYTES, left_out=left_out).labelled(
        labels, origin
    )


def from_array(
    name: str, images: Any, labels: np.ndarray | None = None, scale: Any = None, names: Sequence[str] = ()
) -> Source:
    values, alone = levels.as_array(images), labels is None and not names
    if values.ndim == 2 and (side := math.isqrt(values.shape[1])) ** 2 == values.shape[1]:
        if alone and len(values) == side**2 > 16:
            raise ValueError(
                f"{name} could be one image or {len(values)} flat ones: reshape it to (images, height, width)"
            )
        values = values.reshape(len(values), side, side)
    if alone and values.ndim in (2, 3) and values.shape[2:] in ((), (1,), (3,), (4,)) and min(values.shape[:2]) > 4:
        raise ValueError(
            f"{name} has shape {values.shape}, which is one picture, and a data set needs at least 2 images: "
            "give (images, height, width), with or without channels"
        )
    if values.ndim not in (3, 4) or not values.size:
        raise ValueError(f"{name} has shape {values.shape}, not (images, height, width) with or without channels")
    span, names = levels.value_range(values, name, scale), names or [str(index) for index in range(len(values))]

    def items(enough: int) -> Iterator[Item]:
        return ((text, "", as_picture(image, span, name)) for text, image in zip(names, values, strict=True))

    shape = shape_of(as_picture(values[0], span, name))
    source = Source(name, shape, items, names, span, grey=values.reshape(-1, *shape[1:]) if shape[0] == 1 else None)
    return source if labels is None else source.labelled(labels, "the array")


def from_arrays(name: str, found: Mapping[str, Any], key: int | str | None, scale: Any) -> Source:
    keys = arrays.keys_of(found, key, name)
    with arrays.reading(name):
        images, labels = (None if key is None else levels.as_array(found[key]) for key in keys)
    source = from_array(name, images, labels, scale)
    return replace(source, origin=repr(keys[1]), left_out=[str(key) for key in found if key not in keys])


def from_table(name: str, table: pd.DataFrame, left_out: list[str], column: int | str | None, scale: Any) -> Source:
    values, rows, labels, more = tables.images_of(table, column, name)
    source = from_array(name, values, scale=scale, names=[f"{rows.name or 'row'} {row}" for row in rows])
    return replace(source if labels is None else source.labelled(labels, str(labels.name)), left_out=left_out + more)


def from_dataset(dataset: Any, scale: Any = None) -> Source:
    """Each item is an image, or an image and a label. An image is a Pillow picture, a tensor or an array."""
    kind, files = type(dataset).__name__, getattr(dataset, "samples", None)
    classes = getattr(dataset, "classes", None) if getattr(dataset, "target_transform", None) is None else None
    if not len(dataset):
        raise ValueError(f"the {kind} is empty")
    named = isinstance(files, list) and len(files) == len(dataset) and isinstance(files[0][0], str)
    names = [file[0] for file in files] if named and files else [str(index) for index in range(len(dataset))]

    def entry(index: int) -> tuple[Any, Any]:
        found = dataset[index]
        image, label = (*found, None, None)[:2] if isinstance(found, tuple | list) else (found, None)
        if isinstance(image, Image.Image) and not pictures.is_deep(image) and scale is None:
            return image, label
        if not isinstance(image, Tensor | np.ndarray | Image.Image) or not (values := levels.as_array(image)).size:
            raise ValueError(f"item {index} of the {kind} is a {type(image).__name__}, not an image")
        return values, label

    surveyed, span = range(0, len(dataset), -(-len(dataset) // SURVEYED)), levels.BYTES
    if any(isinstance(entry(index)[0], np.ndarray) for index in surveyed):  # one scale needs a look at every item
        every = (levels.as_array(entry(index)[0]) for index in range(len(dataset)))
        span = levels.span_of([levels.extremes(values, f"the {kind}") for values in every], f"the {kind}", scale)

    def item(index: int) -> Item:
        image, label = entry(index)
        if classes is not None and isinstance(label, int) and 0 <= label < len(classes):
            label = classes[label]
        picture = pictures.plain(image) if isinstance(image, Image.Image) else as_picture(image, span, f"the {kind}")
        return names[index], label_text(label), picture

    shape = typical([shape_of(item(index)[2]) for index in surveyed])
    return Source(kind, shape, lambda enough: map(item, range(len(dataset))), names, span, origin="its targets")


def named_dataset(name: str) -> Any:
    """The training set of a class of `torchvision.datasets`, downloaded into the cache unless it is there."""
    from torchvision import datasets

    if name not in datasets.__all__:
        raise ValueError(f"torchvision has no dataset called {name!r}; try FashionMNIST, KMNIST or CIFAR10")
    folder, waited = paths.cache() / "torchvision", socket.getdefaulttimeout()
    socket.setdefaulttimeout(30)  # torchvision sets none
    try:
        return getattr(datasets, name)(str(folder), download=True)
    except TypeError as error:
        raise ValueError(f"{name} needs more arguments ({error}): make it in Python, and pass it to apn.fit") from None
    except (OSError, RuntimeError) as error:
        raise ValueError(f"{name} could not be downloaded into {folder}: {error}") from None
    finally:
        socket.setdefaulttimeout(waited)
