"""What the names of files, folders, arrays and columns say: images, labels, ids or a split."""

import re
from typing import Any

# The titles of three kinds of column, as `plain` spells them.
TITLES = {
    "label": (
        r"y|(true|digit|class|target)?"
        r"(label|class|target|digit|category|character|letter)(e?s|id|name)?"
    ),
    "id": (
        r"(image|img|row|sample|file|f)?(id|index|idx|no|name|path)"
        r"|row|file|image|img|unnamed\d+"
    ),
    "split": r"split|usage|(sub|data)?set|partition|phase",
}

# Words in the names of arrays and their files. An earlier word wins over a later one.
IMAGES = ("images", "x", "data", "arr0", "image", "imgs", "pixels", "features")
LABELS = ("labels", "label", "y", "targets", "target", "arr1", "gnd")

# A word that names a split. The one group matches only for training.
SPLIT = re.compile(
    r"(?:\b|(?<=\b[xy])|(?<=public)|(?<=private))"  # it may be joined on, as in xtrain
    r"(?:(train(?:ing)?)|test(?:ing)?|t10k|val(?:id(?:ation)?)?|eval(?:uation)?|dev|h[eo]ld ?out)"
    r"(?=(?:[xy]|set|data|images|labels|\d+)?\b)"  # or joined to what follows, as in trainset
)
SUFFIXES = re.compile(r"([-.]idx\d?)?([-.]ubyte|\.[a-z]{3,4})?(\.gz)?$", re.IGNORECASE)
WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")


def plain(name: Any) -> str:
    """Spell a name without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", str(name).lower())


def spaced(name: Any) -> str:
    """Spell a name as words in lower case, without the suffixes of a file."""
    stem = SUFFIXES.sub("", str(name))
    stem = stem.replace("arr_", "arr")  # NumPy's arr_0 is one word
    return WORD_BREAK.sub(" ", stem).lower()


def split_of(name: Any) -> str:
    """Give the split that a name states: "training", "held out" (test or validation) or ""."""
    training_words = SPLIT.findall(spaced(name))
    splits = {"training" if word else "held out" for word in training_words}
    return splits.pop() if len(splits) == 1 else ""


def role(name: Any) -> tuple[str, list[str]]:
    """Give the word of `LABELS` or `IMAGES` in a name, or "", and the name's other words.

    Images and their labels share the other words: both x_train and y_train leave ["train"].
    """
    words = SPLIT.sub(r" \g<0> ", spaced(name)).split()
    other_words = sorted(set(words) - {*LABELS, *IMAGES})
    if "names" in words or "map" in words:  # target_names lists the classes, and labels nothing
        return "", other_words
    for word in LABELS + IMAGES:
        if word in words:
            return word, other_words
    return "", other_words


def is_labels(name: Any) -> bool:
    """Tell whether a file or an array of this name holds labels."""
    word, _ = role(name)
    return word in LABELS


def kind_of(title: Any) -> str:
    """Tell what a column of this title holds: "label", "id", "split", or "" if it does not say."""
    spelling = plain(title)
    for kind, pattern in TITLES.items():
        if re.fullmatch(pattern, spelling):
            return kind
    return ""


def is_word(cell: str) -> bool:
    """Tell whether a cell is neither empty nor a number. A comma may be a decimal mark."""
    try:
        float(cell.replace(",", ".") or 0)
    except ValueError:
        return True
    return False
