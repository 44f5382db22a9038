"""What the names of files, folders, arrays and columns say: images, labels, identities or a split."""

import re
from typing import Any

TITLES = {  # of columns
    "label": r"y|(true|digit|class|target)?(label|class|target|digit|category|character|letter)(e?s|id|name)?",
    "id": r"(image|img|row|sample|file|f)?(id|index|idx|no|name|path)|row|file|image|img|unnamed\d+",
    "split": r"split|usage|(sub|data)?set|partition|phase",
}
IMAGES = (
    "images",
    "x",
    "data",
    "arr0",
    "image",
    "imgs",
    "pixels",
    "features",
)  # the first of these wins
LABELS = ("labels", "label", "y", "targets", "target", "arr1", "gnd")
SPLIT = re.compile(
    r"(?:\b|(?<=\b[xy])|(?<=public)|(?<=private))"
    r"(?:(train(?:ing)?)|test(?:ing)?|t10k|val(?:id(?:ation)?)?|eval(?:uation)?|dev|h[eo]ld ?out)"
    r"(?=(?:[xy]|set|data|images|labels|\d+)?\b)"
)


def plain(name: Any) -> str:
    """A name without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", str(name).lower())


def spaced(name: Any) -> str:
    """A name as words in lower case, without the suffixes of a file of arrays."""
    stem = re.sub(
        r"([-.]idx\d?)?([-.]ubyte|\.[a-z]{3,4})?(\.gz)?$", "", str(name), flags=re.IGNORECASE
    )
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", stem.replace("arr_", "arr")).lower()


def split_of(name: Any) -> str:
    """The split that a name states, or "": "training", or "held out" for testing and validation."""
    found = {"training" if word else "held out" for word in SPLIT.findall(spaced(name))}
    return found.pop() if len(found) == 1 else ""


def role(name: Any) -> tuple[str, list[str]]:
    """The word of `LABELS` or `IMAGES` in `name`, or "", and its other words, which images and their labels share."""
    words = SPLIT.sub(r" \g<0> ", spaced(name)).split()
    word = next(
        (word for word in LABELS + IMAGES if word in words and not {"names", "map"} & {*words}), ""
    )
    return word, sorted(set(words) - {*LABELS, *IMAGES})


def is_labels(name: Any) -> bool:
    return role(name)[0] in LABELS


def kind_of(title: Any) -> str:
    """What a column of this title holds: one of `TITLES`, or ""."""
    return next(
        (kind for kind, pattern in TITLES.items() if re.fullmatch(pattern, plain(title))), ""
    )


def is_word(cell: str) -> bool:
    try:
        float(cell.replace(",", ".") or 0)
    except ValueError:
        return True
    return False
