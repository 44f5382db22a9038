"""A user's sentences or characters, from files, a folder or a list."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from apn_lab.inputs.images import pictures
from apn_lab.inputs.ink import pen_files
from apn_lab.inputs.text.tokenising import sentences_in
from apn_lab.parsing.token_parsing import names_a_file, words_of
from apn_lab.system.files import as_path

SUFFIXES = {
    "strokes": pen_files.SUFFIXES,
    "words": (".txt",),
}  # of the files that are taken from a folder


def files_in(folder: Path) -> tuple[list[Path], list[Path]]:
    """The files of strokes or of text, whichever there are more of, and the other files."""
    everything = sorted(file for some in pictures.listing(folder) for file in some)
    taken = max(
        ([file for file in everything if file.suffix.lower() in it] for it in SUFFIXES.values()),
        key=len,
    )
    return taken, sorted(set(everything) - set(taken))


@dataclass
class Corpus:
    """Entries by name, each with its kind of token, as they were found. `notes` has what a user should be told."""

    entries: dict[str, tuple[str, Any]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def add_path(self, path: Path, name: str) -> None:
        if path.is_dir():
            taken, others = files_in(path)
            if others:
                self.notes.append(
                    f"Of the files in {path}, these are left out: {pictures.strangers(others)}"
                )
            for file in taken:
                self.add_path(file, str(Path(name, file.relative_to(path))))
        elif not path.is_file():
            raise ValueError(f"there is no file or folder called {path}")
        elif path.suffix.lower() in pen_files.SUFFIXES:
            self.entries[name] = ("strokes", path)
        else:
            sentences, is_prose = sentences_in(path)
            self.notes += [
                f"{name} is running text, so it was cut into {len(sentences)} sentences"
            ] * is_prose
            self.entries |= {
                f"{name}-{number}": ("words", sentence) for number, sentence in sentences.items()
            }

    @classmethod
    def of(cls, data: Any) -> "Corpus":
        corpus = cls()
        if isinstance(data, str | os.PathLike):
            path = as_path("data", data)
            corpus.add_path(path, "" if path.is_dir() else path.name)
        elif (
            isinstance(data, Iterable)
            and not isinstance(data, Mapping)
            and not hasattr(data, "columns")
        ):
            for number, one in enumerate(data if getattr(data, "ndim", 1) else []):
                if names_a_file(one):
                    corpus.add_path(as_path("data", one), os.fspath(one))
                else:
                    corpus.entries[f"item {number}"] = (kind_of(one), one)
        if not corpus.entries:
            raise ValueError(f"found no sentences and no InkML or SVG in {data!r:.100}")
        return corpus

    @property
    def tokens(self) -> str:
        firsts = {kind: name for name, (kind, _) in reversed(self.entries.items())}
        if len(firsts) > 1:
            raise ValueError(
                f"a grammar reads one kind of input, but {firsts['words']} is words and {firsts['strokes']} is not"
            )
        return next(iter(firsts))

    def read(self) -> Iterator[tuple[str, list[Any] | str]]:
        """Each entry's name with its words or strokes, or with why it is left out: it is too long, or has none."""
        reader = words_of if self.tokens == "words" else pen_files.read
        for name, (_, entry) in self.entries.items():
            try:
                yield name, reader(entry, name)
            except pen_files.LengthError as error:
                yield name, str(error)


def kind_of(one: Any) -> str:
    first = one[0] if isinstance(one, list | tuple) and one else one
    is_ink = (
        not isinstance(first, str) or pen_files.is_path_data(first) or pen_files.is_markup(first)
    )
    return "strokes" if is_ink else "words"
