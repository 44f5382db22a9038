"""A pair (images, labels), as scikit-learn, Keras and a `DataLoader` give one.

Two images in a tuple have the same outward form. What tells them apart is that labels are no
image: they have one axis, or one column, or rows that are one-hot.
"""

from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from torch import Tensor

from apn_lab.inputs.images import arrays, axes, datasets, labels, pixel_range
from apn_lab.inputs.images.decoding import Source, from_arrays

NAME = "the pair"
ARRAYS = (np.ndarray, Tensor, pd.DataFrame)
LISTS = (list, tuple, pd.Series)


def is_pair(data: Any) -> bool:
    """Tell whether `data` is (images, labels). If it could as well be something else, ask."""
    if not isinstance(data, tuple | list) or len(data) != 2:
        return False
    first, second = data
    if not isinstance(first, ARRAYS + LISTS) or isinstance(second, Image.Image):
        return False
    try:
        values = pixel_range.as_array(second)
    except (RuntimeError, TypeError, ValueError):  # it is uneven, as an item (image, label) is
        return False

    if not isinstance(first, ARRAYS):  # a list is never one image
        return values.ndim in (1, 2)
    shape = tuple(first.shape)
    if len(shape) < 2:
        if values.ndim > 1 and values.shape[:1] == shape:
            raise ValueError("the pair seems to be (labels, images): put the images first")
        return False  # two flat images, perhaps
    if values.ndim != 2:
        return values.ndim == 1
    return is_table_of_labels(values, shape)


def is_table_of_labels(values: np.ndarray, first_shape: tuple[int, ...]) -> bool:
    """Tell whether (rows, columns) values label an array of `first_shape`, or are a picture."""
    if values.shape in picture_sizes(first_shape):
        return False
    rows, columns = values.shape
    if len(first_shape) > 3 or columns == 1:
        return True
    if rows != first_shape[0]:
        return False
    if np.isin(values, (0, 1)).all() and (values.sum(axis=1) == 1).all():
        return True

    could_be_flat_images = len(first_shape) == 2 and axes.is_square(first_shape[1])
    if could_be_flat_images and 4 * columns <= first_shape[1]:
        raise ValueError(
            f"arrays of {first_shape} and {values.shape} could be two pictures, or flat images and "
            "their labels: give one label for each image, or two pictures as Pillow images"
        )
    return False


def picture_sizes(shape: tuple[int, ...]) -> list[tuple[int, ...]]:
    """List each (height, width) that an array of this shape could have as a single picture."""
    if len(shape) == 2:
        return [shape]
    sizes: list[tuple[int, ...]] = []
    if len(shape) == 3 and shape[0] in axes.CHANNELS:
        sizes.append(shape[1:])
    if len(shape) == 3 and shape[2] in axes.CHANNELS:
        sizes.append(shape[:2])
    return sizes


def from_pair(pair: Any, scale: Any, labelled: bool) -> Source:
    """Survey the images of a pair. Its labels are attached in order, if it is to be `labelled`."""
    images, classes = pair
    sheets = {"its labels": classes} if labelled else {}
    if labelled and not len(classes):
        raise ValueError(f"{NAME} has no labels: give one for each image, or the images alone")
    if isinstance(images, ARRAYS):
        parts = arrays.parts_of(images, NAME, label=False, splits=False, sheets=sheets)
        return from_arrays(NAME, parts, scale)

    # A dataset's item that is a list would be taken for (image, label). Here it is rows of pixels.
    try:
        images = [np.asarray(image) if isinstance(image, LISTS) else image for image in images]
    except ValueError:
        raise ValueError(f"an image of {NAME} has rows of different lengths") from None
    source = datasets.from_dataset(images, scale)
    labels.attach(source.listing, sheets)
    return source
