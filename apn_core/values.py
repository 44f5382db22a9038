"""Checks on single settings. Each returns the value in its one spelling, or raises a `ValueError` that names it."""

import math
import os
from numbers import Integral, Real
from pathlib import Path


def whole(name: str, value: object, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def finite(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise ValueError(f"{name} must be a finite number, not {value!r}")
    return float(value)


def as_path(name: str, value: object) -> Path:
    text = os.fspath(value) if isinstance(value, str | os.PathLike) else ""
    if not text or "\0" in text or max(len(os.fsencode(part)) for part in (".", *Path(text).parts)) > 255:
        raise ValueError(f"{name} must be the path of a file or a folder, not {value!r:.200}")
    return Path(os.path.expanduser(text))  # noqa: PTH111 (it leaves a name such as ~draft alone)


def function(name: str, value: object) -> None:
    if not callable(value):
        raise ValueError(f"{name} must be a function, not {value!r:.200}")


def not_negative(name: str, value: object) -> float:
    if (number := finite(name, value)) < 0:
        raise ValueError(f"{name} must not be negative, but is {value!r}")
    return number
