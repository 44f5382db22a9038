"""Files of arrays (.npy, .npz and IDX), and labels that lie in a file of their own. Nothing is unpickled."""

import gzip
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from apn_lab.own import tables

IMAGE_KEYS = ("images", "x", "xtrain", "trainimages", "trainx", "data", "arr0", "image", "imgs", "pixels")
LABEL_KEYS = ("labels", "y", "ytrain", "trainlabels", "trainy", "targets", "arr1", "label", "target")
IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
IDX = re.compile(r"(idx\d?|ubyte)(\.gz)?$", re.IGNORECASE)
TABLE = re.compile(r"\.(csv|tsv|txt|tab|dat)(\.gz)?$", re.IGNORECASE)


@contextmanager
def reading(path: Path | str) -> Iterator[None]:
    try:
        yield
    except (EOFError, LookupError, OSError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"{path} is damaged, or is not a file of plain arrays ({error})") from None


def load(path: Path) -> np.ndarray | Mapping[str, np.ndarray]:
    """An .npy file is mapped, and an .npz file's arrays are read when they are asked for."""
    with reading(path):
        if not IDX.search(path.name):
            return np.load(path, mmap_mode="r", allow_pickle=False)
        content = gzip.decompress(path.read_bytes()) if path.suffix.lower() == ".gz" else path.read_bytes()
        shape = np.frombuffer(content, ">u4", content[3], offset=4)
        return np.frombuffer(content, IDX_TYPES[content[2]], offset=4 + shape.nbytes).reshape(shape)


def keys_of(found: Mapping[str, Any], label: Any, name: str) -> tuple[str, str | None]:
    """The keys of the images and of their labels."""
    keys = {tables.plain(key): key for key in found}
    if label is not None and label is not False and tables.plain(label) not in keys:
        raise ValueError(f"label={label!r} is neither a file nor one of the arrays of {name}: {list(found)}")
    wanted = LABEL_KEYS if label is None else [tables.plain(label)]
    labels = next((keys[key] for key in wanted if key in keys), None)
    rest = [key for key in found if key != labels]
    images = rest[0] if len(rest) == 1 else next((keys[key] for key in IMAGE_KEYS if key in keys), None)
    if images is None:
        raise ValueError(f"{name} holds {list(found)}, but its images must be called images, x, x_train or data")
    return images, labels


def partner(path: Path) -> Path | None:
    """The labels beside a file of images: y_train.npy for x_train.npy, or "labels" in place of "images"."""
    name = re.sub(r"(?<![a-z])x(?![a-z])", "y", path.name.lower()).replace("images", "labels").replace("idx3", "idx1")
    others = (file for file in sorted(path.parent.iterdir()) if file.name.lower() != path.name.lower())
    return next((file for file in others if file.name.lower().removesuffix(".gz") == name.removesuffix(".gz")), None)


def labels_in(path: Path, count: int, files: Sequence[str] = ()) -> Any:
    """The labels of `count` images, in their order or, for picture `files`, by a column that names those."""
    if not TABLE.search(path.name):
        found = load(path)
        if isinstance(found, np.ndarray):
            return found
        keys = [key for key in found if len(found) == 1 or tables.plain(key) in LABEL_KEYS]
        if len(keys) != 1:
            raise ValueError(f"{path} holds {list(found)}: give the array of labels itself as label=")
        with reading(path):
            return found[keys[0]]
    table = tables.read_table(path, of_images=False)[0].dropna(how="all").dropna(how="all", axis=1)
    named = [column for column in table if tables.LABEL.fullmatch(tables.plain(table[column].iloc[0]))]
    if len(named) != 1 and table.shape[1] > 2:
        raise ValueError(f"{path} needs one column called label; or give the labels themselves as label=")
    labels = table[named[0] if len(named) == 1 else table.columns[-1]]
    if files and table.shape[1] > 1:
        for column in table.columns.drop(labels.name):
            names = table[column].astype(str).str.strip().str.replace("\\", "/")
            for form in (str, lambda file: PurePosixPath(file).name, lambda file: PurePosixPath(file).stem):
                known, wanted = dict(zip(map(form, names), labels, strict=True)), list(map(form, files))
                if len(set(wanted)) == count and len(known.keys() & wanted) > min(count, len(known)) / 2:
                    return [known.get(file, "") for file in wanted]
        raise ValueError(f"no column of {path} names the pictures, such as {files[0]}")
    has_header = len(labels) == count + 1 and (named or tables.is_word(str(labels.iloc[0])) or labels.iloc[0] == 0)
    return labels.to_numpy()[1 if has_header or (named and tables.plain(labels.iloc[0]) != "y") else 0 :]
