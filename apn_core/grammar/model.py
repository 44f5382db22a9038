"""A grammar whose symbols are learned queries, and whose rules are their attention for each other.

It is the Simple PCFG of Liu, Yang, Kim and Tu (arXiv 2310.14997). A sentence is parsed so:

1. `tokens.encode` numbers its words.
2. `scores` gives the rules, and each word's log probability under each leaf query.
3. `down` runs the chart (chart.py), for the posterior that each query covers each span.
4. `parse` takes the tree whose spans have the largest sum of posteriors (decoding.py).

Training needs no trees: it raises `up`, the log-likelihood of a sentence over all of its trees.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from apn_core.checks import Nodes, instance, node_indices, whole
from apn_core.contexts import seeded
from apn_core.grammar import chart
from apn_core.grammar.config import LONGEST, GrammarConfig
from apn_core.grammar.decoding import best_tree, without_fragments
from apn_core.grammar.last_result import LastResult
from apn_core.grammar.members import Linear
from apn_core.grammar.sampling import sample_tree
from apn_core.grammar.tokens import PLUGINS
from apn_core.grammar.variety import sibling_entropy
from apn_core.node import Node

FLOOR = 1e-12  # added to every rule, so that no product in the chart underflows


class Tables(NamedTuple):
    """What follows from a grammar's weights alone, whatever its input."""

    root: Tensor
    rules: Tensor
    variety: Tensor


def lean_offsets(config: GrammarConfig) -> Tensor:
    """Make the bias of the rules towards deep right children: (2, members, 1, queries).

    It is added to their scores, so the queries can learn to undo it.
    """
    # From 0.5 to 1.5 times the lean, since members that differ make different mistakes.
    strengths = 0.5 + (torch.arange(config.members) + 0.5) / config.members
    offsets = torch.zeros(config.members, 1, config.inner + config.leaves)
    offsets[..., : config.inner] = config.lean * strengths[:, None, None]
    return torch.stack([-offsets, offsets])  # on the left and on the right


class Grammar(nn.Module):
    """Several grammars, called members, that learn side by side and pool their posteriors.

    An inner query (a nonterminal) attends over all of its member's queries twice: for its left
    child and for its right. A leaf query (a preterminal) emits one token. Queries are numbered
    member by member, and in each the inner ones come first.

    `tokens` is the plug-in for one kind of token, such as words or strokes. A batch stacks inputs
    of one length, each from `tokens.encode`.
    """

    def __init__(self, config: GrammarConfig) -> None:
        super().__init__()
        self.config = instance("config", config, GrammarConfig)
        self.each = config.inner + config.leaves  # queries in each member
        members = config.members
        dim = config.dim
        with seeded(config.seed):
            self.queries = nn.Parameter(torch.randn(members * self.each, dim) / dim**0.5)
            self.root = Linear(members, dim, 1)
            # A query looks different as a parent, as a left child and as a right child.
            self.roles = nn.ModuleList(Linear(members, dim, dim) for _ in range(3))
            self.tokens = PLUGINS[config.tokens](config)
        self.offsets = nn.Buffer(lean_offsets(config), persistent=False)
        self.last_tables: LastResult[Tables] = LastResult()

    @property
    def device(self) -> torch.device:
        return self.queries.device

    def by_member(self) -> Tensor:
        """Group the queries by member: (members, queries, dim)."""
        return self.queries.unflatten(0, (-1, self.each))

    # ---- The rules ----

    def attention(self) -> tuple[Tensor, Tensor]:
        """Compute the probabilities of the root's query, and of each parent's two children.

        They are (members, queries) and (2, members, inner, queries).
        """
        queries = self.by_member()  # (members, queries, dim)
        parents, lefts, rights = (queries + role(queries).relu() for role in self.roles)
        inner_parents = parents[:, : self.config.inner]  # (members, inner, dim)
        keys = torch.stack([lefts, rights])  # (2, members, queries, dim)
        rule_scores = (inner_parents @ keys.mT).add_(self.offsets)  # (2, members, inner, queries)
        root_scores = self.root(parents)[..., 0]  # (members, queries)
        return root_scores.softmax(-1) + FLOOR, rule_scores.softmax(-1) + FLOOR

    @torch.no_grad()
    def tables(self) -> Tables:
        """Give `attention` and `variety`, which are computed again only if the weights changed."""

        def compute() -> Tables:
            root, rules = self.attention()
            return Tables(root, rules, sibling_entropy(root, rules))

        return self.last_tables.get(self.parameters(), compute)

    def variety(self) -> Tensor:
        """Give a number for each query: above 0 if it has more kinds of sibling than most."""
        return self.tables().variety

    def scores(self, batch: Tensor) -> tuple[Tensor, ...]:
        """Gather what the chart needs: (root, rules, leaves, *layouts).

        The first two are `attention`, and the rest are logs from the plug-in. The leaves are
        (members, tokens, batch, leaves). Strokes also have a layout for each width from 2:
        (cuts, members, starts, batch, inner).
        """
        instance("batch", batch, Tensor)
        if batch.dim() < 2 or batch.numel() == 0 or batch.shape[1] > LONGEST:
            shape = tuple(batch.shape)
            raise ValueError(
                f"a batch must hold inputs of 1 to {LONGEST} tokens, not have shape {shape}"
            )
        leaves, layouts = self.tokens.scores(batch.to(self.device), self.by_member())
        if torch.is_grad_enabled():
            root, rules = self.attention()
        else:
            root, rules, _ = self.tables()
        return root, rules, leaves, *layouts

    # ---- Parsing ----

    def up(self, batch: Tensor) -> Tensor:
        """Find each input's log-likelihood over all its trees, by the inside pass: (batch,).

        It is in nats, and is the mean of the members'.
        """
        scores = chart.one_row(*self.scores(batch))
        return chart.log_likelihoods(scores).mean(0)

    def forward(self, batch: Tensor) -> Tensor:
        return self.up(batch)

    @torch.no_grad()
    def down(self, batch: Tensor) -> Tensor:
        """Find the posterior that a query covers tokens[start:end]: (batch, start, end, queries).

        This is the outside pass, and the gradient of `up`. Each member has an equal share.
        """
        scores = chart.one_row(*self.scores(batch))
        by_shape = chart.posteriors(scores)  # a shape is all the spans of one width

        members = self.config.members
        inner = self.config.inner
        count, length = batch.shape[:2]
        posteriors = scores.leaves.new_zeros(count, length, length + 1, members, self.each)
        for shape, by_place in by_shape.items():
            by_start = by_place[:, 0] / members  # (members, starts, batch, queries)
            queries = slice(inner, None) if shape.width == 1 else slice(inner)
            spans = posteriors.diagonal(shape.width, 1, 2)  # (batch, members, queries, starts)
            spans[:, :, queries] = by_start.permute(2, 0, 3, 1)
        return posteriors.flatten(3)

    def parse(self, batch: Tensor, binary: bool = False) -> list[Node]:
        """Find each input's tree with the largest sum of span posteriors.

        Unless `binary`, a tree of strokes keeps only the nodes that are real parts.
        """
        variety = self.variety() if self.config.tokens == "strokes" else None
        trees = [best_tree(posteriors, variety) for posteriors in self.down(batch)]
        if binary:
            return trees
        return [without_fragments(tree) for tree in trees]

    # ---- Generating ----

    @torch.no_grad()
    def sample(self, top: Nodes = None, seed: int = 0) -> Node:
        """Draw a tree downwards from one of the queries `top`, or from any if it is None.

        The root's attention decides among them.
        """
        tops = node_indices("top", top, len(self.queries))
        random = torch.Generator().manual_seed(whole("seed", seed, 0))
        root, rules = self.attention()
        return sample_tree(root.cpu(), rules.cpu(), tops, random)

    @torch.no_grad()
    def generate(self, top: Nodes = None, seed: int = 0) -> Any:
        """Draw the words or strokes of `sample(top, seed)`: the thesis's masked generation."""
        tree = self.sample(top, seed)
        random = torch.Generator().manual_seed(seed + 1)
        return self.tokens.draw(tree, self.by_member(), random)
