"""A frozen network as a scikit-learn transformer."""

import math
from typing import Any

import numpy as np
import torch
from sklearn.base import BaseEstimator, TransformerMixin

from apn_core.contexts import in_mode
from apn_core.model import APN
from apn_lab.inputs.images import pixel_range
from apn_lab.measure import measures, scoring
from apn_lab.system import weights


class Features(TransformerMixin, BaseEstimator):
    """Gives the "top" activations or the "attention" of a model. It learns nothing.

    The model may be given by its name or path. The inputs are images of the model's size, or flat
    rows of their pixels: fractions in [0, 1], or whole numbers up to 255.
    """

    def __init__(self, model: Any = "tree", kind: str = "top") -> None:
        self.model = model
        self.kind = kind

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.three_d_array = True
        return tags

    def network(self) -> APN:
        """Check the settings, and load the model if it is only named."""
        if self.kind not in ("top", "attention"):
            raise ValueError(f'kind must be "top" or "attention", not {self.kind!r}')
        return weights.of_images(self.model)

    def fit(self, X: Any, y: Any = None) -> "Features":
        self.network()
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Give the (images, features) values of some images."""
        model = self.network()
        shape = (model.config.channels, *model.config.image_size)
        values = channels_first(pixel_range.as_array(X), shape)
        white = white_of(values)

        rows = []
        with in_mode(model, training=False):
            for start in range(0, len(values), measures.BATCH):
                batch = values[start : start + measures.BATCH].astype(np.float32) / white
                images = torch.from_numpy(batch).reshape(-1, *shape).to(model.embedding)
                rows.append(scoring.representations(model, images)[self.kind])
        return torch.cat(rows).cpu().numpy()

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        config = self.network().config
        blank = np.zeros((1, config.channels, *config.image_size))
        count = self.transform(blank).shape[1]
        return np.array([f"{self.kind}{number}" for number in range(count)], dtype=object)


def channels_first(values: np.ndarray, shape: tuple[int, int, int]) -> np.ndarray:
    """Check that each row of `values` can be an image of `shape`, and put its channels first."""
    channels, height, width = shape
    if values.shape[1:] == (height, width, channels) and values.shape[1:] != shape:
        values = np.moveaxis(values, -1, 1)

    allowed: list[tuple[int, ...]] = [shape, (math.prod(shape),)]
    if channels == 1:
        allowed.append((height, width))
    if values.shape[1:] not in allowed or not len(values):
        raise ValueError(
            f"X must hold images of shape {shape}, or flat rows of them, "
            f"but has shape {values.shape}"
        )
    return values


def white_of(values: np.ndarray) -> int:
    """Give the value of white: 1 for fractions, and 255 for whole numbers."""
    low, high, _, whole = pixel_range.extremes(values, "X")
    within_one = high <= 1 + pixel_range.ROUNDING
    if low < -pixel_range.ROUNDING or high > 255 or not (within_one or whole):
        raise ValueError(
            f"X spans [{low:g}, {high:g}], "
            "but must be fractions in [0, 1] or whole numbers up to 255"
        )
    return 1 if within_one and values.dtype.kind in "bf" else 255
