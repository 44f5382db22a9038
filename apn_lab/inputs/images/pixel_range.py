"""From numbers of any range to 8-bit pixels, by one scale for a whole set."""

import math
from numbers import Real
from typing import Any

import numpy as np
from torch import Tensor

WHITES = (
    1,
    16,
    255,
    1023,
    4095,
    16383,
    65535,
)  # fractions, scikit-learn's digits, and 8 to 16 bits

Span = tuple[float, float]  # the values that stand for black and white
Extremes = tuple[
    float, float, float, bool
]  # least, greatest, greatest but for hot pixels, and whether all are whole


def as_array(values: Any) -> np.ndarray:
    if not isinstance(values, Tensor):
        return np.asarray(values)
    return (values.float() if values.is_floating_point() else values).detach().cpu().numpy()


def pieces(values: np.ndarray) -> list[np.ndarray]:
    """Views along the first axis, small enough to copy."""
    return np.array_split(values, min(len(values), 1 + values.size // 2**18))


def extremes(values: np.ndarray, name: str) -> Extremes:
    if values.dtype.kind not in "buif":
        raise ValueError(f"{name} holds {values.dtype}, not numbers")
    low, high = float(values.min()), float(values.max())
    if not math.isfinite(high - low):
        raise ValueError(f"{name} holds NaN or infinite values")
    if values.itemsize == 1:
        return low, high, high, True
    lit = (part[part > 0] for part in pieces(values))
    bulk = max(
        (float(np.quantile(part, 0.99, method="lower")) for part in lit if part.size > 20),
        default=high,
    )
    return (
        low,
        high,
        bulk,
        values.dtype.kind != "f" or all((part == part.round()).all() for part in pieces(values)),
    )


def given(scale: Any) -> Span | None:
    """The argument `scale`: None, the value of white, or those of black and white."""
    pair = tuple(scale) if isinstance(scale, tuple | list) else (0, scale)
    if (
        len(pair) == 2
        and all(isinstance(end, Real) for end in pair)
        and 0 < pair[1] - pair[0] < 1e30
    ):
        return float(pair[0]), float(pair[1])
    if scale is not None:
        raise ValueError(
            f"scale must be the value of white, such as 255, or a pair such as (-1, 1), not {scale!r:.99}"
        )
    return None


def white_for(value: float) -> int:
    return next(
        (white for white in WHITES if value <= white + 1e-4 + (white >= 255)), 0
    )  # 256 is a rounded 255


def span_of(found: list[Extremes], name: str, scale: Any = None, strict: bool = False) -> Span:
    """The `scale`, else the narrowest usual range that holds all that was `found`. If `strict`, not for hot pixels."""
    if not found:  # as in 8-bit pictures
        return given(scale) or (0.0, 255.0)
    lows, highs, bulks, wholes = zip(*found, strict=True)
    low, high, bulk = min(lows), max(highs), max(bulks)
    if span := given(scale):
        if max(span[0] - low, bulk - span[1]) > (span[1] - span[0]) / 10:
            raise ValueError(f"{name} spans [{low:g}, {high:g}], far beyond scale={scale!r}")
        return span
    if -1.0001 <= low < -0.5 and high <= 1.0001:
        return -1.0, 1.0
    if strict and low >= 0 and (white := white_for(bulk)) != white_for(high):
        raise ValueError(
            f"{name} reaches {high:g}, but 99% of its values above 0 are at most {bulk:g}: "
            f"give the value of white, as scale={white} or scale={high:g}"
        )
    if (
        (white := white_for(high))
        and low >= -1e-4
        and (all(wholes) or white == 1 or white / 2 < high <= 256)
    ):
        return 0.0, float(white)
    raise ValueError(
        f"{name} spans [{low:g}, {high:g}], which is no usual range of pixels: "
        f"give black and white as scale=({low:g}, {high:g}), or bring the values to [0, 1]"
    )


def value_range(values: np.ndarray, name: str) -> Span:
    return span_of([extremes(values, name)], name)


def as_bytes(values: np.ndarray, span: Span) -> np.ndarray:
    pixels = np.empty(values.shape, np.uint8)
    for part, place in zip(pieces(values), pieces(pixels), strict=True):
        place[...] = (
            ((part.astype(np.float32) - span[0]) * (255 / (span[1] - span[0]))).round().clip(0, 255)
        )
    return pixels
