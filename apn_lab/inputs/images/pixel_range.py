"""From numbers of any range to 8-bit pixels, by one scale for a whole set."""

import math
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

# The usual values of white: for fractions, for scikit-learn's digits, and for 8 to 16 bits.
WHITES = (1, 16, 255, 1023, 4095, 16383, 65535)
ROUNDING = 1e-4  # by how much floats may pass the end of their range

Span = tuple[float, float]  # the values that stand for black and white


class Extremes(NamedTuple):
    """What the choice of a scale needs to know of some values."""

    low: float
    high: float
    bulk: float  # the highest value but for a few hot pixels
    whole: bool  # whether all are whole numbers


def as_array(values: Any) -> np.ndarray:
    """Give values as a NumPy array, even a tensor that has a gradient or is on a GPU."""
    if not isinstance(values, Tensor):
        return np.asarray(values)
    if values.is_floating_point():
        values = values.float()  # NumPy has no bfloat16
    return values.detach().cpu().numpy()


def pieces(values: np.ndarray) -> list[np.ndarray]:
    """Split an array along its first axis into views that are small enough to copy."""
    count = min(len(values), 1 + values.size // 2**18)
    return np.array_split(values, count)


def extremes(values: np.ndarray, name: str) -> Extremes:
    """Find the range of an array, and refuse one that holds anything but finite numbers."""
    if values.dtype.kind not in "buif":
        raise ValueError(f"{name} holds {values.dtype}, not numbers")
    low = float(values.min())
    high = float(values.max())
    if not math.isfinite(high - low):
        raise ValueError(f"{name} holds NaN or infinite values")
    if values.itemsize == 1:  # a byte has no room for a hot pixel
        return Extremes(low, high, bulk=high, whole=True)

    percentiles = []
    for piece in pieces(values):
        lit = piece[piece > 0]
        if lit.size > 20:
            percentiles.append(float(np.quantile(lit, 0.99, method="lower")))
    bulk = max(percentiles, default=high)

    whole = True
    if values.dtype.kind == "f":
        whole = all((piece == piece.round()).all() for piece in pieces(values))
    return Extremes(low, high, bulk, whole)


def given(scale: Any) -> Span | None:
    """Check the argument `scale`: None, the value of white, or those of black and white."""
    if scale is None:
        return None
    ends = tuple(scale) if isinstance(scale, tuple | list) else (0, scale)
    if len(ends) == 2 and all(isinstance(end, Real) for end in ends):
        black, white = ends
        if 0 < white - black < 1e30:
            return float(black), float(white)
    raise ValueError(
        "scale must be the value of white, such as 255, or a pair such as (-1, 1), "
        f"not {scale!r:.99}"
    )


def white_for(value: float) -> int:
    """Give the least usual white that holds `value`, or 0 if there is none."""
    for white in WHITES:
        slack = 1 if white >= 255 else 0  # 256 is a rounded 255
        if value <= white + ROUNDING + slack:
            return white
    return 0


def span_of(found: list[Extremes], name: str, scale: Any = None, strict: bool = False) -> Span:
    """Choose black and white: `scale`, or else the narrowest usual range that holds all `found`.

    If `strict`, it asks where a few hot pixels would widen the range and so darken the rest.
    """
    chosen = given(scale)
    if not found:  # as in 8-bit pictures
        return chosen or (0.0, 255.0)
    lows, highs, bulks, wholes = zip(*found, strict=True)
    low = min(lows)
    high = max(highs)
    bulk = max(bulks)

    if chosen:
        overshoot = max(chosen[0] - low, bulk - chosen[1])
        if overshoot > (chosen[1] - chosen[0]) / 10:
            raise ValueError(f"{name} spans [{low:g}, {high:g}], far beyond scale={scale!r}")
        return chosen
    if -1 - ROUNDING <= low < -0.5 and high <= 1 + ROUNDING:
        return -1.0, 1.0

    white = white_for(high)
    if strict and low >= 0 and white_for(bulk) != white:
        raise ValueError(
            f"{name} reaches {high:g}, but 99% of its values above 0 are at most {bulk:g}: "
            f"give the value of white, as scale={white_for(bulk)} or scale={high:g}"
        )
    # Fractions that pass 1 could be in any unit, unless they come near 16 or 255.
    is_usual = all(wholes) or white == 1 or white / 2 < high <= 256
    if white and low >= -ROUNDING and is_usual:
        return 0.0, float(white)
    raise ValueError(
        f"{name} spans [{low:g}, {high:g}], which is no usual range of pixels: "
        f"give black and white as scale=({low:g}, {high:g}), or bring the values to [0, 1]"
    )


def value_range(values: np.ndarray, name: str) -> Span:
    """Choose black and white for one array by itself."""
    return span_of([extremes(values, name)], name)


def as_bytes(values: np.ndarray, span: Span) -> np.ndarray:
    """Scale values so that `span` becomes 0 to 255. A piece at a time, to spare memory."""
    black, white = span
    pixels = np.empty(values.shape, np.uint8)
    for piece, place in zip(pieces(values), pieces(pixels), strict=True):
        scaled = (piece.astype(np.float32) - black) * (255 / (white - black))
        place[...] = scaled.round().clip(0, 255)
    return pixels
