"""Checking a path, and writing a file so that it is whole or absent, whenever the process dies."""

import glob
import os
import platform
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import psutil

HOST = uuid.uuid5(uuid.NAMESPACE_DNS, platform.node()).hex[:6]


def as_path(name: str, value: object) -> Path:
    text = os.fspath(value) if isinstance(value, str | os.PathLike) else ""
    if (
        not text
        or "\0" in text
        or max(len(os.fsencode(part)) for part in (".", *Path(text).parts)) > 255
    ):
        raise ValueError(f"{name} must be the path of a file or a folder, not {value!r:.200}")
    return Path(os.path.expanduser(text))  # noqa: PTH111 (it leaves a name such as ~draft alone)


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """A file under a temporary name, flushed to disk and renamed at the end. On failure the old file stays."""
    path.parent.mkdir(parents=True, exist_ok=True)
    for left in path.parent.glob(
        f"{glob.escape(path.name)}.{HOST}_*_*.partial"
    ):  # by a writer that was killed
        if (process := left.name.split("_")[-2]).isdecimal() and not psutil.pid_exists(
            int(process)
        ):
            left.unlink(missing_ok=True)
    partial = path.with_name(f"{path.name}.{HOST}_{os.getpid()}_{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, f"could not write {path}: {error.strerror}") from error
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes | str) -> None:
    """`writing`, for content that is already in memory."""
    with writing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)
