"""What the readers of ink refuse for its size."""

from apn_core.grammar.config import LONGEST

DEEPEST = 100  # levels of nested elements, or of references from one element to another
MOST_PIECES = 10_000  # elements or subpaths. Some programs write dozens for one stroke
MOST_CHARACTERS = 1_000_000  # of coordinates


class LengthError(ValueError):
    """An input is sound, but has no tokens or too many."""


def too_long(name: str, tokens: str) -> LengthError:
    """The error for an input that has more words or strokes than a grammar reads."""
    return LengthError(f"{name} is too long: a grammar reads at most {LONGEST} {tokens} at a time")


class TooMuchInkError(ValueError):
    """A reader stopped early, since the file holds far more than one character."""


def check_size(pieces: int, characters: int = 0) -> None:
    """Refuse a file that holds far more than one character, before its points are computed."""
    if pieces > MOST_PIECES or characters > MOST_CHARACTERS:
        raise TooMuchInkError


def check_depth(depth: int) -> None:
    """Refuse nesting that no drawing needs, which includes every loop of references."""
    if depth > DEEPEST:
        raise ValueError(
            f"its elements are nested over {DEEPEST} deep, or refer to each other in a loop. "
            "Ungroup the drawing and save it again"
        )
