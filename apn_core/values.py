"""Checks on single settings. Each returns the value in its one spelling, or raises a `ValueError` that names it."""

import math
from numbers import Integral, Real


def whole(name: str, value: object, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def finite(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise ValueError(f"{name} must be a finite number, not {value!r}")
    return float(value)


def not_negative(name: str, value: object) -> float:
    if (number := finite(name, value)) < 0:
        raise ValueError(f"{name} must not be negative, but is {value!r}")
    return number
