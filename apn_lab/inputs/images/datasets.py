"""Datasets in PyTorch's sense, and lists: anything with a length whose items are images."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import Image
from torch import Tensor

from apn_lab.data.mnist import network_timeout
from apn_lab.inputs.images import axes, cells, pictures, pixel_range
from apn_lab.inputs.images.decoding import Source
from apn_lab.inputs.images.listing import Listing
from apn_lab.system import paths


def is_dataset(data: Any) -> bool:
    has_items = hasattr(data, "__getitem__") and hasattr(data, "__len__")
    return has_items and not isinstance(data, str | bytes | type)


def from_dataset(dataset: Any, scale: Any) -> Source:
    """Survey a dataset. Each item is an image, or an image and a label.

    An image is a Pillow picture, a tensor or an array.
    """
    kind = type(dataset).__name__
    if not len(dataset):
        raise ValueError(f"the {kind} is empty")

    surveys = []
    labels = []
    for index in range(len(dataset)):
        image, target = read_item(dataset, index)
        surveys.append(pictures.surveyed(image, f"the {kind}", by_exif=False))
        labels.append(class_name(dataset, target))

    files = file_names(dataset)
    names = files or range(len(dataset))
    listing = Listing.from_names(names, "its targets", label=labels, key=files or "")

    def content(enough: int) -> Iterator[Image.Image | np.ndarray]:
        for index in range(len(dataset)):
            image, _ = read_item(dataset, index)
            yield image

    return Source(kind, listing, surveys, content, scale)


def read_item(dataset: Any, index: int) -> tuple[Image.Image | np.ndarray, Any]:
    """Give an item's image, as a picture or as a batch of one, and its target or None."""
    kind = type(dataset).__name__
    name = f"item {index} of the {kind}"
    item = dataset[index]
    fields = item if isinstance(item, tuple | list) else [item]
    image = fields[0] if len(fields) > 0 else None
    target = fields[1] if len(fields) > 1 else None

    is_image = isinstance(image, Tensor | np.ndarray | Image.Image)
    if not is_image or not pixel_range.as_array(image).size:
        raise ValueError(f"{name} is a {type(image).__name__}, not an image")
    if not isinstance(image, Image.Image):
        return axes.as_images(pixel_range.as_array(image)[None], name, count=1), target
    if kind == "EMNIST" and dataset.transform is None:  # a transform may have turned it already
        return image.transpose(Image.Transpose.TRANSPOSE), target
    return image, target


def class_name(dataset: Any, target: Any) -> str:
    """Spell a target, by the dataset's list of classes if it is a place in that list."""
    classes = getattr(dataset, "classes", None)
    is_place = isinstance(target, int) and getattr(dataset, "target_transform", None) is None
    if is_place and classes is not None and 0 <= target < len(classes):
        target = classes[target]
    return cells.as_text(target)


def file_names(dataset: Any) -> list[str]:
    """List the items' files, if the dataset keeps them as torchvision's `ImageFolder` does."""
    samples = getattr(dataset, "samples", None)
    has_all = isinstance(samples, list) and len(samples) == len(dataset)
    if samples is not None and has_all and isinstance(samples[0][0], str):
        return [sample[0] for sample in samples]
    return []


def from_torchvision(name: str) -> Any:
    """Make the training set of a class of `torchvision.datasets`, downloading it if need be."""
    from torchvision import datasets  # it takes seconds to import

    if name not in datasets.__all__:
        raise ValueError(
            f"torchvision has no dataset called {name!r}; try FashionMNIST, KMNIST or CIFAR10"
        )
    folder = paths.cache() / "torchvision"
    try:
        with network_timeout(30):
            return getattr(datasets, name)(str(folder), download=True)
    except TypeError as error:
        raise ValueError(
            f"{name} needs more arguments ({error}): make it in Python, and pass it to apn.fit"
        ) from None
    except (OSError, RuntimeError) as error:
        raise ValueError(f"{name} could not be downloaded into {folder}: {error}") from None
