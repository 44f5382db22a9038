"""A vocabulary as a tensor of bytes, so that it is saved and loaded with the weights.

Each name takes a row of UTF-8, padded with zeros. A longer name goes on in further rows.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

ROW = 24  # bytes
# UTF-8 never has these bytes, so no name can be mistaken for them.
CONTINUED = b"\xff"  # ends a row whose name goes on in the next
ZERO = b"\xc0\x80"  # a NUL within a name, which is not padding


def pack(names: Sequence[str]) -> Tensor:
    """(rows, ROW) bytes that hold any strings."""
    rows = []
    for name in names:
        encoded = name.encode("utf-8", "surrogatepass").replace(b"\0", ZERO)
        start = 0
        while len(encoded) - start > ROW:
            rows.append(encoded[start : start + ROW - 1] + CONTINUED)
            start += ROW - 1
        rows.append(encoded[start:].ljust(ROW, b"\0"))
    return torch.frombuffer(bytearray().join(rows), dtype=torch.uint8).view(-1, ROW).clone()


def unpack(packed: bytes) -> list[str]:
    """The strings in the bytes of a tensor that `pack` made."""
    names = []
    encoded = bytearray()
    for start in range(0, len(packed), ROW):
        row = packed[start : start + ROW]
        if row.endswith(CONTINUED):
            encoded += row[:-1]
        else:
            encoded += row.rstrip(b"\0")
            names.append(encoded.replace(ZERO, b"\0").decode("utf-8", "surrogatepass"))
            encoded.clear()
    return names
