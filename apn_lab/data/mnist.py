"""Finding MNIST's four files, and checking them against the official checksums.

torchvision downloads them. Its own check leaves out the unpacked files, so it would read a truncated one for ever.
"""

import gzip
import hashlib
import os
import socket
import tempfile
import warnings
import zlib
from contextlib import suppress
from pathlib import Path

from apn_lab.system import paths
from apn_lab.system.files import write_atomically

MD5 = {  # after gunzip
    "train-images-idx3-ubyte": "6bbc9ace898e44ae57da46a324031adb",
    "train-labels-idx1-ubyte": "a25bea736e30d166cdddb491f175f624",
    "t10k-images-idx3-ubyte": "2646ac647ad5339dbf082846283269ea",
    "t10k-labels-idx1-ubyte": "27ae3e4e09519cfbb04c329615203637",
}
SILENCE = 10.0  # seconds, after which a mirror is given up


class DataError(ValueError):
    """A data file is missing or is not what it should be."""


def read_checked(folder: Path, name: str, dataset: str = "MNIST", md5: str = "") -> bytes | None:
    """A sound copy of file `name` from `folder` or torchvision's layout inside it. None if there is no copy."""
    places = [
        where / (name + suffix)
        for where in (folder, folder / dataset / "raw")
        for suffix in ("", ".gz")
    ]
    found = [path for path in places if path.is_file()]
    for path in found:
        with suppress(EOFError, gzip.BadGzipFile, zlib.error):
            content = (
                gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
            )
            if hashlib.md5(content, usedforsecurity=False).hexdigest() == (md5 or MD5[name]):
                return content
    if found:
        raise DataError(
            f"{found[0]} is truncated or damaged: it does not have {dataset}'s checksum"
        )
    return None


def download(folder: Path) -> None:
    """Put all four files in `folder`. Each appears whole, so several processes may do this at once."""
    from torchvision.datasets import (
        MNIST,  # it takes seconds to import, and a checkout never needs it
    )

    before = socket.getdefaulttimeout()
    socket.setdefaulttimeout(SILENCE)  # torchvision sets none
    try:
        with tempfile.TemporaryDirectory() as root:
            raw = Path(MNIST(root, download=True).raw_folder)
            for name in MD5:
                write_atomically(folder / name, (raw / name).read_bytes())
    except (OSError, RuntimeError) as error:
        raise DataError(
            f"MNIST could not be downloaded, so set APN_DATA to a folder with it: {error}"
        ) from error
    finally:
        socket.setdefaulttimeout(before)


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
    download(folder)
    return (folder / name).read_bytes()
