"""A grammar whose symbols are learned queries: the Simple PCFG of Liu, Yang, Kim and Tu (arXiv 2310.14997)."""

from typing import Any

import torch
from torch import Tensor, nn

from apn_core.checks import Nodes, instance, node_indices, whole
from apn_core.contexts import seeded
from apn_core.grammar.chart import Chart, Up
from apn_core.grammar.config import LONGEST, GrammarConfig
from apn_core.grammar.decoding import Branch, best_tree
from apn_core.grammar.members import Linear
from apn_core.grammar.tokens import PLUGINS

FLOOR = 1e-12  # added to every rule, so that no product in the chart underflows
DEPTH = 10  # levels of a tree over which the uses of a query are counted
TRIES = 200  # at drawing a tree of at most LONGEST tokens


def sibling_entropy(root: Tensor, rules: Tensor) -> Tensor:
    """(queries,): the entropy of each query's sibling under the grammar, less that of the average inner query."""
    inner = rules.shape[-2]
    uses = level = root[..., None, :inner]
    for _ in range(DEPTH):
        level = level @ rules[..., :inner].sum(0)
        uses = uses + level
    pairs = (rules[0].mT * uses).double() @ rules[1].double()
    counts = (pairs := pairs + pairs.mT).sum(-1)
    entropy = torch.special.entr(pairs / counts[..., None]).sum(-1)
    usual = (entropy * counts)[..., :inner].sum(-1, keepdim=True) / counts[..., :inner].sum(
        -1, keepdim=True
    )
    return (entropy - usual).flatten().to(rules)


class Grammar(nn.Module):
    """Each inner query attends over all queries twice, for its left child and for its right. A leaf emits a token.

    `tokens` is the plug-in for words or strokes. A batch stacks inputs of one length, each from `tokens.encode`.
    The model holds `members` such grammars. Queries are numbered member by member, and in each the inner ones first.
    """

    def __init__(self, config: GrammarConfig) -> None:
        super().__init__()
        self.config = instance("config", config, GrammarConfig)
        members, dim, self.each = config.members, config.dim, config.inner + config.leaves
        with seeded(config.seed):
            self.queries = nn.Parameter(torch.randn(members * self.each, dim) / dim**0.5)
            self.root = Linear(members, dim, 1)
            self.roles = nn.ModuleList(
                Linear(members, dim, dim) for _ in ("parent", "left", "right")
            )
            self.tokens = PLUGINS[config.tokens](config)
        leans = config.lean * (
            0.5 + (torch.arange(members) + 0.5) / members
        )  # members that differ err differently
        offsets = leans[:, None, None] * (
            torch.arange(self.each) < config.inner
        )  # which the queries can learn to undo
        self.offsets = nn.Buffer(torch.stack([-offsets, offsets]), persistent=False)
        self.known = [torch.empty(0)]  # the last weights that `tables` saw, and its answer

    @property
    def device(self) -> torch.device:
        return self.queries.device

    def by_member(self) -> Tensor:
        return self.queries.unflatten(0, (-1, self.each))

    def attention(self) -> tuple[Tensor, Tensor]:
        """The root's attention (members, queries), and each parent's for its children (2, members, inner, queries)."""
        queries = self.by_member()
        parents, *keys = (queries + role(queries).relu() for role in self.roles)
        rules = parents[:, : self.config.inner] @ torch.stack(keys).mT
        return self.root(parents)[..., 0].softmax(-1) + FLOOR, rules.add_(self.offsets).softmax(
            -1
        ) + FLOOR

    def scores(self, batch: Tensor) -> tuple[Tensor, ...]:
        """All that a chart needs."""
        if (
            instance("batch", batch, Tensor).dim() < 2
            or not batch.numel()
            or batch.shape[1] > LONGEST
        ):
            raise ValueError(
                f"a batch must hold inputs of 1 to {LONGEST} tokens, not have shape {tuple(batch.shape)}"
            )
        leaves, layout = self.tokens.scores(batch.to(self.device), self.by_member())
        return (
            *(self.attention() if torch.is_grad_enabled() else self.tables()[:2]),
            leaves,
            *layout,
        )

    def up(self, batch: Tensor) -> Tensor:
        """(batch,): each input's log-likelihood in nats over all its trees, as a mean of the members."""
        return Up.apply(*self.scores(batch)).mean(0)

    def forward(self, batch: Tensor) -> Tensor:
        return self.up(batch)

    @torch.no_grad()
    def down(self, batch: Tensor) -> Tensor:
        """(batch, start, end, queries): the posterior that a query covers tokens[start:end]. The gradient of `up`."""
        chart = Chart(*self.scores(batch))
        posteriors = chart.total.new_zeros(
            len(batch), chart.n, chart.n + 1, self.config.members, self.each
        )
        shares = torch.full_like(chart.log_likelihood, 1 / self.config.members)
        for width, found in enumerate(chart.down(shares, learn=False)[0], start=1):
            posteriors[..., chart.kinds[width - 1]].diagonal(width, 1, 2).copy_(
                found.permute(2, 0, 3, 1)
            )
        return posteriors.flatten(3)

    @torch.no_grad()
    def tables(self) -> list[Tensor]:
        """`attention` and `variety`, which are computed again only when the weights have changed."""
        now = nn.utils.parameters_to_vector(self.parameters())
        if (now.device, now.dtype) != (self.known[0].device, self.known[0].dtype) or not now.equal(
            self.known[0]
        ):
            self.known = [now, *(attention := self.attention()), sibling_entropy(*attention)]
        return self.known[1:]

    def variety(self) -> Tensor:
        """(queries,): above 0 for a query that has more kinds of sibling than most."""
        return self.tables()[2]

    def parse(self, batch: Tensor, binary: bool = False) -> list[Branch]:
        """Each input's tree with the largest sum of span posteriors. Unless `binary`, strokes keep only real parts."""
        variety = self.variety() if self.config.tokens == "strokes" else None
        trees = [best_tree(posteriors, variety) for posteriors in self.down(batch)]
        return trees if binary else [tree.flat() for tree in trees]

    @torch.no_grad()
    def sample(self, top: Nodes = None, seed: int = 0) -> Branch:
        """A tree drawn downwards from one of the queries `top`, which share the root's attention. None is all."""
        allowed = node_indices("top", top, len(self.queries))
        random = torch.Generator().manual_seed(whole("seed", seed, 0))
        root, rules = (part.cpu() for part in self.attention())

        def pick(weights: Tensor) -> int:
            return int(torch.multinomial(weights, 1, generator=random))

        def grow(query: int, start: int, room: int) -> Branch | None:
            member, own = divmod(query, self.each)
            if own >= self.config.inner:
                return Branch(query, start, start + 1)
            first, second = (member * self.each + pick(side) for side in rules[:, member, own])
            left = grow(first, start, room - 1) if room > 1 else None
            right = left and grow(second, left.end, room - (left.end - start))
            return Branch(query, start, right.end, (left, right)) if left and right else None

        for _ in range(TRIES):
            if tree := grow(allowed[pick(root.flatten()[allowed])], 0, LONGEST):
                return tree
        raise ValueError(
            f"{TRIES} trees in a row grew past {LONGEST} tokens: choose other queries for top"
        )

    @torch.no_grad()
    def generate(self, top: Nodes = None, seed: int = 0) -> Any:
        """The words or strokes of `sample(top, seed)`: the thesis's masked generation."""
        return self.tokens.draw(
            self.sample(top, seed), self.by_member(), torch.Generator().manual_seed(seed + 1)
        )
