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
    """The "top" activations or the "attention" of a model, which may be given by its name or path. It learns nothing.

    It takes images of the model's size, or flat rows of their pixels: fractions in [0, 1], or whole numbers up to 255.
    """

    def __init__(self, model: Any = "tree", kind: str = "top") -> None:
        self.model, self.kind = model, kind

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit, tags.input_tags.three_d_array = False, True
        return tags

    def network(self) -> APN:
        if self.kind not in ("top", "attention"):
            raise ValueError(f'kind must be "top" or "attention", not {self.kind!r}')
        return weights.of_images(self.model)

    def fit(self, X: Any, y: Any = None) -> "Features":
        self.network()
        return self

    def transform(self, X: Any) -> np.ndarray:
        model, values = self.network(), pixel_range.as_array(X)
        channels, *size = shape = (model.config.channels, *model.config.image_size)
        if values.shape[1:] == (*size, channels) != shape:
            values = np.moveaxis(values, -1, 1)
        if values.shape[1:] not in [
            shape,
            (math.prod(shape),),
            *[shape[1:]] * (channels == 1),
        ] or not len(values):
            raise ValueError(
                f"X must hold images of shape {shape}, or flat rows of them, but has shape {values.shape}"
            )
        low, high, _, whole = pixel_range.extremes(values, "X")
        if low < -1e-4 or high > 255 or (high > 1.0001 and not whole):
            raise ValueError(
                f"X spans [{low:g}, {high:g}], but must be fractions in [0, 1] or whole numbers up to 255"
            )
        scale, rows = 1 if values.dtype.kind in "bf" and high <= 1.0001 else 255, []
        with in_mode(model, training=False):
            for start in range(0, len(values), measures.BATCH):
                images = torch.from_numpy(
                    values[start : start + measures.BATCH].astype(np.float32) / scale
                )
                rows.append(
                    scoring.representations(model, images.reshape(-1, *shape).to(model.embedding))[
                        self.kind
                    ]
                )
        return torch.cat(rows).cpu().numpy()

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        config = self.network().config
        count = self.transform(np.zeros((1, config.channels, *config.image_size))).shape[1]
        return np.array([f"{self.kind}{number}" for number in range(count)], dtype=object)
