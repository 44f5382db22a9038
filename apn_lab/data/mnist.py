"""Finding MNIST's four files, and checking them against the official checksums."""

import gzip
import hashlib
import os
import subprocess
import sys
import tempfile
import warnings
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from apn_core.files import write_atomically
from apn_lab.system import paths

MD5 = {  # after gunzip
    "train-images-idx3-ubyte": "6bbc9ace898e44ae57da46a324031adb",
    "train-labels-idx1-ubyte": "a25bea736e30d166cdddb491f175f624",
    "t10k-images-idx3-ubyte": "2646ac647ad5339dbf082846283269ea",
    "t10k-labels-idx1-ubyte": "27ae3e4e09519cfbb04c329615203637",
}
DOWNLOAD_SECONDS = 60.0
MIRRORS: Sequence[str] = ()  # empty means torchvision's own
DOWNLOAD = """
import socket, sys
from torchvision.datasets import MNIST
socket.setdefaulttimeout(10)
MNIST.mirrors = sys.argv[2:] or MNIST.mirrors
MNIST(sys.argv[1], download=True)
"""


class DataError(ValueError):
    """A data file is missing or is not what it should be."""


def read_checked(folder: Path, name: str, dataset: str = "MNIST", md5: str = "") -> bytes | None:
    """A sound copy of file `name` from `folder` or torchvision's layout inside it. None if there is no copy."""
    places = [where / (name + suffix) for where in (folder, folder / dataset / "raw") for suffix in ("", ".gz")]
    found = [path for path in places if path.is_file()]
    for path in found:
        with suppress(EOFError, gzip.BadGzipFile, zlib.error):
            content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
            if hashlib.md5(content, usedforsecurity=False).hexdigest() == (md5 or MD5[name]):
                return content
    if found:
        raise DataError(f"{found[0]} is truncated or damaged: it does not have {dataset}'s checksum")
    return None


def download(folder: Path) -> None:
    """Try torchvision's download. It has no timeout of its own, so it runs in a process that can be ended."""
    with suppress(subprocess.TimeoutExpired):
        command = [sys.executable, "-c", DOWNLOAD, str(folder), *MIRRORS]
        subprocess.run(command, timeout=DOWNLOAD_SECONDS, capture_output=True, stdin=subprocess.DEVNULL, check=False)


def fill_cache(folder: Path) -> None:
    """Put all four files in `folder`, from a download."""
    with tempfile.TemporaryDirectory() as downloads:
        download(Path(downloads))
        for name in MD5:
            if not (content := read_checked(Path(downloads), name)):
                raise DataError(f"{name} could not be downloaded and is not in {paths.SHIPPED_MNIST}: set APN_DATA")
            write_atomically(folder / name, content)


def read(name: str) -> bytes:
    """One verified file: from `APN_DATA`, else the checkout's copy, else the cache, else a download.

    A damaged file in the cache is replaced. One in `APN_DATA` is the user's, so it is only named.
    """
    if chosen := os.environ.get("APN_DATA"):
        if content := read_checked(Path(chosen).expanduser(), name):
            return content
        raise DataError(f"APN_DATA is {chosen}, but neither {name} nor {name}.gz is there")
    folder = paths.cache() / "mnist"
    for place in (paths.SHIPPED_MNIST, folder):
        try:
            if content := read_checked(place, name):
                return content
        except DataError as error:
            warnings.warn(f"{error}; looking for another copy", stacklevel=2)
    fill_cache(folder)
    return (folder / name).read_bytes()
