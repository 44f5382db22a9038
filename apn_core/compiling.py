"""How Numba compiles the two networks' fast loops. Importing it takes a while."""

from collections.abc import Callable
from typing import Any

import numba

# No loop allocates, so Numba's runtime need not count references, which would slow each row.
OPTIONS: dict[str, Any] = {"_nrt": False, "no_cfunc_wrapper": True, "error_model": "numpy"}
helper = numba.njit(no_cpython_wrapper=True, **OPTIONS)  # only compiled code can call it
inlined = numba.njit(no_cpython_wrapper=True, forceinline=True, **OPTIONS)  # for a short helper


def compiled(*types: str) -> Callable[[Callable], Callable]:
    """Compile a function for arguments of these types, and keep the result if that is possible."""
    signature = f"void({', '.join(types)})"

    def decorate(function: Callable) -> Callable:
        try:
            return numba.njit(signature, cache=True, nogil=True, **OPTIONS)(function)
        except RuntimeError:  # there is no folder that Numba may write to
            return numba.njit(signature, nogil=True, **OPTIONS)(function)

    return decorate
