"""Folders, archives, tables, arrays and torchvision datasets, all read the same way: `apn.read_images`."""

import itertools
import math
import os
import re
import socket
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median_low
from typing import Any

import numpy as np
import pandas as pd
import torch
from PIL import Image

from apn_core.checks import function
from apn_lab.inputs.images import arrays, folders, labels, pictures, pixel_range
from apn_lab.inputs.images.labels import Listing
from apn_lab.system import paths
from apn_lab.system.console import Say, say_now
from apn_lab.system.files import as_path

TORCHVISION = "torchvision:"
MOST_UNPACKED = 4 * 10**9  # bytes in a .zip file


@dataclass(frozen=True, eq=False)
class Images:
    """What `read_images` gives. `apn.fit` takes it, and `apn.train` its pixels."""

    pixels: torch.Tensor = field(repr=False)  # uint8 (images, channels, height, width)
    labels: np.ndarray | None = field(
        repr=False
    )  # integers if all are, else text, with "" for a missing one
    names: Sequence[str] = field(repr=False)
    held_out: np.ndarray = field(
        repr=False
    )  # True where the data marks an image for testing or validation
    summary: str

    def __len__(self) -> int:
        return len(self.pixels)


@dataclass
class Source:
    """Images that have been surveyed, and are decoded on demand."""

    name: str
    listing: Listing
    survey: list[pictures.Survey]
    content: Callable[
        [int], Iterable[Any]
    ]  # pictures or batches of values, with at least so many pixels a side
    scale: Any
    largest: float = 512  # pixels a side that are worth holding in memory

    def __post_init__(self) -> None:
        channels, heights, widths = zip(*(shape for shape, _ in self.survey), strict=True)
        self.shape = (
            min(3, max(channels)),
            median_low(heights),
            median_low(widths),
        )  # of a typical image
        found = [extremes for _, extremes in self.survey if extremes]
        self.span = pixel_range.span_of(found, self.name, self.scale, strict=True)

    def read(self, shape: pictures.Shape) -> Iterator[np.ndarray]:
        """uint8 (images, *shape) batches."""
        for part in self.content(4 * max(shape)):
            if isinstance(part, Image.Image):
                picture = pictures.plain(part, self.span)
                if self.scale is not None and not pictures.is_deep(part):
                    picture = pictures.as_picture(np.asarray(picture), self.span, self.name)
                yield pictures.fitted(picture, shape[0], shape[1:])[None]
            elif part.shape[1:] == shape:
                yield pixel_range.as_bytes(part, self.span)
            else:
                opaque = (
                    pictures.as_picture(image.transpose(1, 2, 0), self.span, self.name)
                    for image in part
                )
                yield np.stack(
                    [pictures.fitted(picture, shape[0], shape[1:]) for picture in opaque]
                )

    def summary(self) -> str:
        (channels, height, width), rows = self.shape, self.listing.rows
        classes, missing, held = (
            len(set(rows.label) - {""}),
            sum(rows.label == ""),
            sum(rows.split == "held out"),
        )
        words = [
            f"Read {len(rows):,} {'grey' if channels == 1 else 'colour'} images of {height}x{width}"
        ]
        words[0] += (
            f" from {self.name}; values from {self.span[0]:g} (black) to {self.span[1]:g} (white)"
        )
        words += [f"{classes} classes from {self.listing.origin}" if classes else "no labels"]
        words += [f"{missing:,} images have no label"] * bool(classes and missing)
        words += [f"{held:,} are marked for testing or validation"] * (0 < held < len(rows))
        return "; ".join(
            words + ["left out: " + ", ".join(self.listing.left_out)] * bool(self.listing.left_out)
        )


def read_images(data: Any, label: Any = None, scale: Any = None, *, say: Say = say_now) -> Images:
    """A folder, a table, a file of arrays, an array or a dataset, in memory. It says in one line what it read.

    `label` is a column (its name or number, "first" or "last"), a key, a level of folders, a file of labels, the
    labels themselves, or False for none. `scale` is the value of white, or (black, white). See docs/data_sets.md.
    """
    function("say", say)
    with opened(data, label, scale, splits=False) as source:
        source.shape, rows = pictures.within(source.shape, source.largest), source.listing.rows
        images = itertools.chain.from_iterable(source.read(source.shape))
        pixels = np.fromiter(images, (np.uint8, source.shape), len(rows))
    kind = (
        int if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) for text in set(rows.label)) else str
    )
    classes = np.array(list(rows.label)).astype(kind) if rows.label.any() else None
    say(summary := source.summary())
    return Images(
        torch.from_numpy(pixels),
        classes,
        list(rows.name),
        np.array(rows.split == "held out"),
        summary,
    )


@contextmanager
def opened(data: Any, label: Any, scale: Any, splits: bool) -> Iterator[Source]:
    """`data` as a `Source`. With `splits`, arrays and tables that are named for testing join the main one."""
    pixel_range.given(scale)
    given = {}
    if isinstance(label, os.PathLike) or (
        isinstance(label, str) and as_path("label", label).is_file()
    ):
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
    if isinstance(data, pd.DataFrame | Mapping | np.ndarray | torch.Tensor):
        name = f"the {type(data).__name__}".replace("ndarray", "array")
        return from_arrays(name, arrays.parts_of(data, name, label, splits), scale)
    if isinstance(data, str) and data.startswith(TORCHVISION):
        data = named_dataset(data.removeprefix(TORCHVISION))
    if isinstance(data, str | os.PathLike) and os.fspath(data):
        return from_path(unpacked(as_path("data", data), stack), label, scale, splits)
    if label is not None and label is not False:
        raise ValueError(f"label={label!r} is not a file, and a dataset has no columns or keys")
    if isinstance(data, Images):
        listing = Listing.of(
            data.names,
            "their labels",
            key=data.names,
            split=np.where(data.held_out, "held out", ""),
        )
        listing.rows["label"] = "" if data.labels is None else labels.texts(data.labels)
        return from_arrays("the images", [(data.pixels.numpy(), listing)], scale or 255)
    if (
        hasattr(data, "__getitem__")
        and hasattr(data, "__len__")
        and not isinstance(data, str | bytes | type)
    ):
        return from_dataset(data, scale)
    raise ValueError(
        f"data must be a folder, a table, a file of arrays, an array or a dataset, not {data!r:.200}"
    )


def unpacked(path: Path, stack: ExitStack) -> Path:
    """A .zip file as a temporary folder, and any other path as it is."""
    if not path.is_file() or path.suffix.lower() != ".zip":
        return path
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()), path.stem.strip(".") or "zip")
    with arrays.reading(path, "an archive"), zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) <= MOST_UNPACKED:
            archive.extractall(folder)
            return folder
    raise ValueError(
        f"{path} holds more than {MOST_UNPACKED / 1e9:g} GB: unpack it, and give the folder"
    )


def from_path(path: Path, label: Any, scale: Any, splits: bool) -> Source:
    if path.is_file() and path.suffix.lower() not in pictures.SUFFIXES:
        found, beside = arrays.load(path), arrays.files_in(list(path.parent.iterdir()), path.parent)
        partners = (
            arrays.label_names(path.name.removesuffix(".gz"), list(beside), False)
            if label is None
            else []
        )
        sheets = {name: arrays.load_labels(beside[name]) for name in partners}
        return from_arrays(
            path.name.partition(".")[0],
            arrays.parts_of(found, str(path), label, splits, sheets),
            scale,
        )
    files, others = pictures.listing(path)
    if not files and (found := arrays.files_in(others, path)):
        return from_arrays(
            path.resolve().name, arrays.parts_of(found, str(path), label, splits), scale
        )
    return from_pictures(
        path if path.is_dir() else path.parent, files or pictures.find(path), others, label, scale
    )


def from_arrays(name: str, parts: list[arrays.Part], scale: Any) -> Source:
    rows = pd.concat([listing.rows for _, listing in parts], ignore_index=True)
    listing = Listing(
        rows, parts[0][1].origin, [note for _, listing in parts for note in listing.left_out]
    )
    survey = [pictures.surveyed(values, name) for values, _ in parts]
    batches = [batch for values, _ in parts for batch in pixel_range.pieces(values)]
    return Source(name, listing, survey, lambda enough: batches, scale, largest=math.inf)


def from_pictures(
    folder: Path, files: list[Path], others: list[Path], label: Any, scale: Any
) -> Source:
    pages = [(file, survey) for file in files for survey in folders.pages(file, pictures.surveyed)]
    listing = folders.listing_of(
        folder, [file.relative_to(folder).as_posix() for file, _ in pages], others, label
    )
    gifs = [file for file in files if file.suffix.lower() == ".gif"]
    if moving := sum(
        any(folders.pages(file, lambda it: getattr(it, "is_animated", False))) for file in gifs
    ):
        listing.left_out.append(f"all but the first frame of {moving} GIF file(s)")
    number = listing.rows.groupby("key").cumcount() + 1
    listing.rows.loc[listing.rows.key.duplicated(keep=False), "name"] += " page " + number.astype(
        str
    )

    def content(enough: int) -> Iterator[Image.Image]:
        return (
            page
            for file in files
            for page in folders.pages(file, lambda it: pictures.decoded(it, enough))
        )

    return Source(folder.resolve().name, listing, [survey for _, survey in pages], content, scale)


def from_dataset(dataset: Any, scale: Any) -> Source:
    """Each item is an image, or an image and a label. An image is a Pillow picture, a tensor or an array."""
    kind, files = type(dataset).__name__, getattr(dataset, "samples", None)
    classes = (
        getattr(dataset, "classes", ())
        if getattr(dataset, "target_transform", None) is None
        else ()
    )
    if not len(dataset):
        raise ValueError(f"the {kind} is empty")

    def entry(index: int) -> tuple[Any, Any]:
        image, label = (
            (*found, None, None)[:2]
            if isinstance(found := dataset[index], tuple | list)
            else (found, None)
        )
        if (
            not isinstance(image, torch.Tensor | np.ndarray | Image.Image)
            or not pixel_range.as_array(image).size
        ):
            raise ValueError(
                f"item {index} of the {kind} is a {type(image).__name__}, not an image"
            )
        if not isinstance(image, Image.Image):
            image = arrays.laid_out(
                pixel_range.as_array(image)[None], f"item {index} of the {kind}", 1
            )
        elif kind == "EMNIST" and dataset.transform is None:
            image = image.transpose(Image.Transpose.TRANSPOSE)
        return image, classes[label] if isinstance(label, int) and 0 <= label < len(
            classes or ()
        ) else label

    survey, targets = [], []
    for image, label in map(entry, range(len(dataset))):
        survey.append(pictures.surveyed(image, f"the {kind}", by_exif=False))
        targets.append(labels.text(label))
    named = isinstance(files, list) and len(files) == len(dataset) and isinstance(files[0][0], str)
    keys = [file[0] for file in files] if named and files else ""
    listing = Listing.of(keys or range(len(dataset)), "its targets", label=targets, key=keys)
    return Source(
        kind, listing, survey, lambda _: (entry(index)[0] for index in range(len(dataset))), scale
    )


def named_dataset(name: str) -> Any:
    """The training set of a class of `torchvision.datasets`, downloaded into the cache unless it is there."""
    from torchvision import datasets

    if name not in datasets.__all__:
        raise ValueError(
            f"torchvision has no dataset called {name!r}; try FashionMNIST, KMNIST or CIFAR10"
        )
    folder, waited = paths.cache() / "torchvision", socket.getdefaulttimeout()
    socket.setdefaulttimeout(30)  # torchvision sets none
    try:
        return getattr(datasets, name)(str(folder), download=True)
    except TypeError as error:
        raise ValueError(
            f"{name} needs more arguments ({error}): make it in Python, and pass it to apn.fit"
        ) from None
    except (OSError, RuntimeError) as error:
        raise ValueError(f"{name} could not be downloaded into {folder}: {error}") from None
    finally:
        socket.setdefaulttimeout(waited)
