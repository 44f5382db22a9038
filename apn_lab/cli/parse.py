"""`make parse`."""

import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from apn_lab.system import weights
from apn_lab.system.console import say_now
from apn_lab.system.files import as_path, write_atomically

TREES = "apn-runs/trees"
MODELS = {
    "words": "english",
    "strokes": "pen",
    "pictures": "tree",
}  # the default for each kind of input


@contextmanager
def set_aside(results: list[Path], folder: Path) -> Iterator[None]:
    """Earlier `results` move to earlier-1, earlier-2 and so on, so that none stands as current however the block ends.

    Those that it writes again just as they were are not kept twice.
    """
    aside = next(
        place
        for number in itertools.count(1)
        if not (place := folder / f"earlier-{number}").exists()
    )
    moved = {result: aside / result.relative_to(folder) for result in results if result.exists()}
    for result, place in moved.items():
        os.renames(
            result, place
        )  # which makes the folders that it needs, and removes those that it empties
    try:
        yield
    finally:
        for result, place in moved.items():
            if result.exists() and result.read_bytes() == place.read_bytes():
                result.unlink()
                os.renames(place, result)
        if aside.exists():
            say_now(f"Earlier results that differ are kept in {aside}")


def entries_of(data: str, model: str) -> tuple[str, dict[str, Any]]:
    """The kind of input that `data` is, and each input by name. A folder's pictures come first, but for a grammar."""
    from apn_lab.inputs import corpus
    from apn_lab.inputs.images import pictures
    from apn_lab.parsing import token_parsing

    tokens = ""
    with suppress(
        ValueError
    ):  # a model that does not load is reported once earlier results are set aside
        tokens = "" if model == "kanji" else token_parsing.grammar_of(model).config.tokens
    if tokens and not (
        token_parsing.names_a_file(data) or os.path.exists(os.path.expanduser(data))
    ):  # noqa: PTH110, PTH111
        return tokens, {"typed": data}
    if (path := as_path("DATA", data)).is_dir():
        is_tokens = bool(corpus.files_in(path)[0] and (tokens or not pictures.listing(path)[0]))
    else:
        is_tokens = path.suffix.lower() in sum(corpus.SUFFIXES.values(), ()) or tokens == "words"
    if is_tokens:
        texts = corpus.Corpus.of(path)
        for note in texts.notes:
            say_now(note)
        return texts.tokens, {name: entry for name, (_, entry) in texts.entries.items()}
    files = pictures.find(path) if path.is_dir() else [path]
    return "pictures", {
        str(file.relative_to(path if path.is_dir() else path.parent)): file for file in files
    }


def parse(data: str, output: str | None, model: str) -> None:
    """Parse a picture, strokes or sentences, or each file in a folder, and write each tree as a figure and as JSON."""
    from apn_lab.inputs.images import pictures
    from apn_lab.parsing.parse_tree import parse_tree

    if not data:
        raise ValueError("say which pictures to parse: make parse DATA=path")
    (kind, entries), folder, refused = entries_of(data, model), as_path("OUT", output or TREES), 0
    results = {
        name: [folder / f"{name}{pictures.TREE_SUFFIX}.{it}" for it in ("json", "png")]
        for name in entries
    }
    with set_aside([result for pair in results.values() for result in pair], folder):
        network = weights.load(model or MODELS[kind])
        for name, entry in entries.items():
            try:
                tree = parse_tree(entry, network, name=name)
            except ValueError as error:
                refused += 1
                say_now(str(error))
            else:
                write_atomically(results[name][0], f"{tree.to_json()}\n")
                write_atomically(results[name][1], tree.to_png())
                say_now(f"{name}: {tree}")
    if refused < len(entries):
        say_now(f"The trees are in {folder}")
    if refused:
        raise ValueError(
            f"{refused} of {len(entries)} {kind if kind == 'pictures' else 'inputs'} gave no tree"
        )
