"""A grammar of pictures: `apn.Grammar(config)` is one of these if `config.tokens` is "tiles".

The top query covers all tiles, and cuts them into two rectangles. It chooses a query for each,
and so on down to single tiles. The chart sums over all such trees, so the probabilities of all
images add up to 1. Poon and Domingos's sum-product networks (arXiv 1202.3732) first summed over
rectangles in this way.

Here the members do not vote. They share the images out, each learning one kind, and the model is
their mixture.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn

from apn_core.checks import Nodes, instance, node_indices, whole
from apn_core.contexts import seeded
from apn_core.grammar import chart, fast_chart
from apn_core.grammar.config import GrammarConfig
from apn_core.grammar.fast_chart.addresses import addresses
from apn_core.grammar.last_result import LastResult
from apn_core.grammar.model import CHART_FLOATS, Grammar, mixture
from apn_core.grammar.pictures import drawing
from apn_core.grammar.pictures.rules import Query, Rules, Size, Tables
from apn_core.grammar.pictures.tiles import Tiles
from apn_core.grammar.pictures.trees import Posteriors, best_cuts, rectangle_node
from apn_core.grammar.plugin import Tokens
from apn_core.grammar.sampling import pick
from apn_core.node import Node

OUT_OF_REACH = 1e5  # nats a tile
NEVER = 1e-20  # the weight of a top node that is not allowed. With 0, a total could be 0 too


class PictureGrammar(Grammar):
    """Images are (batch, channels, height, width): floats in [0, 1], or their bytes."""

    def __init__(self, config: GrammarConfig, tokens: Tokens | None = None) -> None:
        nn.Module.__init__(self)  # it has other weights than a grammar of sequences
        self.config = instance("config", config, GrammarConfig)
        with seeded(config.seed):
            self.rules = Rules(config)
            self.tokens = Tiles(config) if tokens is None else instance("tokens", tokens, Tiles)
        self.each = self.rules.each
        self.last_rules: LastResult[Tables] = LastResult()

    @property
    def device(self) -> torch.device:
        return self.rules.root_scores.device

    # ---- Queries ----

    def queries_of(self, size: Size | None = None) -> list[int]:
        """List the queries that cover so many (rows, columns) of tiles. By default, all of them."""
        size = self.config.grid if size is None else size
        if not isinstance(size, tuple) or size not in self.rules.counts:
            raise ValueError(f"size must be (rows, columns) up to {self.config.grid}, not {size!r}")
        members = range(self.config.members)
        indices = range(self.rules.counts[size])
        return [self.rules.number(Query(m, size, index)) for m in members for index in indices]

    def chosen(self, top: Nodes) -> list[Query]:
        """Check some queries' numbers. None stands for the top nodes."""
        count = self.config.members * self.each
        numbers = self.queries_of() if top is None else node_indices("top", top, count)
        queries = [self.rules.query(number) for number in numbers]
        sizes = sorted({query.size for query in queries})
        if len(sizes) > 1:
            raise ValueError(f"the queries must cover rectangles of one size, not of {sizes}")
        return queries

    def shares(self, top: Nodes = None) -> Tensor:
        """Give the chance that each of these queries is picked: top nodes by the root's scores."""
        queries = self.chosen(top)
        weights = torch.ones(len(queries))
        if queries[0].size == self.config.grid:
            root = self.rules.root_scores.detach().softmax(-1).cpu()
            weights = torch.stack([root[query.member, query.place] for query in queries])
        return weights / weights.sum()

    def rule_tables(self, counting: bool = False) -> Tables:
        """Give the rules. Without gradients they are found again only if the weights changed."""
        if torch.is_grad_enabled():
            return self.rules(counting)
        return self.last_rules.get(self.rules.parameters(), self.rules)

    # ---- The chart ----

    def chart_scores(self, batch: Tensor) -> chart.Scores:
        """Lay the rules and the tiles of some 8-bit images out as the chart takes them."""
        return self.scores_of(self.tokens.leaf_log_probs(batch[None], False), None, False)

    def scores_of(self, leaves: Tensor, allowed: Tensor | None, counting: bool) -> chart.Scores:
        """`allowed` is 1 for the top nodes that may be used: (members, batch or 1, inner)."""
        tables = self.rule_tables(counting)
        cuts = tables.cuts[:, self.rules.has_cut].log().transpose(0, 1)  # (cuts, members, inner)
        counts = [split.first.cuts for shape in self.rules.shapes for split in shape.splits]
        return chart.Scores(
            root=tables.root if allowed is None else tables.root[:, None] * (allowed + NEVER),
            rules=tables.leaves.transpose(0, 1),
            leaves=leaves,
            layouts=cuts[:, :, None, None, None].split(counts),  # the same at every place
            rules_by_size=tables.inner,
        )

    def by_counts(self, batches: Tensor, allowed: Tensor | None = None) -> Tensor:
        """Find the mean log probability of 8-bit images, of which each member has its own batch.

        The gradient at each weight is how often that rule or pixel was used, in the mean image.
        """
        scores = self.scores_of(self.tokens.leaf_log_probs(batches, True), allowed, True)
        shades = self.tokens.shade_log_probs(batches.flatten(0, 1), None, True).logsumexp(-1)
        return self.mean_of_chart(scores) + shades.mean()

    def mean_of_chart(self, scores: chart.Scores) -> Tensor:
        """Sum over all trees, by the chart or on a CPU by its faster form."""
        if fast_chart.suits(scores):
            return fast_chart.mean_log_likelihood(scores)
        return chart.log_likelihoods(scores).mean()

    @property
    def at_once(self) -> int:
        """How many images a chart should take."""
        rectangles = len(addresses(*self.config.grid).boxes)
        return max(1, CHART_FLOATS // (rectangles * self.config.members * self.config.inner))

    def up(self, batch: Tensor) -> Tensor:
        """Find the log probability of each image's 8-bit values, in nats: (batch,)."""
        pixels = self.tokens.encode(batch)
        scores = self.chart_scores(pixels)
        is_fast = fast_chart.suits(scores) and not torch.is_grad_enabled()
        by_member = (fast_chart if is_fast else chart).log_likelihoods(scores)
        return mixture(by_member) + self.tokens.shade_log_probs(pixels, None, False).logsumexp(-1)

    def log_prob(self, inputs: Any) -> Tensor:
        """Give `up` for any number of images, without gradients."""
        with self.exact():
            batches = self.tokens.encode(inputs).split(self.at_once)
            return torch.cat([self.up(batch) for batch in batches])

    @torch.no_grad()
    def down(self, batch: Tensor) -> Posteriors:  # type: ignore[override]
        """Find the posterior of each cut, rectangle and query. This is the gradient of `up`."""
        scores = self.chart_scores(self.tokens.encode(batch))
        cuts, by_shape = fast_chart.posteriors(scores)
        queries = dict(zip(self.rules.sizes, by_shape, strict=True))
        rectangles = torch.cat([table.sum((1, 4)).flatten(1) for table in queries.values()], 1)
        return Posteriors(addresses(*self.config.grid), cuts, rectangles, queries)

    def likeliest_query(self, posteriors: Posteriors, image: int, rectangle: int) -> int:
        """Find the number of the query that is likeliest to cover a rectangle of one image."""
        left, top, right, bottom = posteriors.grid.boxes[rectangle].tolist()
        size = (bottom - top, right - left)
        by_query = posteriors.queries[size][image, :, top, left]  # (members, queries)
        member, index = divmod(int(by_query.argmax()), by_query.shape[1])
        return self.rules.number(Query(member, size, index))

    def parse(self, batch: Tensor, binary: bool = True) -> list[Node]:
        """Find each image's binary tree of rectangles with the largest sum of posteriors."""
        trees = []
        for images in self.tokens.encode(batch).split(self.at_once):
            posteriors = self.down(images)
            cuts = best_cuts(posteriors.rectangles.numpy(), posteriors.grid)
            whole_grid = len(posteriors.grid.boxes) - 1
            for image in range(len(images)):
                trees.append(self.node_over(posteriors, cuts, image, whole_grid))
        return trees

    def node_over(self, posteriors: Posteriors, cuts: Any, image: int, rectangle: int) -> Node:
        """Build the tree under one rectangle of one image, given each rectangle's cut."""
        cut = cuts[image, rectangle]
        halves: list[int] = posteriors.grid.cuts[cut, :2].tolist() if cut >= 0 else []
        children = [self.node_over(posteriors, cuts, image, half) for half in halves]
        box = posteriors.grid.boxes[rectangle].tolist()
        query = self.likeliest_query(posteriors, image, rectangle)
        confidence = min(float(posteriors.rectangles[image, rectangle]), 1.0)
        columns = self.config.grid[1]
        return rectangle_node(box, columns, self.config.patch, children, query, confidence)

    # ---- Filling ----

    @torch.no_grad()
    def fill(self, given: Any, hidden: Any = None, *, top: Nodes = None) -> Tensor:  # type: ignore
        """Give the images with each hidden pixel at its mean, given all that are not hidden.

        `hidden` is a boolean mask: (height, width), or any shape that broadcasts to the images'.
        `top` allows only some top nodes.
        """
        instance("images", given, Tensor)
        hidden = checked_mask(hidden, given)
        pixels = self.tokens.encode(given.masked_fill(hidden, 0))
        allowed = torch.zeros_like(self.rules.root_scores)
        for query in self.chosen(top):
            if query.size != self.config.grid:
                raise ValueError("top must be among the top nodes, which model.queries_of() lists")
            allowed[query.member, query.place] = 1

        masks = hidden.to(self.device).split(self.at_once)
        batches = zip(pixels.split(self.at_once), masks, strict=True)
        means = torch.cat([self.mean_given(batch, mask, allowed) for batch, mask in batches])
        images = given if given.is_floating_point() else given / 255
        return torch.where(hidden, means.to(images), images)

    def mean_given(self, batch: Tensor, hidden: Tensor, allowed: Tensor) -> Tensor:
        """Weigh each pattern's mean by its posterior, under the top nodes that are `allowed`."""
        levels = self.tokens.levels(batch, hidden)  # (quarters, rows, columns, batch, pixels)

        def to_leaves(patterns: Tensor) -> Tensor:
            quarters = self.tokens.quarter_log_probs(patterns.flatten(1, 3)[None], False)
            return quarters.sum(1).unflatten(1, levels.shape[1:4])

        patterns = self.tokens.pattern_log_probs(levels, False)
        leaves, to_patterns, *_ = torch.func.vjp(to_leaves, patterns)
        # A member with no allowed node must lose, however much better it fits the image.
        handicaps = OUT_OF_REACH * (1 - allowed.amax(1)).view(-1, 1, 1, 1, 1)
        scores = self.scores_of(leaves - handicaps, allowed[:, None], False)
        _, (of_leaves, *_) = fast_chart.posteriors(scores)
        # One more step down, from the leaves to their patterns.
        (posteriors,) = to_patterns(of_leaves.movedim(0, 3).to(leaves))
        palettes = self.tokens.shade_log_probs(batch, hidden, False).softmax(-1)
        tiles = posteriors.movedim(0, 3) @ self.tokens.mean_patterns(palettes)
        return self.tokens.put_together(tiles).clamp(0, 1)

    # ---- Generating ----

    @torch.no_grad()
    def sample(self, top: Nodes = None, seed: int = 0) -> Node:
        """Draw a tree downwards from one of the queries `top`, or from any top node."""
        random = torch.Generator().manual_seed(whole("seed", seed, 0))
        query = self.chosen(top)[pick(self.shares(top), random)]
        return drawing.sample_tree(self.rules, self.rule_tables(), query, random)

    @torch.no_grad()
    def generate(self, top: Nodes = None, seed: int = 0, *, noisy: bool = False) -> Tensor:
        """Draw the picture of `sample(top, seed)`: (1, channels, height, width).

        Each leaf gives its mean tile. If `noisy`, its pixels are random too, as `log_prob` has it.
        A query below the top gives a smaller picture, of its own rectangle.
        """
        instance("noisy", noisy, bool)
        tree = self.sample(top, seed)
        member, size, _ = self.rules.query(tree.query)
        leaves = torch.zeros(math.prod(size), dtype=torch.long)
        for node in tree:
            if not node.children:
                leaves[node.start] = self.rules.query(node.query).place
        if not noisy:
            tiles = self.tokens.mean_tiles()[member, leaves.view(*size, 1)]
            return self.tokens.put_together(tiles).clamp(0, 1)
        random = torch.Generator().manual_seed(seed + 1)
        return self.tokens.draw_tiles(member, leaves.view(size), random).to(self.device)

    @torch.no_grad()
    def drawings(self, top: Nodes = None) -> Tensor:
        """Find the mean of all that each query generates: (queries, channels, height, width)."""
        queries = self.chosen(top)
        tiles = self.tokens.mean_tiles()
        size = queries[0].size
        means = drawing.mean_pictures(self.rules, self.rule_tables(), tiles.flatten(2), size)
        chosen = torch.stack([means[query.member, query.place] for query in queries], 2)
        return self.tokens.put_together(chosen.unflatten(3, tiles.shape[2:])).clamp(0, 1)


def checked_mask(hidden: Any, images: Tensor) -> Tensor:
    """Give a mask of pixels the shape of the images."""
    wanted = f"hidden must be a boolean mask that broadcasts to {tuple(images.shape)}"
    mask = torch.as_tensor(hidden) if hasattr(hidden, "shape") else None
    if mask is None or mask.dtype != torch.bool:
        raise ValueError(f"{wanted}, not {getattr(hidden, 'dtype', hidden)!r:.60}")
    if mask.dim() == 3 and len(mask) == len(images) and images.shape[1:2] == (1,):
        mask = mask[:, None]  # one mask for each grey image
    try:
        return mask.to(images.device).expand_as(images)
    except RuntimeError:
        raise ValueError(f"{wanted}, not of shape {tuple(mask.shape)}") from None
