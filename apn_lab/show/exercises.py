"""The check under each exercise."""

import textwrap
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
from torch import Tensor

RIGHT, WRONG, BROKEN, UNSOLVED = "✓ Right.", "✗ Not yet.", "✗ Your code raised", "○ Not solved yet."


def agree(got: Any, expected: Any, tolerance: float) -> bool:
    """Equal, but for rounding. Tensors, arrays, tuples and lists all count as lists."""
    got, expected = (
        it.tolist() if isinstance(it, Tensor | np.ndarray | np.generic) else it
        for it in (got, expected)
    )
    if isinstance(got, list | tuple) and isinstance(expected, list | tuple):
        return len(got) == len(expected) and all(
            agree(*pair, tolerance) for pair in zip(got, expected, strict=True)
        )
    if isinstance(got, Real) and isinstance(expected, Real):
        return bool(np.isclose(float(got), float(expected), rtol=0, atol=tolerance))
    return bool(got == expected)


def check(
    attempt: Callable[[], Any], expected: Any = True, *, hint: str, tolerance: float = 1e-4
) -> None:
    """Say whether `attempt()`, which calls the reader's code, gives `expected`. It never stops the notebook."""
    try:
        got = attempt()
        if agree(got, expected, tolerance):
            print(RIGHT)
        else:
            gave = (
                "" if expected is True else f" Your code gave {textwrap.shorten(repr(got), 120)}."
            )
            print(f"{WRONG}{gave}\nHint: {hint}")
    except NotImplementedError:
        print(
            f"{UNSOLVED} Put your code in place of `raise NotImplementedError`, and run this cell again."
        )
    except Exception as error:
        print(f"{BROKEN} {type(error).__name__}: {error}\nHint: {hint}")
