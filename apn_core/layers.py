"""One translation between two layers of tokens (section 4.3).

The *source* is the layer that is attended to, and the *target* is the layer that attends.

A tensor that does not depend on the image, such as a layer of learned queries, has a batch axis of
1 and is broadcast, so the work on it is done once a batch. Attention is written out, because
`scaled_dot_product_attention` returns no weights, and on a CPU is no faster for so few tokens.
fast_attention/ computes the same thing sooner. Only our own training and scoring of the original
recipe switch it on, and a first reading can skip it.
"""

import math
from dataclasses import replace
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor, nn

from apn_core import fast_attention
from apn_core.config import Config
from apn_core.parse import Routing, routed

# The scale at which learned vectors start. Adam's steps have a fixed size, so small ones move soon.
START_SCALE = 0.3
# Self-attention and feed-forward blocks add only this much at first, to leave the routing intact.
BRANCH_SCALE = 0.1
BANK = 1 << 23  # the fewest entries in dropout's long mask
STARTS = BANK // 2  # the places in it at which a mask may start


@lru_cache(maxsize=8)
def long_mask(rate: float, dtype: torch.dtype, size: int, device: torch.device) -> Tensor:
    """0 for a dropped entry. A kept one is 1 / (1 - rate), or 1 in a type for whole numbers."""
    kept = torch.rand(size, generator=torch.Generator().manual_seed(0)) >= rate
    mask = kept / (1 - rate) if dtype.is_floating_point else kept
    return mask.to(device, dtype)


def random_slice(entries: Tensor, count: int) -> Tensor:
    start = int(torch.randint(STARTS, ()))
    return entries[start : start + count]


class Dropout(nn.Dropout):
    """Each mask is a slice, from a random start, of one long mask.

    So a seed gives the same masks on every device. On a CPU, drawing each mask afresh would also
    take half of a training step.
    """

    cut = staticmethod(random_slice)  # a CUDA graph needs another, which leaves the host out

    @property
    def active(self) -> bool:
        return self.training and self.p > 0

    def mask(self, shape: tuple[int, ...], dtype: torch.dtype, device: torch.device) -> Tensor:
        """A mask for a tensor of `shape`, with its rows padded to a multiple of 8 entries."""
        *rows, width = shape
        stride = 8 * math.ceil(width / 8)  # the recorded runs took their rows this far apart
        count = math.prod(rows) * stride
        size = max(BANK, 1 << (STARTS + count).bit_length())  # a power of 2 that fits any start
        entries = self.cut(long_mask(self.p, dtype, size, device), count)
        return entries.view(*rows, stride)

    def forward(self, x: Tensor) -> Tensor:
        if not self.active:
            return x
        mask = self.mask(x.shape, x.dtype, x.device)
        return x * mask[..., : x.shape[-1]]


class Residual(nn.Module):
    """A block that adds to its input.

    Its layer norm acts on what it reads or, in a post-norm layer, on the sum.
    """

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.heads = config.heads
        self.dropout = Dropout(config.dropout)
        self.post_norm = config.post_norm

    def read(self, tokens: Tensor, norm: nn.Module) -> Tensor:
        return tokens if self.post_norm else norm(tokens)

    def add(self, tokens: Tensor, branch: Tensor, norm: nn.Module) -> Tensor:
        total = tokens + self.dropout(branch)
        return norm(total) if self.post_norm else total

    def by_head(self, tokens: Tensor) -> Tensor:
        """(batch, tokens, dim) -> (batch, heads, tokens, dim / heads)."""
        return tokens.unflatten(-1, (self.heads, -1)).transpose(1, 2)

    def attend(
        self, queries: Tensor, keys: Tensor, values: Tensor, routing: Routing | None
    ) -> tuple[Tensor, Tensor]:
        """softmax(Q Kᵀ / √d) V in each head, or `routing` in place of the softmax.

        Returns the mixtures of values, and the weights from before any dropout.
        """
        if routing is None and fast_attention.suits(queries, keys, self.heads):
            need_weights = isinstance(self, CrossAttention)
            return fast_attention.attend(queries, keys, values, self.dropout, need_weights)

        q = self.by_head(queries)  # (batch or 1, heads, targets, d)
        k = self.by_head(keys)  # (batch, heads, sources, d)
        v = self.by_head(values)  # (batch, heads, sources, d)
        scores = q * q.shape[-1] ** -0.5 @ k.mT  # (batch, heads, targets, sources)
        weights = scores.softmax(dim=-1) if routing is None else routed(routing, scores)
        mixed = self.dropout(weights) @ v  # (batch, heads, targets, d)
        return mixed.transpose(1, 2).flatten(2), weights


class SelfAttention(Residual):
    def __init__(self, config: Config) -> None:
        super().__init__(config)
        dim = config.dim
        self.norm = nn.LayerNorm(dim)
        self.query_key_value = nn.Linear(dim, 3 * dim)
        self.out = nn.Linear(dim, dim)
        nn.init.normal_(self.query_key_value.weight, std=dim**-0.5)
        nn.init.normal_(self.out.weight, std=BRANCH_SCALE * dim**-0.5)

    def forward(self, tokens: Tensor) -> Tensor:
        queries, keys, values = self.query_key_value(self.read(tokens, self.norm)).chunk(3, dim=-1)
        mixed, _ = self.attend(queries, keys, values, None)
        return self.add(tokens, self.out(mixed), self.norm)


class CrossAttention(Residual):
    def __init__(self, config: Config) -> None:
        super().__init__(config)
        dim = config.dim
        self.norm_target = nn.LayerNorm(dim)
        self.norm_source = nn.Identity() if config.post_norm else nn.LayerNorm(dim)
        self.query = nn.Linear(dim, dim)
        self.key_value = nn.Linear(dim, 2 * dim)
        self.out = nn.Linear(dim, dim)
        # Attention starts sharp, since an average of tiles loses their places.
        # Queries and keys start as one matrix, so a parent that picks a child going up is picked
        # by it going down. The output starts by undoing the values.
        match = torch.randn(dim, dim) * (config.sharpness / dim) ** 0.5
        rotation = nn.init.orthogonal_(torch.empty(dim, dim))
        with torch.no_grad():
            self.query.weight.copy_(match)
            self.key_value.weight.copy_(torch.cat([match, rotation]))
            self.out.weight.copy_(START_SCALE * rotation.T)

    def forward(
        self, target: Tensor, source: Tensor, routing: Routing | None = None
    ) -> tuple[Tensor, Tensor]:
        keys, values = self.key_value(self.norm_source(source)).chunk(2, dim=-1)
        queries = self.query(self.read(target, self.norm_target))
        mixed, weights = self.attend(queries, keys, values, routing)
        return self.add(target, self.out(mixed), self.norm_target), weights


class FeedForward(Residual):
    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.norm = nn.LayerNorm(config.dim)
        self.expand = nn.Linear(config.dim, config.expansion * config.dim)
        self.out = nn.Linear(config.expansion * config.dim, config.dim)
        with torch.no_grad():
            self.out.weight.mul_(BRANCH_SCALE)

    def forward(self, tokens: Tensor) -> Tensor:
        # On a plain matrix, autograd lets ReLU work in place, which spares the largest copy.
        rows = self.read(tokens, self.norm).flatten(0, -2)
        hidden = self.dropout(self.expand(rows).relu_())
        return self.add(tokens, self.out(hidden).view_as(tokens), self.norm)


class Translation(nn.Module):
    """A transformer's encoder layer on the source, then its decoder layer on the target."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.source_attention = SelfAttention(config)
        self.source_feed_forward = FeedForward(config)
        self.target_attention = SelfAttention(config)
        self.cross_attention = CrossAttention(config)
        self.target_feed_forward = FeedForward(config)
        for module in self.modules():
            if isinstance(module, nn.Linear):
                nn.init.zeros_(module.bias)
        # With a `depth` above 1, these further layers follow this one.
        self.further = nn.ModuleList(
            Translation(replace(config, depth=1)) for _ in range(config.depth - 1)
        )

    def forward(
        self, source: Tensor, target: Tensor, routing: Routing | None
    ) -> tuple[Tensor, Tensor]:
        """The target's activations, and the last (batch, heads, targets, sources) attention."""
        layers: list[Any] = [self, *self.further]
        for layer in layers:
            source = layer.source_feed_forward(layer.source_attention(source))
        for layer in layers:
            target = layer.target_attention(target)
            target, attention = layer.cross_attention(target, source, routing=routing)
            target = layer.target_feed_forward(target)
        return target, attention
