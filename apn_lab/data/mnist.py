"""Finding MNIST's four files, and checking them against the official checksums.

torchvision downloads them. Its own check leaves out the unpacked files, so it would read a
truncated one for ever.
"""

import gzip
import hashlib
import os
import socket
import tempfile
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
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
    """Read a sound copy of a file, gzipped or not, from `folder` or torchvision's layout inside it.

    Returns None if there is no copy, and raises if every copy is damaged.
    """
    places = []
    for parent in (folder, folder / dataset / "raw"):
        places += [parent / name, parent / f"{name}.gz"]
    copies = [path for path in places if path.is_file()]
    if not copies:
        return None

    for path in copies:
        with suppress(EOFError, gzip.BadGzipFile, zlib.error):
            content = path.read_bytes()
            if path.suffix == ".gz":
                content = gzip.decompress(content)
            checksum = hashlib.md5(content, usedforsecurity=False).hexdigest()
            if checksum == (md5 or MD5[name]):
                return content
    raise DataError(f"{copies[0]} is truncated or damaged: it does not have {dataset}'s checksum")


@contextmanager
def network_timeout(seconds: float) -> Iterator[None]:
    """Give up on a server that is silent for so long. torchvision would wait for ever."""
    before = socket.getdefaulttimeout()
    socket.setdefaulttimeout(seconds)
    try:
        yield
    finally:
        socket.setdefaulttimeout(before)


def download(folder: Path) -> None:
    """Put all four files in `folder`. Each appears whole, so processes may do this at once."""
    # It takes seconds to import, and a checkout never needs it.
    from torchvision.datasets import MNIST

    try:
        with network_timeout(SILENCE), tempfile.TemporaryDirectory() as root:
            raw = Path(MNIST(root, download=True).raw_folder)
            for name in MD5:
                write_atomically(folder / name, (raw / name).read_bytes())
    except (OSError, RuntimeError) as error:
        raise DataError(
            f"MNIST could not be downloaded, so set APN_DATA to a folder with it: {error}"
        ) from error


def read(name: str) -> bytes:
    """Read one verified file: from `APN_DATA`, else the checkout, else the cache, else a download.

    A damaged file in the cache is replaced. One in `APN_DATA` is the user's, so it is only named.
    """
    users_folder = os.environ.get("APN_DATA")
    if users_folder:
        content = read_checked(Path(users_folder).expanduser(), name)
        if content is None:
            raise DataError(
                f"APN_DATA is {users_folder}, but neither {name} nor {name}.gz is there"
            )
        return content

    cache = paths.cache() / "mnist"
    for folder in (paths.SHIPPED_MNIST, cache):
        try:
            content = read_checked(folder, name)
        except DataError as error:
            warnings.warn(f"{error}; looking for another copy", stacklevel=2)
            continue
        if content is not None:
            return content
    download(cache)
    return (cache / name).read_bytes()
