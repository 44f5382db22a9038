"""Lines for a person who is waiting."""

from collections.abc import Callable

Say = Callable[[str], None]


def say_now(text: str) -> None:
    """Print a line at once, even into a pipe or a log."""
    print(text, flush=True)


def duration(seconds: float) -> str:
    """A time in the unit that suits it."""
    if seconds < 90:
        return f"{seconds:.0f} s"
    if seconds < 90 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"
