"""Loading a file of tables or arrays. Nothing is unpickled, and any fault is a `ValueError`."""

import csv
import gzip
import json
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import scipy.io

from apn_lab.inputs import name_hints
from apn_lab.inputs.images import table_files

# The names of the files that can be loaded. IDX is the format of MNIST.
TABLE = re.compile(r"\.(csv|tsv|txt|tab|data?)(\.gz)?$", re.IGNORECASE)
IDX = re.compile(r"(idx\d?|ubyte)(\.gz)?$", re.IGNORECASE)
DATA = re.compile(rf"\.(np[yz]|mat)$|{IDX.pattern}|{TABLE.pattern}", re.IGNORECASE)

IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}

# What the libraries raise on a damaged file.
TEXT_FAULTS = (EOFError, OSError, ValueError, csv.Error, zlib.error)
FAULTS = (
    *TEXT_FAULTS,
    LookupError,
    RuntimeError,
    TypeError,
    zipfile.BadZipFile,
    scipy.io.matlab.MatReadError,
)


@contextmanager
def naming_faults(
    path: Path | str, what: str = "plain arrays", faults: tuple[type[Exception], ...] = FAULTS
) -> Iterator[None]:
    """Turn a library's error into a `ValueError` that names the file."""
    try:
        yield
    except UnicodeError:
        raise ValueError(
            f"{path} is not UTF-8 text: save it as UTF-8, which Excel calls CSV UTF-8"
        ) from None
    except faults as error:
        cause = str(error).strip()
        raise ValueError(f"{path} is damaged, or cannot be read as {what}: {cause}") from None


def load(path: Path, as_text: bool = False) -> Any:
    """Load a table, an array or a mapping of arrays. An .npy file is mapped into memory."""
    if not DATA.search(path.name):
        raise ValueError(
            "data must be a folder, or a .zip, .csv, .tsv, .txt, .npy, .npz, .mat or IDX file: "
            f"{path}"
        )
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    if TABLE.search(path.name):
        with (
            naming_faults(path, "a table", TEXT_FAULTS),
            opener(path, "rt", encoding="utf-8-sig") as file,
        ):
            return table_files.read_table(file, as_text)

    with naming_faults(path):
        if path.suffix.lower() == ".mat":
            variables = scipy.io.loadmat(path, simplify_cells=True)
            return {key: value for key, value in variables.items() if not key.startswith("__")}
        if IDX.search(path.name):
            with opener(path, "rb") as file:
                return read_idx(file)
        return np.load(path, mmap_mode="r", allow_pickle=False)


def read_idx(file: IO[bytes]) -> np.ndarray:
    """Read an IDX file: two zeros, a type, the number of axes, their sizes, and the values."""
    _, _, type_code, axes = file.read(4)
    shape = np.frombuffer(file.read(4 * axes), ">u4").tolist()
    return np.frombuffer(file.read(), IDX_TYPES[type_code]).reshape(shape)


def load_labels(path: Path) -> Any:
    """Load a file of labels, in a form that `labels.attach` takes."""
    if path.suffix.lower() == ".json":
        with naming_faults(path, "JSON"):
            return json.loads(path.read_bytes())
    if not DATA.search(path.name):
        raise ValueError(f"the labels in {path} cannot be read: save them as CSV, or give label=")

    content = load(path, as_text=True)
    if isinstance(content, pd.DataFrame):
        table = content.replace(r"^[`\s]*$", np.nan, regex=True)  # blank cells, and code fences
        return table.dropna(how="all").dropna(how="all", axis=1)
    if not isinstance(content, Mapping):
        return content

    keys = list(content)
    if len(keys) > 1:
        keys = [key for key in keys if name_hints.is_labels(key)]
    if len(keys) != 1:
        raise ValueError(f"{path} holds {list(content)}: give the array of labels itself as label=")
    with naming_faults(path):  # an .npz file reads an array only when it is asked for
        return content[keys[0]]


def by_name(files: list[Path], folder: Path) -> dict[str, Path]:
    """Give the tables and arrays among `files`, by their paths in `folder`.

    A file and its gzipped copy have one name, and the plain one is kept.
    """
    files_by_name = {}
    for file in sorted(files, reverse=True):
        if DATA.search(file.name):
            name = file.relative_to(folder).as_posix().removesuffix(".gz")
            files_by_name[name] = file
    return files_by_name
