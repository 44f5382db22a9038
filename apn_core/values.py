"""Checks on single settings. Each returns the value in its one spelling, or raises a `ValueError` that names it."""

import math
from numbers import Integral, Real
from typing import TypeVar

Kind = TypeVar("Kind")


def instance(name: str, value: object, kind: type[Kind]) -> Kind:
    if not isinstance(value, kind):
        raise ValueError(f"{name} must be of type {kind.__name__}, not {type(value).__name__}")
    return value


def whole(name: str, value: object, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def finite(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise ValueError(f"{name} must be a finite number, not {value!r}")
    return float(value)


def function(name: str, value: object) -> None:
    if not callable(value):
        raise ValueError(f"{name} must be a function, not {value!r:.200}")


def not_negative(name: str, value: object) -> float:
    if (number := finite(name, value)) < 0:
        raise ValueError(f"{name} must not be negative, but is {value!r}")
    return number


def as_path(name: str, value: object):  # TEMPORARY
    return __import__("apn_lab.system.files").system.files.as_path(name, value)
