"""The check under each exercise."""

import textwrap
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
from torch import Tensor

RIGHT = "✓ Right."
WRONG = "✗ Not yet."
BROKEN = "✗ Your code raised"
UNSOLVED = "○ Not solved yet."


def as_python(value: Any) -> Any:
    """Turn a tensor or an array into nested lists, or into a plain number."""
    if isinstance(value, Tensor | np.ndarray | np.generic):
        return value.tolist()
    return value


def agree(got: Any, expected: Any, tolerance: float) -> bool:
    """Tell whether two values are equal but for rounding. Tensors and tuples count as lists."""
    got = as_python(got)
    expected = as_python(expected)
    if isinstance(got, list | tuple) and isinstance(expected, list | tuple):
        if len(got) != len(expected):
            return False
        pairs = zip(got, expected, strict=True)
        return all(agree(item, wanted, tolerance) for item, wanted in pairs)
    if isinstance(got, Real) and isinstance(expected, Real):
        return bool(np.isclose(float(got), float(expected), rtol=0, atol=tolerance))
    return bool(got == expected)


def check(
    attempt: Callable[[], Any], expected: Any = True, *, hint: str, tolerance: float = 1e-4
) -> None:
    """Say whether `attempt()`, which calls the reader's code, gives `expected`.

    It raises nothing, so that a wrong answer never stops the notebook.
    """
    try:
        got = attempt()
        if agree(got, expected, tolerance):
            print(RIGHT)
        elif expected is True:  # "your code gave False" would tell the reader nothing
            print(f"{WRONG}\nHint: {hint}")
        else:
            shown = textwrap.shorten(repr(got), 120)
            print(f"{WRONG} Your code gave {shown}.\nHint: {hint}")
    except NotImplementedError:
        print(
            f"{UNSOLVED} Put your code in place of `raise NotImplementedError`, "
            "and run this cell again."
        )
    except Exception as error:
        print(f"{BROKEN} {type(error).__name__}: {error}\nHint: {hint}")
