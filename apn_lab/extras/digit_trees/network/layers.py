"""One level of the tree, going up and going down. Only the tokens in use are computed."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from apn_core.config import Config
from apn_core.parse import Routing, routed
from apn_lab.extras.digit_trees.network import geometry
from apn_lab.extras.digit_trees.options import Tree

NEVER = -1e4  # a score that no softmax picks
GROUND = 0  # the node of the lowest layer that takes the blank tiles, and draws them blank
SHARPNESS = 8.0  # scale of the cosine between a query and a key. Unbounded scores let one parent take every child
SPECK = 0.25  # less ink than this, four pixels, is not worth a query of its own


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.LayerNorm(inputs), nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs)
    )


def take(values: Tensor, index: Tensor) -> Tensor:
    """Rows `index` (batch, picked) of `values` (batch, rows, width)."""
    return values.gather(1, index[..., None].expand(-1, -1, values.shape[2]))


def in_front(used: Tensor) -> tuple[Tensor, Tensor]:
    """Each image's used tokens, padded with unused ones to the longest list: their numbers, and which are used."""
    index = used.byte().argsort(dim=1, descending=True, stable=True)[
        :, : max(1, int(used.sum(dim=1).max()))
    ]
    return index, used.gather(1, index)


def padded(rows: Tensor, used: Tensor) -> Tensor:
    """The inverse of `values[used]`, with zeros elsewhere."""
    places = used.flatten().nonzero()[:, 0]
    return (
        rows.new_zeros(used.numel(), rows.shape[1])
        .index_copy_(0, places, rows)
        .unflatten(0, used.shape)
    )


def unpadded(values: Tensor, used: Tensor) -> Tensor:
    """`values[used]`, with a faster gradient."""
    return values.flatten(0, 1).index_select(0, used.flatten().nonzero()[:, 0])


@dataclass
class Layer:
    """The tokens that a batch uses, out of a layer of `size`."""

    size: int
    index: Tensor  # (batch, tokens): their numbers
    used: Tensor  # (batch, tokens): False for padding
    values: Tensor  # (batch, tokens, dim)
    moments: Tensor  # (batch, tokens, 6), zero for padding

    def spread(self, values: Tensor) -> Tensor:
        """From (batch, tokens, width) to (batch, size, width), with zeros for the tokens that are not in use."""
        whole = values.new_zeros(len(values), self.size, values.shape[2])
        return whole.scatter_(
            1, self.index[..., None].expand_as(values), values * self.used[..., None]
        )


@dataclass
class Choice:
    """How the tokens of one layer chose their parents."""

    children: Layer
    scores: Tensor  # (batch, parents, tokens)
    attention: Tensor  # the softmax of the scores over parents
    parents: Tensor  # (batch, tokens): the winners
    kin: Tensor  # (batch, tokens, 16), unit vectors that are alike for children of one parent

    def in_full(self) -> Tensor:
        """(batch, parents, children) attention. Blank tiles go to the ground, and unused nodes to the first node."""
        attention = self.children.spread(self.attention.mT).mT
        attention[:, GROUND] += ~attention.any(dim=1)
        return attention


def shared_out(scores: Tensor, used: Tensor, routing: Routing | None) -> Tensor:
    """The softmax of (batch, parents, tokens) scores over parents. A routing sees each image alone, with no padding."""
    if routing is None or not used.any():
        return scores.softmax(dim=1)
    images = unpadded(scores.mT, used).split(used.sum(dim=1).tolist())
    weights = torch.cat([routed(routing, image[None])[0] for image in images if len(image)])
    return padded(weights, used).mT * (scores > NEVER / 2)


class Surroundings(nn.Module):
    """A small U-Net: convolutions on a grid of tiles, with what the coarser grids make of it added in between."""

    def __init__(self, inputs: int, step: int, scales: int, level: int = 1) -> None:
        super().__init__()
        width = level * step

        def convolution(inputs: int, stride: int = 1) -> nn.Sequential:
            return nn.Sequential(
                nn.Conv2d(inputs, width, 3, stride, 1, bias=False), nn.BatchNorm2d(width), nn.ReLU()
            )

        self.first, self.second, self.last = (
            convolution(inputs, min(level, 2)),
            convolution(width),
            convolution(width),
        )
        self.coarser = Surroundings(width, step, scales, level + 1) if level < scales else None
        self.out = nn.Conv2d(width, inputs if level > 1 else 2 * step, 1)

    def forward(self, grid: Tensor) -> Tensor:
        grid = self.first(grid)
        grid = grid + self.second(grid)
        if self.coarser:
            grid = grid + F.interpolate(self.coarser(grid), grid.shape[2:])
        return self.out(grid + self.last(grid))


@torch.no_grad()
def claims(content: Tensor, kin: Tensor, ink: Tensor, alike: float) -> Tensor:
    """(batch, parents, 16): the mean kin of the children that each query claims. Most claim none, and get zeros.

    In each turn the kin of the heaviest free child go to the free query that suits them best, until none are left.
    """
    free, across, turns = ink[:, None].clone(), kin.mT.contiguous(), list[Tensor]()
    while not turns or (len(turns) < 2 * content.shape[1] and free.max() > 0):
        group = heaviest = (
            torch.zeros_like(free).scatter_(2, free.argmax(dim=2, keepdim=True), 1.0) * free
        )
        for _ in range(2):
            group = free * (F.normalize(group @ kin, dim=2) @ across > alike)
        turns.append(group)
        free = free * (group + heaviest == 0)
    groups = torch.cat(turns, dim=1)
    masses = groups.sum(dim=2, keepdim=True)
    shares, counts = (
        groups / (masses + 1e-6),
        masses >= masses.amax(dim=1, keepdim=True).clamp(max=SPECK),
    )
    fits, taken, turn = (
        shares @ content.mT,
        torch.zeros_like(content[..., 0]),
        torch.zeros_like(shares @ content.mT),
    )
    for number in range(len(turns)):
        fit, query = (fits[:, number] + NEVER * taken).max(dim=1, keepdim=True)
        taken += turn[:, number].scatter_(
            1, query, (counts[:, number] & (fit > NEVER / 2)).to(turn)
        )
    return turn.mT @ (shares @ kin)


class Block(nn.Module):
    """Self-attention, then a feed-forward layer."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.query_key_value = nn.Sequential(
            nn.LayerNorm(config.dim), nn.Linear(config.dim, 3 * config.dim)
        )
        self.out = nn.Linear(config.dim, config.dim)
        self.feed_forward = mlp(config.dim, config.expansion * config.dim, config.dim)

    def forward(self, rows: Tensor, used: Tensor, bias: Tensor) -> Tensor:
        heads = padded(self.query_key_value(rows), used).unflatten(2, (3, bias.shape[1], -1))
        queries, keys, values = (part.transpose(1, 2) for part in heads.unbind(dim=2))
        mixed = (
            F.scaled_dot_product_attention(queries, keys, values, bias).transpose(1, 2).flatten(2)
        )
        rows = rows + self.out(unpadded(mixed, used))
        return rows + self.feed_forward(rows)


class Up(nn.Module):
    """Learned queries compete for each child, and each gathers only the children that it wins."""

    def __init__(self, config: Config, options: Tree, level: int) -> None:
        super().__init__()
        dim, self.options, self.heads, self.lowest = config.dim, options, config.heads, level == 0
        lowest, upper = (0, options.depth) if options.scales else (options.depth, 1)
        self.blocks = nn.ModuleList(Block(config) for _ in range(lowest if self.lowest else upper))
        self.norm = nn.LayerNorm(dim)
        self.queries = nn.Parameter(0.3 * torch.randn(config.layers[level], dim))
        self.key, self.kin, self.value = (
            nn.Linear(dim, dim),
            nn.Linear(dim, 16),
            nn.Linear(dim, dim),
        )
        self.nearness = nn.Parameter(torch.tensor(0.3))
        self.pose = nn.Linear(6, dim)
        self.feed_forward = mlp(dim, 2 * config.expansion * dim, dim)

    def mix(self, children: Layer) -> Tensor:
        """The children after they have read each other. The first head sees all alike, and the last only the near."""
        if not self.blocks:
            return self.norm(children.values) * children.used[..., None]
        centres = geometry.per_mass(children.moments)[..., 1:3]
        distances = torch.cdist(centres, centres, compute_mode="donot_use_mm_for_euclid_dist")
        slopes = 1.5 * torch.linspace(0, 1, self.heads, device=centres.device).square()
        bias = torch.addcmul(
            NEVER * ~children.used[:, None, None], -slopes[:, None, None], distances[:, None]
        )
        rows = unpadded(children.values, children.used)
        for block in self.blocks:
            rows = block(rows, children.used, bias)
        return padded(self.norm(rows), children.used)

    def choose(self, children: Layer, mixed: Tensor, routing: Routing | None = None) -> Choice:
        """Children choose by content, and then again by what each parent has gathered: its ellipse, and their kin."""
        content = (
            SHARPNESS * F.normalize(self.queries, dim=1) @ F.normalize(self.key(mixed), dim=2).mT
        )
        if self.lowest:
            content = content.index_fill(1, children.index.new_tensor([GROUND]), NEVER)
        kin, scores = F.normalize(self.kin(mixed), dim=2), content
        if self.options.claim:
            claimed = claims(content, kin, children.moments[..., 0], self.options.claim)
            content = content + NEVER * ~claimed.any(dim=2, keepdim=True)
            scores = content + self.options.kinship * claimed @ kin.mT
        for _ in range(self.options.rounds):
            attention = shared_out(scores, children.used, routing)
            gathered = attention @ children.moments
            shares = attention * children.moments[:, None, :, 0] / (gathered[..., :1] + 1e-3)
            scores = content + self.nearness * geometry.likelihood(gathered, children.moments)
            scores = scores + self.options.kinship * (shares @ kin) @ kin.mT
        attention = shared_out(scores, children.used, routing)
        winners = (
            (scores if routing is None else attention.masked_fill(scores < NEVER / 2, -1))
            .detach()
            .max(dim=1)
        )
        return Choice(children, scores, attention, winners.indices, kin)

    def forward(self, children: Layer, routing: Routing | None = None) -> tuple[Layer, Choice]:
        mixed = self.mix(children)
        choice = self.choose(children, mixed, routing)
        soft = choice.attention * children.used[:, None]
        hard = (
            torch.zeros_like(soft).scatter_(1, choice.parents[:, None], 1.0)
            * children.used[:, None]
        )
        index, used = in_front(hard.sum(dim=2) > 0)
        edges = take(
            hard + (soft - soft.detach()), index
        )  # hard, with the gradient of the soft choice
        moments = take(hard, index) @ children.moments
        size = edges.detach().sum(dim=2, keepdim=True).clamp(min=1) if self.options.claim else 3
        values = (
            F.embedding(index, self.queries)
            + self.value(edges @ mixed / size)
            + self.pose(geometry.pose(moments))
        )
        rows = unpadded(values, used)
        return Layer(
            len(self.queries), index, used, padded(rows + self.feed_forward(rows), used), moments
        ), choice


class Down(nn.Module):
    """Each child's learned query picks one parent, and the child is made from the two."""

    def __init__(self, config: Config, queries: Tensor, outputs: int) -> None:
        super().__init__()
        self.queries = nn.Parameter(queries)
        self.norm, self.key = nn.LayerNorm(config.dim), nn.Linear(config.dim, config.dim)
        self.feed_forward = mlp(config.dim, 2 * config.expansion * config.dim, outputs)

    def scores(self, parents: Tensor) -> Tensor:
        """(batch, children, parents). A parent that is all zeros is not in use, and is never picked."""
        return (
            self.key(self.queries) @ self.norm(parents).mT / 4
            + NEVER * ~parents.any(dim=2)[:, None]
        )
