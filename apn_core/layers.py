"""One translation between two layers of tokens (section 4.3).

A tensor that does not depend on the image, such as a layer of learned queries, has a batch
axis of 1 and is broadcast, so the work on it is done once a batch.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from apn_core.config import Config

START_SCALE = 0.3  # of learned queries, positions and the embedding; docs/recipe.md gives the reasons
BRANCH_SCALE = 0.1  # of what self-attention and feed-forward blocks first add to their input

Routing = Callable[[Tensor], Tensor]  # scores -> weights, both (..., queries, keys)


def routed(routing: Routing, scores: Tensor) -> Tensor:
    weights = routing(scores)
    if not isinstance(weights, Tensor) or weights.shape != scores.shape:
        raise ValueError(f"routing must return a tensor shaped like its scores, {tuple(scores.shape)}")
    return weights.to(scores.dtype)


def attend(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    heads: int,
    dropout: nn.Dropout | None = None,
    routing: Routing | None = None,
) -> tuple[Tensor, Tensor]:
    """softmax(Q Kᵀ / √d) V in each head, or `routing` in place of the softmax.

    Takes (batch or 1, targets, dim) queries and (batch, sources, dim) keys and values.
    Returns (batch, targets, dim) mixtures and (batch, heads, targets, sources) weights, from before any dropout.
    """
    q, k, v = (x.unflatten(-1, (heads, -1)).transpose(1, 2) for x in (queries, keys, values))
    scores = q * q.shape[-1] ** -0.5 @ k.mT
    weights = scores.softmax(dim=-1) if routing is None else routed(routing, scores)
    return ((dropout(weights) if dropout else weights) @ v).transpose(1, 2).flatten(2), weights


class Residual(nn.Module):
    """A block that adds to its input, with a layer norm on what it reads or, in a post-norm layer, on the sum."""

    def __init__(self, dropout: float, post_norm: bool) -> None:
        super().__init__()
        self.dropout, self.post_norm = nn.Dropout(dropout), post_norm

    def options(self, routing: Routing | None = None) -> dict[str, Any]:
        """Those of `attend`'s last arguments that are in use, so that a function of four can stand in for it."""
        dropout = self.dropout if self.training and self.dropout.p else None
        return {name: value for name, value in (("dropout", dropout), ("routing", routing)) if value is not None}

    def read(self, tokens: Tensor, norm: nn.Module) -> Tensor:
        return tokens if self.post_norm else norm(tokens)

    def add(self, tokens: Tensor, branch: Tensor, norm: nn.Module) -> Tensor:
        total = tokens + self.dropout(branch)
        return norm(total) if self.post_norm else total


class SelfAttention(Residual):
    def __init__(self, dim: int, heads: int, dropout: float = 0.0, post_norm: bool = False) -> None:
        super().__init__(dropout, post_norm)
        self.heads, self.attend = heads, attend
        self.norm = nn.LayerNorm(dim)
        self.query_key_value = nn.Linear(dim, 3 * dim)
        self.out = nn.Linear(dim, dim)
        nn.init.normal_(self.query_key_value.weight, std=dim**-0.5)
        nn.init.normal_(self.out.weight, std=BRANCH_SCALE * dim**-0.5)

    def forward(self, tokens: Tensor) -> Tensor:
        queries, keys, values = self.query_key_value(self.read(tokens, self.norm)).chunk(3, dim=-1)
        mixed, _ = self.attend(queries, keys, values, self.heads, **self.options())
        return self.add(tokens, self.out(mixed), self.norm)


class CrossAttention(Residual):
    def __init__(self, dim: int, heads: int, sharpness: float, dropout: float = 0.0, post_norm: bool = False) -> None:
        super().__init__(dropout, post_norm)
        self.heads, self.attend = heads, attend
        self.norm_target = nn.LayerNorm(dim)
        self.norm_source = nn.Identity() if post_norm else nn.LayerNorm(dim)
        self.query = nn.Linear(dim, dim)
        self.key_value = nn.Linear(dim, 2 * dim)
        self.out = nn.Linear(dim, dim)
        # Queries and keys start as one matrix, so a parent that picks a child going up is
        # picked by that child going down. The output starts by undoing the values.
        match = torch.randn(dim, dim) * (sharpness / dim) ** 0.5
        rotation = nn.init.orthogonal_(torch.empty(dim, dim))
        with torch.no_grad():
            self.query.weight.copy_(match)
            self.key_value.weight.copy_(torch.cat([match, rotation]))
            self.out.weight.copy_(START_SCALE * rotation.T)

    def forward(
        self, target: Tensor, source: Tensor, routing: Routing | None = None, by_head: bool = False
    ) -> tuple[Tensor, Tensor]:
        keys, values = self.key_value(self.norm_source(source)).chunk(2, dim=-1)
        queries = self.query(self.read(target, self.norm_target))
        mixed, weights = self.attend(queries, keys, values, self.heads, **self.options(routing))
        return self.add(target, self.out(mixed), self.norm_target), weights if by_head else weights.mean(dim=1)


class FeedForward(Residual):
    def __init__(self, dim: int, expansion: int, dropout: float = 0.0, post_norm: bool = False) -> None:
        super().__init__(dropout, post_norm)
        self.norm = nn.LayerNorm(dim)
        self.expand = nn.Linear(dim, expansion * dim)
        self.out = nn.Linear(expansion * dim, dim)
        with torch.no_grad():
            self.out.weight.mul_(BRANCH_SCALE)

    def forward(self, tokens: Tensor) -> Tensor:
        hidden = self.dropout(self.expand(self.read(tokens, self.norm)).relu())
        return self.add(tokens, self.out(hidden), self.norm)


class Translation(nn.Module):
    """A transformer's encoder layer on the source, then its decoder layer on the target."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        dim, block = config.dim, (config.dropout, config.post_norm)
        self.source_attention = SelfAttention(dim, config.heads, *block)
        self.source_feed_forward = FeedForward(dim, config.expansion, *block)
        self.target_attention = SelfAttention(dim, config.heads, *block)
        self.cross_attention = CrossAttention(dim, config.heads, config.sharpness, *block)
        self.target_feed_forward = FeedForward(dim, config.expansion, *block)
        for module in self.modules():
            if isinstance(module, nn.Linear):
                nn.init.zeros_(module.bias)

    def forward(self, source: Tensor, target: Tensor, **options: Any) -> tuple[Tensor, Tensor]:
        """The target's activations, and the (batch, targets, sources) attention, mean of heads by default."""
        source = self.source_feed_forward(self.source_attention(source))
        target, attention = self.cross_attention(self.target_attention(target), source, **options)
        return self.target_feed_forward(target), attention
