"""Which files of a corpus are for training and which are held out, by their names and folders."""

import re
from collections import defaultdict
from pathlib import Path

from apn_lab.inputs.name_hints import split_of

FILLERS = {"set", "data", "held", "hold", "out"}  # words that add nothing to the name of a split
WORD = re.compile(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![a-z])")  # "TestSet_01" has two


def stated_splits(names: list[str]) -> dict[str, str]:
    """The split that each file's path states: "training", "held out", or "" for neither.

    A name states one if it says nothing else ("test.txt"), or if another name differs from it only
    in the split ("wiki.test.txt" beside "wiki.train.txt"). So "a_test_of_time.txt" states none.
    """
    paths = {name: [*Path(name).parent.parts, Path(name).stem] for name in names}
    meanings = {part: meaning(part) for parts in paths.values() for part in parts}
    splits_by_subject = defaultdict(set)
    for split, subject in meanings.values():
        if split:
            splits_by_subject[subject].add(split)
    # A folder that holds every file cannot tell them apart.
    shared = set(meanings).intersection(*(parts[:-1] for parts in paths.values()))

    splits = dict.fromkeys(names, "")
    for name, parts in paths.items():
        for part in parts:
            split, subject = meanings[part]
            is_stated = not subject or len(splits_by_subject[subject]) > 1
            if split and is_stated and part not in shared:
                splits[name] = split
                break
    if set(splits.values()) == {"held out"}:  # a lone test.txt is simply the data
        return dict.fromkeys(names, "")
    return splits


def meaning(part: str) -> tuple[str, tuple[str, ...]]:
    """The split that the name of a file or a folder mentions, and the name's other words."""
    words = [word.lower() for word in WORD.findall(part)]
    subject = [word for word in words if not split_of(word) and word not in FILLERS]
    return split_of(" ".join(words)), tuple(subject)
