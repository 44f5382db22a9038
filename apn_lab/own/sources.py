"""Folders, arrays, CSV files and torchvision datasets, all read the same way: one picture at a time."""

import csv
import gzip
import math
import os
import socket
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median_low
from typing import Any

import numpy as np
from PIL import Image
from torch import Tensor

from apn_lab.own import pictures
from apn_lab.system import paths

IMAGE_KEYS = ("images", "x", "x_train", "data", "arr_0")
LABEL_KEYS = ("labels", "y", "y_train", "targets", "arr_1")
LABEL_COLUMNS = ("label", "class", "target", "y")
TORCHVISION = "torchvision:"
SURVEYED = 64  # items of a dataset that decide its size and colour

Shape = tuple[int, int, int]  # channels, height, width
Item = tuple[str, str, Image.Image]  # a name, a label or "", and a picture in mode L or RGB


@dataclass(frozen=True)
class Source:
    name: str
    shape: Shape  # of a typical picture
    items: Callable[[int], Iterator[Item]]  # takes the side, in pixels, beyond which detail is not needed


def open_source(data: Any) -> Source:
    """`data` as a `Source`. What cannot be one raises `ValueError`."""
    if isinstance(data, np.ndarray | Tensor):
        return from_array("array", data)
    if isinstance(data, str) and data.startswith(TORCHVISION):
        return from_dataset(named_dataset(data.removeprefix(TORCHVISION)))
    if isinstance(data, str | os.PathLike) and os.fspath(data):
        path = Path(data).expanduser()
        if not path.is_file():
            return from_folder(path)
        if path.name.lower().endswith((".csv", ".csv.gz")):
            return from_csv(path)
        if path.suffix.lower() in (".npy", ".npz"):
            return from_numpy(path)
    elif hasattr(data, "__getitem__") and hasattr(data, "__len__") and not isinstance(data, str | bytes | dict):
        return from_dataset(data)
    raise ValueError(f"data must be a folder, a .npy, .npz or .csv file, an array or a dataset, not {data!r:.200}")


def typical(shapes: Sequence[Shape]) -> Shape:
    """Colour if any picture has it, and the median height and width."""
    channels, heights, widths = zip(*shapes, strict=True)
    return max(channels), median_low(heights), median_low(widths)


def shape_of(picture: Image.Image) -> Shape:
    return len(picture.getbands()), picture.height, picture.width


def label_text(label: Any) -> str:
    """A class as text. Anything but one number or word, such as a mask or a box, counts as no label."""
    label = label.item() if isinstance(label, np.ndarray | np.generic | Tensor) and label.ndim == 0 else label
    if isinstance(label, float):
        return "" if math.isnan(label) else f"{label:.15g}"
    return label.decode(errors="replace") if isinstance(label, bytes) else str(label) * isinstance(label, int | str)


def as_picture(values: np.ndarray, scale: int, name: str) -> Image.Image:
    """A picture from (height, width) values, or with 1, 3 or 4 channels first or last."""
    if values.ndim == 3 and values.shape[0] in (1, 3, 4) and values.shape[2] not in (1, 3):
        values = np.moveaxis(values, 0, 2)
    if values.ndim not in (2, 3) or np.atleast_3d(values).shape[2] not in (1, 3, 4):
        raise ValueError(
            f"an image of {name} has shape {values.shape}: it needs a height, a width and 1, 3 or 4 channels"
        )
    pixels = np.atleast_3d(pictures.as_bytes(values, scale))
    return pictures.plain(Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels))


def from_folder(folder: Path) -> Source:
    """A picture's label is the name of the subfolder that it lies in, at any depth."""
    files = pictures.find(folder)

    def items(enough: int) -> Iterator[Item]:
        for file in files:
            name = file.relative_to(folder)
            yield name.as_posix(), name.parts[0] * (len(name.parts) > 1), pictures.read(file, str(file), enough)

    return Source(folder.resolve().name, typical([pictures.shape_of(file) for file in files]), items)


def from_array(name: str, images: np.ndarray | Tensor, labels: np.ndarray | None = None) -> Source:
    values = images.detach().cpu().numpy() if isinstance(images, Tensor) else images
    if values.ndim == 2 and (side := math.isqrt(values.shape[1])) ** 2 == values.shape[1]:
        values = values.reshape(len(values), side, side)
    if values.ndim not in (3, 4) or not values.size:
        raise ValueError(f"{name} has shape {values.shape}, not (images, height, width) with or without channels")
    if labels is not None and (labels.size != len(values) or labels.shape[0] != len(values)):
        raise ValueError(f"{name} has {len(values)} images, but labels of shape {labels.shape}")
    scale = pictures.full_scale(values, name)
    if scale == 255 and values.max() == 1:  # a mask of whole numbers
        scale = 1

    def items(enough: int) -> Iterator[Item]:
        for index, image in enumerate(values):
            yield str(index), "" if labels is None else label_text(labels.flat[index]), as_picture(image, scale, name)

    return Source(Path(name).stem, shape_of(as_picture(values[0], scale, name)), items)


def from_numpy(path: Path) -> Source:
    """An .npy file is mapped, not loaded. Nothing is unpickled."""
    try:
        content = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(content, np.ndarray):
            found = {"images": content}
        else:
            with content:
                found = {key.lower(): content[key] for key in content.files}
    except (EOFError, OSError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"{path} is damaged, or is not a NumPy file of plain arrays ({error})") from None
    keys = list(found) if len(found) == 1 else [key for key in IMAGE_KEYS if key in found]
    if not keys:
        raise ValueError(f"{path} holds {list(found)}, but its images must be called one of {IMAGE_KEYS}")
    labels = next((found[key] for key in LABEL_KEYS if key in found and key != keys[0]), None)
    return from_array(str(path), found[keys[0]], labels)


def csv_lines(path: Path) -> Iterator[tuple[int, list[str]]]:
    """The number and the cells of each line that is not empty."""
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
            yield from ((number, cells) for number, cells in enumerate(csv.reader(file), start=1) if cells)
    except (EOFError, OSError, UnicodeError, csv.Error, zlib.error) as error:
        raise ValueError(f"{path} cannot be read as CSV text ({error})") from None


def is_word(cell: str) -> bool:
    try:
        float(cell or 0)
    except ValueError:
        return True
    return False


def from_csv(path: Path) -> Source:
    """One square grey image a line. A header is optional, and so is a label, which comes first unless it is named."""
    _, first = next(csv_lines(path), (0, []))
    side = math.isqrt(len(first))
    if side < 2 or len(first) - side**2 > 1:
        raise ValueError(f"{path} has {len(first)} columns, not a square number of pixels with or without one label")
    named = [place for place, cell in enumerate(first) if cell.strip().lower() in LABEL_COLUMNS]
    numbered = first == [str(place) for place in range(len(first))]  # as pandas writes columns with no names
    header = bool(named) or numbered or is_word(first[-2])
    column = (named or [0])[0] if len(first) > side**2 else None

    def rows() -> Iterator[tuple[str, str, np.ndarray]]:
        lines = csv_lines(path)
        if header:
            next(lines)
        for number, cells in lines:
            if len(cells) != len(first):
                raise ValueError(f"line {number} of {path} has {len(cells)} columns, but the first has {len(first)}")
            label = "" if column is None else cells.pop(column).strip()
            try:
                yield f"line {number}", label, np.array(cells, dtype=np.float32).reshape(side, side)
            except ValueError as error:
                raise ValueError(f"line {number} of {path} has a pixel that is not a number ({error})") from None

    scale = max((pictures.full_scale(image, f"{line} of {path}") for line, _, image in rows()), default=255)

    def items(enough: int) -> Iterator[Item]:
        return ((line, label, as_picture(image, scale, line)) for line, label, image in rows())

    return Source(path.name.partition(".")[0], (1, side, side), items)


def from_dataset(dataset: Any) -> Source:
    """Each item is an image, or an image and a label. An image is a Pillow picture, a tensor or an array."""
    kind, files = type(dataset).__name__, getattr(dataset, "samples", None)
    classes = getattr(dataset, "classes", None) if getattr(dataset, "target_transform", None) is None else None
    if not len(dataset):
        raise ValueError(f"the {kind} is empty")

    def item(index: int) -> Item:
        found, where = dataset[index], f"item {index} of the {kind}"
        image, label = (*found, None)[:2] if isinstance(found, tuple | list) else (found, None)
        if isinstance(image, Tensor | np.ndarray):
            values = image.detach().cpu().numpy() if isinstance(image, Tensor) else image
            image = as_picture(values, pictures.full_scale(values, where), where)
        if not isinstance(image, Image.Image):
            raise ValueError(f"{where} is a {type(image).__name__}, not an image")
        if classes is not None and isinstance(label, int) and 0 <= label < len(classes):
            label = classes[label]
        name = str(files[index][0]) if isinstance(files, list) and isinstance(files[index][0], str) else str(index)
        return name, label_text(label), pictures.plain(image)

    surveyed = range(0, len(dataset), -(-len(dataset) // SURVEYED))
    shape = typical([shape_of(item(index)[2]) for index in surveyed])
    return Source(kind, shape, lambda enough: map(item, range(len(dataset))))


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
