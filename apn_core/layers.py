"""One translation between two layers of tokens (section 4.3).

A tensor that does not depend on the image, such as a layer of learned queries, has a batch
axis of 1 and is broadcast, so the work on it is done once a batch.
"""

import torch
from torch import Tensor, nn

from apn_core.config import Config

START_SCALE = 0.3  # of learned queries, positions and the embedding; docs/recipe.md gives the reasons
BRANCH_SCALE = 0.1  # of what self-attention and feed-forward blocks first add to their input


def attend(queries: Tensor, keys: Tensor, values: Tensor, heads: int) -> tuple[Tensor, Tensor]:
    """softmax(Q Kᵀ / √d) V in each head.

    Takes (batch or 1, targets, dim) queries and (batch, sources, dim) keys and values.
    Returns (batch, targets, dim) mixtures and (batch, heads, targets, sources) weights.
    """
    q, k, v = (x.unflatten(-1, (heads, -1)).transpose(1, 2) for x in (queries, keys, values))
    weights = (q * q.shape[-1] ** -0.5 @ k.mT).softmax(dim=-1)
    return (weights @ v).transpose(1, 2).flatten(2), weights


class SelfAttention(nn.Module):
    def __init__(self, dim: int, heads: int) -> None:
        super().__init__()
        self.heads, self.attend = heads, attend
        self.norm = nn.LayerNorm(dim)
        self.query_key_value = nn.Linear(dim, 3 * dim)
        self.out = nn.Linear(dim, dim)
        nn.init.normal_(self.query_key_value.weight, std=dim**-0.5)
        nn.init.normal_(self.out.weight, std=BRANCH_SCALE * dim**-0.5)

    def forward(self, tokens: Tensor) -> Tensor:
        queries, keys, values = self.query_key_value(self.norm(tokens)).chunk(3, dim=-1)
        mixed, _ = self.attend(queries, keys, values, self.heads)
        return tokens + self.out(mixed)


class CrossAttention(nn.Module):
    def __init__(self, dim: int, heads: int, sharpness: float) -> None:
        super().__init__()
        self.heads, self.attend = heads, attend
        self.norm_target = nn.LayerNorm(dim)
        self.norm_source = nn.LayerNorm(dim)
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

    def forward(self, target: Tensor, source: Tensor) -> tuple[Tensor, Tensor]:
        keys, values = self.key_value(self.norm_source(source)).chunk(2, dim=-1)
        mixed, weights = self.attend(self.query(self.norm_target(target)), keys, values, self.heads)
        return target + self.out(mixed), weights.mean(dim=1)


class FeedForward(nn.Module):
    def __init__(self, dim: int, expansion: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(dim)
        self.expand = nn.Linear(dim, expansion * dim)
        self.out = nn.Linear(expansion * dim, dim)
        with torch.no_grad():
            self.out.weight.mul_(BRANCH_SCALE)

    def forward(self, tokens: Tensor) -> Tensor:
        return tokens + self.out(self.expand(self.norm(tokens)).relu())


class Translation(nn.Module):
    """A transformer's encoder layer on the source, then its decoder layer on the target."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.source_attention = SelfAttention(config.dim, config.heads)
        self.source_feed_forward = FeedForward(config.dim, config.expansion)
        self.target_attention = SelfAttention(config.dim, config.heads)
        self.cross_attention = CrossAttention(config.dim, config.heads, config.sharpness)
        self.target_feed_forward = FeedForward(config.dim, config.expansion)
        for module in self.modules():
            if isinstance(module, nn.Linear):
                nn.init.zeros_(module.bias)

    def forward(self, source: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        """The target's activations, and the (batch, targets, sources) attention, mean of heads."""
        source = self.source_feed_forward(self.source_attention(source))
        target, attention = self.cross_attention(self.target_attention(target), source)
        return self.target_feed_forward(target), attention
