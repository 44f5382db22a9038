"""The tokens of one layer, and their choice of parents.

Most tiles are blank and most nodes are idle, so only the tokens in use are computed. Each image's
are listed first, and the lists of a batch are padded to one length.
"""

from dataclasses import dataclass

from torch import Tensor

NEVER = -1e4  # a score that no softmax picks
GROUND = 0  # the node of the lowest layer that takes the blank tiles, and draws them blank


def take(values: Tensor, index: Tensor) -> Tensor:
    """The rows `index` (batch, picked) of `values` (batch, rows, width)."""
    return values.gather(1, index[..., None].expand(-1, -1, values.shape[2]))


def list_used(used: Tensor) -> tuple[Tensor, Tensor]:
    """List each image's used tokens, and pad with unused ones to the length of the longest list.

    Takes a (batch, size) mask. Returns the (batch, tokens) numbers, and which are not padding.
    """
    longest = max(1, int(used.sum(dim=1).max()))
    used_first = used.byte().argsort(dim=1, descending=True, stable=True)
    index = used_first[:, :longest]
    return index, used.gather(1, index)


def unpad(values: Tensor, used: Tensor) -> Tensor:
    """`values[used]`, with a faster gradient: (batch, tokens, width) becomes (rows, width)."""
    places = used.flatten().nonzero()[:, 0]
    return values.flatten(0, 1).index_select(0, places)


def pad(rows: Tensor, used: Tensor) -> Tensor:
    """The inverse of `unpad`, with zeros for the padding."""
    places = used.flatten().nonzero()[:, 0]
    values = rows.new_zeros(used.numel(), rows.shape[1])
    values.index_copy_(0, places, rows)
    return values.unflatten(0, used.shape)


@dataclass
class Layer:
    """The tokens that a batch uses, out of a layer of `size`."""

    size: int
    index: Tensor  # (batch, tokens): their numbers
    used: Tensor  # (batch, tokens): False for padding
    values: Tensor  # (batch, tokens, dim)
    moments: Tensor  # (batch, tokens, 6), zero for padding

    def spread(self, values: Tensor) -> Tensor:
        """From (batch, tokens, width) to (batch, size, width), with zeros for unused tokens."""
        whole = values.new_zeros(len(values), self.size, values.shape[2])
        places = self.index[..., None].expand_as(values)
        return whole.scatter_(1, places, values * self.used[..., None])

    def activations(self) -> Tensor:
        """(batch, size, dim): the values, with a place for every token of the layer."""
        return self.spread(self.values)


@dataclass
class Choice:
    """How the tokens of one layer chose their parents."""

    children: Layer
    scores: Tensor  # (batch, parents, tokens)
    attention: Tensor  # the softmax of the scores over parents
    parents: Tensor  # (batch, tokens): the winners
    kin: Tensor  # (batch, tokens, 16): unit vectors that are alike for children of one parent

    def spread_attention(self) -> Tensor:
        """(batch, parents, size) attention, with zeros for the children that are not in use."""
        return self.children.spread(self.attention.mT).mT

    def full_attention(self) -> Tensor:
        """(batch, parents, size) attention. Blank tiles and unused nodes go to the first parent."""
        attention = self.spread_attention()
        attention[:, GROUND] += ~attention.any(dim=1)
        return attention
