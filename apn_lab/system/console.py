"""Lines for a person who is waiting."""

from collections.abc import Callable

Say = Callable[[str], None]


def say_now(text: str) -> None:
    print(text, flush=True)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
