"""One level of the tree, going up and going down, and the blocks by which tokens read others."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from apn_core.config import Config
from apn_core.parse import Routing, routed
from apn_lab.extras.digit_trees.network import geometry
from apn_lab.extras.digit_trees.network.claims import claims
from apn_lab.extras.digit_trees.network.tokens import (
    GROUND,
    NEVER,
    Choice,
    Layer,
    list_used,
    pad,
    take,
    unpad,
)
from apn_lab.extras.digit_trees.options import Tree

# A score is a cosine times this. Unbounded scores would let one parent take every child.
SHARPNESS = 8.0
KIN_DIM = 16  # numbers in the vector by which children of one parent know each other
USUAL_CHILDREN = 3  # a parent divides the sum of its children by this, whatever their number
FREE = -1  # in place of an edge: the down pass chooses this child's parent


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.LayerNorm(inputs),
        nn.Linear(inputs, hidden),
        nn.ReLU(),
        nn.Linear(hidden, outputs),
    )


def convolution(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel_size=3, stride=stride, padding=1, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(),
    )


def attend_to_parents(scores: Tensor, used: Tensor, routing: Routing | None) -> Tensor:
    """The softmax over parents of (batch, parents, tokens) scores, or `routing` in its place."""
    if routing is None or not used.any():
        return scores.softmax(dim=1)
    # A routing may look across children, so it sees each image alone, with no padding.
    images = unpad(scores.mT, used).split(used.sum(dim=1).tolist())  # (children, parents) each
    weights = [routed(routing, image[None])[0] for image in images if len(image)]
    attention = pad(torch.cat(weights), used).mT
    return attention * (scores > NEVER / 2)


class Surroundings(nn.Module):
    """A small U-Net over the grid of tiles, with `scales` grids, each half as fine as the last.

    The grid of `level` has `level * step` channels. The whole gives `2 * step` channels a tile.
    """

    def __init__(self, inputs: int, step: int, scales: int, level: int = 1) -> None:
        super().__init__()
        width = level * step
        is_finest = level == 1
        self.first = convolution(inputs, width, stride=1 if is_finest else 2)
        self.second = convolution(width, width)
        self.last = convolution(width, width)
        self.coarser = Surroundings(width, step, scales, level + 1) if level < scales else None
        self.out = nn.Conv2d(width, 2 * step if is_finest else inputs, kernel_size=1)

    def forward(self, grid: Tensor) -> Tensor:
        grid = self.first(grid)  # (batch, width, rows, columns)
        grid = grid + self.second(grid)
        if self.coarser:
            grid = grid + F.interpolate(self.coarser(grid), grid.shape[2:])
        return self.out(grid + self.last(grid))


class Block(nn.Module):
    """Self-attention, then a feed-forward layer."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        dim = config.dim
        self.query_key_value = nn.Sequential(nn.LayerNorm(dim), nn.Linear(dim, 3 * dim))
        self.out = nn.Linear(dim, dim)
        self.feed_forward = mlp(dim, config.expansion * dim, dim)

    def forward(self, rows: Tensor, used: Tensor, bias: Tensor) -> Tensor:
        """Takes unpadded (rows, dim) tokens, and a (batch, heads, tokens, tokens) score bias."""
        heads = bias.shape[1]
        joined = pad(self.query_key_value(rows), used)  # (batch, tokens, 3 * dim)
        joined = joined.unflatten(2, (3, heads, -1))  # (batch, tokens, 3, heads, dim / heads)
        queries, keys, values = (part.transpose(1, 2) for part in joined.unbind(dim=2))
        mixed = F.scaled_dot_product_attention(queries, keys, values, bias)
        mixed = mixed.transpose(1, 2).flatten(2)  # (batch, tokens, dim)
        rows = rows + self.out(unpad(mixed, used))
        return rows + self.feed_forward(rows)


class Up(nn.Module):
    """Learned queries compete for each child, and each gathers only the children that it wins."""

    def __init__(self, config: Config, options: Tree, level: int) -> None:
        super().__init__()
        self.options = options
        self.heads = config.heads
        self.is_lowest = level == 0
        if options.scales:  # the tiles have read each other already, by convolutions
            depth = 0 if self.is_lowest else options.depth
        else:
            depth = options.depth if self.is_lowest else 1

        dim = config.dim
        self.blocks = nn.ModuleList(Block(config) for _ in range(depth))
        self.norm = nn.LayerNorm(dim)
        self.queries = nn.Parameter(0.3 * torch.randn(config.layers[level], dim))
        self.key = nn.Linear(dim, dim)
        self.kin = nn.Linear(dim, KIN_DIM)
        self.value = nn.Linear(dim, dim)
        self.nearness = nn.Parameter(torch.tensor(0.3))  # the weight of a child's fit to an ellipse
        self.pose = nn.Linear(6, dim)
        self.feed_forward = mlp(dim, 2 * config.expansion * dim, dim)

    def forward(self, children: Layer, routing: Routing | None = None) -> tuple[Layer, Choice]:
        """The layer of parents, and how the children chose them."""
        mixed = self.mix(children)
        choice = self.choose(children, mixed, routing)
        return self.gather(choice, mixed), choice

    def mix(self, children: Layer) -> Tensor:
        """(batch, tokens, dim): the children after they have read each other."""
        if not self.blocks:
            return self.norm(children.values) * children.used[..., None]

        # Scores fall with distance. The first head sees all alike, and the last only the near.
        centres = geometry.centre(children.moments)
        distances = torch.cdist(centres, centres, compute_mode="donot_use_mm_for_euclid_dist")
        slopes = 1.5 * torch.linspace(0, 1, self.heads, device=centres.device).square()
        padding = NEVER * ~children.used[:, None, None]  # (batch, 1, 1, tokens)
        bias = torch.addcmul(padding, -slopes[:, None, None], distances[:, None])

        rows = unpad(children.values, children.used)
        for block in self.blocks:
            rows = block(rows, children.used, bias)
        return pad(self.norm(rows), children.used)

    def choose(self, children: Layer, mixed: Tensor, routing: Routing | None = None) -> Choice:
        """Each child picks a parent by content, and then again by what the parents gathered."""
        options = self.options
        queries = SHARPNESS * F.normalize(self.queries, dim=1)  # (parents, dim)
        keys = F.normalize(self.key(mixed), dim=2)  # (batch, tokens, dim)
        content = queries @ keys.mT  # (batch, parents, tokens)
        if self.is_lowest:  # these tiles all have ink, so none may choose the ground
            content = content.index_fill(1, children.index.new_tensor([GROUND]), NEVER)
        kin = F.normalize(self.kin(mixed), dim=2)  # (batch, tokens, KIN_DIM)
        ink = geometry.mass(children.moments)  # (batch, tokens)

        scores = content
        if options.claim:
            claimed_kin = claims(content, kin, ink, options.claim)
            content = content + NEVER * ~claimed_kin.any(dim=2, keepdim=True)
            scores = content + options.kinship * claimed_kin @ kin.mT

        for _ in range(options.rounds):
            # A child is drawn to a parent whose ellipse it fits, and whose children are its kin.
            attention = attend_to_parents(scores, children.used, routing)
            gathered = attention @ children.moments  # (batch, parents, 6)
            shares = attention * ink[:, None] / (gathered[..., :1] + 1e-3)  # of a parent's ink
            scores = content + self.nearness * geometry.likelihood(gathered, children.moments)
            mean_kin = shares @ kin  # (batch, parents, KIN_DIM)
            scores = scores + options.kinship * mean_kin @ kin.mT

        attention = attend_to_parents(scores, children.used, routing)
        preference = scores
        if routing is not None:  # it need not keep the order of the scores
            preference = attention.masked_fill(scores < NEVER / 2, -1)
        parents = preference.detach().max(dim=1).indices
        return Choice(children, scores, attention, parents, kin)

    def gather(self, choice: Choice, mixed: Tensor) -> Layer:
        """Each parent that has won a child: its query, its children's values and their pose."""
        children = choice.children
        soft = choice.attention * children.used[:, None]  # (batch, all parents, tokens)
        hard = torch.zeros_like(soft).scatter_(1, choice.parents[:, None], 1.0)
        hard = hard * children.used[:, None]
        index, used = list_used(hard.sum(dim=2) > 0)

        # The edges are those of the hard choice, but carry the gradient of the soft one.
        edges = take(hard + (soft - soft.detach()), index)  # (batch, parents, tokens)
        moments = take(hard, index) @ children.moments  # (batch, parents, 6)
        count: Tensor | int = USUAL_CHILDREN
        if self.options.claim:
            count = edges.detach().sum(dim=2, keepdim=True).clamp(min=1)

        values = F.embedding(index, self.queries)  # (batch, parents, dim)
        values = values + self.value(edges @ mixed / count)
        values = values + self.pose(geometry.pose(moments))
        rows = unpad(values, used)
        values = pad(rows + self.feed_forward(rows), used)
        return Layer(len(self.queries), index, used, values, moments)


class Descent(NamedTuple):
    """What each child gets from one level of the down pass."""

    values: Tensor  # (batch, children, dim): its query plus its parent, before the feed-forward
    scores: Tensor  # (batch, children, parents): the down pass's own guess of the edges
    parents: Tensor  # (batch, children): the edges that were followed
    used: Tensor  # (batch, children): False under a parent that is not in use


class Down(nn.Module):
    """Each child's learned query picks one parent, and the child is made from the two."""

    def __init__(self, config: Config, queries: Tensor, outputs: int) -> None:
        super().__init__()
        dim = config.dim
        self.queries = nn.Parameter(queries)
        self.norm = nn.LayerNorm(dim)
        self.key = nn.Linear(dim, dim)
        self.feed_forward = mlp(dim, 2 * config.expansion * dim, outputs)

    def forward(self, parents: Tensor, edges: Tensor | None) -> Descent:
        """Hand (batch, parents, dim) activations down `edges`, or down the best-scoring ones."""
        in_use = parents.any(dim=2)  # a parent that is not in use is all zeros
        scores = self.key(self.queries) @ self.norm(parents).mT / 4
        scores = scores + NEVER * ~in_use[:, None]
        chosen = scores.detach().max(dim=2).indices
        if edges is not None:
            chosen = torch.where(edges == FREE, chosen, edges)
        values = self.queries + take(self.norm(parents), chosen)
        return Descent(values, scores, chosen, in_use.gather(1, chosen))
