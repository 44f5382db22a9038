"""Folders, archives, tables, arrays and torchvision datasets, all read the same way: `apn.read_images`."""

import os
import re
import socket
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from PIL import Image
from torch import Tensor

from apn_core.values import function
from apn_lab.own import arrays, folders, labels, levels, pictures
from apn_lab.own.image_sets import Images, Listing, Source, source_of, surveyed
from apn_lab.system import paths
from apn_lab.system.console import say_now
from apn_lab.system.files import as_path

TORCHVISION = "torchvision:"
MOST_UNPACKED = 4 * 10**9  # bytes in a .zip file


def read_images(data: Any, label: Any = None, scale: Any = None, *, say: Callable[[str], None] = say_now) -> Images:
    """A folder, a table, a file of arrays, an array or a dataset, in memory. It says in one line what it read.

    `label` is a column (its name or number, "first" or "last"), a key, a level of folders, a file of labels, the
    labels themselves, or False for none. `scale` is the value of white, or (black, white). See docs/data_sets.md.
    """
    function("say", say)
    with open_source(data, label, scale, splits=False) as source:
        (channels, *sides), rows, filled = source.shape, source.listing.rows, 0
        height, width = (max(1, round(side * min(1, source.largest / max(sides)))) for side in sides)
        source = replace(source, shape=(channels, height, width))
        pixels = np.empty((len(rows), *source.shape), np.uint8)
        for batch in source.read(source.shape):
            pixels[filled : (filled := filled + len(batch))] = batch
    kind = int if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) for text in set(rows.label)) else str
    classes = np.array(list(rows.label)).astype(kind) if rows.label.any() else None
    say(summary := source.summary())
    return Images(torch.from_numpy(pixels), classes, list(rows.name), np.array(rows.split == "held out"), summary)


@contextmanager
def open_source(data: Any, label: Any, scale: Any, splits: bool) -> Iterator[Source]:
    """`data` as a `Source`. With `splits`, arrays and tables that are named for testing join the main one."""
    levels.given(scale)
    given = {}
    if isinstance(label, os.PathLike) or (isinstance(label, str) and as_path("label", label).is_file()):
        given = {Path(label).name: arrays.load_labels(as_path("label", label))}
    elif label is True or not isinstance(label, int | str | None):
        given = {labels.GIVEN: label}
    with ExitStack() as stack:
        source = from_anything(data, False if given else label, scale, splits and not given, stack)
        if label is False or given:
            source.listing.rows["label"] = ""
        labels.attach(source.listing, given)
        yield source


def from_anything(data: Any, label: Any, scale: Any, splits: bool, stack: ExitStack) -> Source:
    if isinstance(data, pd.DataFrame | Mapping | np.ndarray | Tensor):
        name = f"the {type(data).__name__}".replace("ndarray", "array")
        return arrays.joined(name, arrays.parts_of(data, name, label, splits), scale)
    if isinstance(data, str) and data.startswith(TORCHVISION):
        data = named_dataset(data.removeprefix(TORCHVISION))
    if isinstance(data, str | os.PathLike) and os.fspath(data):
        return from_path(as_path("data", data), label, scale, splits, stack)
    if label is not None and label is not False:
        raise ValueError(f"label={label!r} is not a file, and a dataset has no columns or keys")
    if isinstance(data, Images):
        classes, split = (
            "" if data.labels is None else labels.texts(data.labels),
            np.where(data.held_out, "held out", ""),
        )
        listing = replace(Listing.of(data.names, label=classes, split=split, key=data.names), origin="their labels")
        return arrays.joined("the images", [(data.pixels.numpy(), listing)], scale or 255)
    if hasattr(data, "__getitem__") and hasattr(data, "__len__") and not isinstance(data, str | bytes | type):
        return from_dataset(data, scale)
    raise ValueError(f"data must be a folder, a table, a file of arrays, an array or a dataset, not {data!r:.200}")


def from_path(path: Path, label: Any, scale: Any, splits: bool, stack: ExitStack) -> Source:
    if path.is_file() and path.suffix.lower() == ".zip":
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()), path.stem.strip(".") or "zip")
        with arrays.reading(path), zipfile.ZipFile(path) as archive:
            if (size := sum(member.file_size for member in archive.infolist())) <= MOST_UNPACKED:
                archive.extractall(folder)
        if size > MOST_UNPACKED:
            raise ValueError(f"{path} holds more than {MOST_UNPACKED / 1e9:g} GB: unpack it, and give the folder")
        path = folder
    if path.is_file() and path.suffix.lower() not in pictures.SUFFIXES:
        found, beside = arrays.load(path), arrays.files_in(list(path.parent.iterdir()), path.parent)
        partners = arrays.label_names(path.name.removesuffix(".gz"), list(beside), False) if label is None else []
        parts = arrays.parts_of(
            found, str(path), label, splits, {it: arrays.load_labels(beside[it]) for it in partners}
        )
        return arrays.joined(path.name.partition(".")[0], parts, scale)
    files, others = pictures.listing(path)
    if not files and (found := arrays.files_in(others, path)):
        return arrays.joined(path.resolve().name, arrays.parts_of(found, str(path), label, splits), scale)
    folder = path if path.is_dir() else path.parent
    return folders.from_pictures(folder, pictures.some(path, files, others), others, label, scale)


def from_dataset(dataset: Any, scale: Any) -> Source:
    """Each item is an image, or an image and a label. An image is a Pillow picture, a tensor or an array."""
    kind, files = type(dataset).__name__, getattr(dataset, "samples", None)
    classes = getattr(dataset, "classes", ()) if getattr(dataset, "target_transform", None) is None else ()
    if not len(dataset):
        raise ValueError(f"the {kind} is empty")

    def entry(index: int) -> tuple[Any, Any]:
        image, label = (*found, None, None)[:2] if isinstance(found := dataset[index], tuple | list) else (found, None)
        if not isinstance(image, Tensor | np.ndarray | Image.Image) or not (values := levels.as_array(image)).size:
            raise ValueError(f"item {index} of the {kind} is a {type(image).__name__}, not an image")
        if not isinstance(image, Image.Image):
            image = arrays.laid_out(values[None], f"item {index} of the {kind}", 1)
        elif kind == "EMNIST" and dataset.transform is None:
            image = image.transpose(Image.Transpose.TRANSPOSE)
        return image, classes[label] if isinstance(label, int) and 0 <= label < len(classes or ()) else label

    survey, targets = [], []
    for image, label in map(entry, range(len(dataset))):
        survey.append(surveyed(image, f"the {kind}"))
        targets.append(labels.text(label))
    named = isinstance(files, list) and len(files) == len(dataset) and isinstance(files[0][0], str)
    keys = [file[0] for file in files] if named and files else ""
    listing = Listing.of(keys or range(len(dataset)), label=targets, key=keys)
    listing.origin = "its targets"
    return source_of(kind, listing, survey, lambda _: (entry(index)[0] for index in range(len(dataset))), scale)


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
