"""The plug-in for tiles: how a leaf query makes the pixels of one.

A pixel's 8-bit value is told in two steps, its coarse *level* and then its *shade* in that level:

    P(image) = P(levels, under the grammar) · Σ_palette P(palette) · Π_pixels P(shade | palette)

A leaf query makes the levels of its tile by quarters. For each it attends over some *patterns*, and
a pattern has a distribution over the levels of each of its pixels. So neighbours vary together.

A palette is one distribution over the shades of each level, for the whole image. Without it the
queries would be spent on the last bits of the values, which say nothing of a picture's parts.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from apn_core.checks import check_floats, instance
from apn_core.grammar.config import GrammarConfig
from apn_core.grammar.plugin import Tokens

VALUES = 256
PALETTES = 8
LOWEST_PATTERN = -50.0  # below a quarter's best. Lower ones count for nothing, and are slow


def log_attention(scores: Tensor, axis: int, counting: bool) -> Tensor:
    """Apply `log_softmax`. If `counting`, the gradient at a score is how often it was chosen.

    That is the gradient of the log-likelihood with the softmax's divisor held still.
    """
    if counting:
        return scores - scores.detach().logsumexp(axis, keepdim=True)
    return scores.log_softmax(axis)


def distinct_rows(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Drop the repeats from each table of whole numbers, (..., rows, columns).

    Returns the shorter tables, padded to one length, and where each row went.
    `torch.unique` takes only one table at a time. A repeat may rarely stay, which does no harm.
    """
    # Equal rows have equal keys, so sorting makes them neighbours. The keys may overflow.
    weights = torch.full_like(rows[(0,) * (rows.dim() - 1)], VALUES + 1).cumprod(0)
    order = (rows * weights).sum(-1).argsort(-1)
    ordered = rows.take_along_dim(order[..., None], -2)
    places = F.pad(ordered.diff(dim=-2).any(-1).cumsum(-1), (1, 0))
    distinct = torch.zeros_like(rows[..., : int(places.max()) + 1, :])
    distinct.scatter_(-2, places[..., None].expand_as(ordered), ordered)
    return distinct, torch.empty_like(places).scatter_(-1, order, places)


class Tiles(Tokens):
    """A batch is uint8 (batch, channels, height, width). `hidden` is a mask of the same shape."""

    is_sequence = False

    def __init__(self, config: GrammarConfig) -> None:
        super().__init__()
        self.config = config
        self.halves = [math.gcd(side, 2) for side in config.patch]  # an odd side is not halved
        self.quarter = [side // math.gcd(side, 2) for side in config.patch]  # height and width
        pixels = config.channels * math.prod(self.quarter)
        by_leaf = (config.members, math.prod(self.halves), config.patterns, config.leaves)
        self.pattern_scores = nn.Parameter(torch.randn(by_leaf))
        self.level_scores = nn.Parameter(torch.randn(pixels, config.levels, config.patterns))
        self.shade_scores = nn.Parameter(0.5 * torch.randn(PALETTES, VALUES))
        # Black has a level of its own, and the other values share the rest evenly.
        levels = (torch.arange(VALUES) * (config.levels - 1) + VALUES - 2) // (VALUES - 1)
        self.level_of = nn.Buffer(levels, persistent=False)  # (values,)
        self.has_seen_images = nn.Buffer(torch.tensor(False))

    # ---- Pixels ----

    def encode(self, images: Any, /) -> Tensor:
        """Round images in [0, 1] to their 8-bit values. Bytes stay as they are."""
        instance("images", images, Tensor)
        is_bytes = images.dtype == torch.uint8
        floats = images / 255 if is_bytes else images
        check_floats("images", floats, self.config.channels, *self.config.image_size)
        pixels = (255 * floats.detach().float()).round()
        if pixels.min() < 0 or pixels.max() > 255:
            raise ValueError(
                f"images must lie in [0, 1], not from {floats.min():.3g} to {floats.max():.3g}"
            )
        return pixels.to(self.level_of.device, torch.uint8)

    def cut_up(self, images: Tensor) -> Tensor:
        """Cut images into tiles and their quarters: (rows, columns, batch, quarters, pixels)."""
        down, across = self.halves
        height, width = self.quarter
        pieces = images.unflatten(3, (-1, across, width)).unflatten(2, (-1, down, height))
        return pieces.permute(2, 5, 0, 3, 6, 1, 4, 7).flatten(5).flatten(3, 4)

    def put_together(self, tiles: Tensor) -> Tensor:
        """Undo `cut_up`, for any number of rows and columns."""
        pieces = tiles.unflatten(4, (-1, *self.quarter)).unflatten(3, self.halves)
        return pieces.permute(2, 5, 0, 3, 6, 1, 4, 7).flatten(5).flatten(2, 4)

    # ---- Probabilities. A hidden pixel is summed over, which leaves a factor of 1 ----

    def levels(self, batch: Tensor, hidden: Tensor | None = None) -> Tensor:
        """Cut images up as levels: (quarters, rows, columns, batch, pixels).

        A hidden pixel has a level of its own, after the last.
        """
        levels = self.level_of[batch.long()]
        if hidden is not None:
            levels = levels.masked_fill(hidden, self.config.levels)
        return self.cut_up(levels).movedim(3, 0)

    def pattern_log_probs(self, levels: Tensor, counting: bool) -> Tensor:
        """Score quarters under each pattern: from (..., pixels) to (..., patterns)."""
        is_level = self.level_scores.new_zeros(*levels.shape, self.config.levels + 1)
        is_level.scatter_(-1, levels[..., None], 1.0)
        table = log_attention(self.level_scores, 1, counting)  # (pixels, levels, patterns)
        return is_level.flatten(-2) @ F.pad(table, (0, 0, 0, 1)).flatten(0, 1)

    def quarter_log_probs(self, patterns: Tensor, counting: bool) -> Tensor:
        """Score quarters under each leaf: (members, quarters, tiles, leaves).

        `patterns` are `pattern_log_probs`, (members or 1, quarters, tiles, patterns).

        P(quarter | leaf) = Σ_pattern attention[leaf, pattern] · P(quarter | pattern)
        """
        scale = patterns.detach().amax(-1, keepdim=True)
        chances = (patterns - scale).clamp(min=LOWEST_PATTERN).exp()
        attention = log_attention(self.pattern_scores, 2, counting).exp()
        return (chances @ attention).log() + scale

    def leaf_log_probs(self, batches: Tensor, counting: bool) -> Tensor:
        """Score each tile under each leaf: (members, rows, columns, batch, leaves).

        `batches` holds a batch for each member, or one for them all.
        A tile's log probability is the sum of its quarters'. Equal quarters are scored only once.
        """
        levels = torch.stack([self.levels(batch) for batch in batches])
        distinct, which = distinct_rows(levels.flatten(2, 4))
        scores = self.quarter_log_probs(self.pattern_log_probs(distinct, counting), counting)
        members, quarters, count, _ = scores.shape
        starts = count * torch.arange(members * quarters, device=which.device)
        rows = (which + starts.view(members, quarters, 1)).mT  # (members, tiles, quarters)
        sums = F.embedding_bag(rows.flatten(0, 1), scores.flatten(0, 2), mode="sum")
        return sums.unflatten(0, (members, *levels.shape[2:5]))

    def shades(self, counting: bool = False) -> Tensor:
        """Find each value's log probability among those of its level: (palettes, values)."""
        scores = self.shade_scores.detach() if counting else self.shade_scores
        totals = scores.new_zeros(PALETTES, self.config.levels)
        totals = totals.index_add(1, self.level_of, scores.exp())
        return self.shade_scores - totals.log()[:, self.level_of]

    def shade_log_probs(self, batch: Tensor, hidden: Tensor | None, counting: bool) -> Tensor:
        """Find the log probability of each palette with each image's shades: (batch, palettes)."""
        is_seen = torch.ones_like(batch, dtype=torch.bool) if hidden is None else ~hidden
        counts = self.shade_scores.new_zeros(len(batch), VALUES)
        counts.scatter_add_(1, batch.flatten(1).long(), is_seen.flatten(1).to(counts))
        return counts @ self.shades(counting).T - math.log(PALETTES)

    # ---- Drawing ----

    def mean_patterns(self, palettes: Tensor | None = None) -> Tensor:
        """Find each pattern's mean pixels, in [0, 1]: (batch, patterns, pixels).

        `palettes` are probabilities, (batch, palettes). By default all are equally likely.
        """
        shades = self.shades().exp()
        shades = shades.mean(0, keepdim=True) if palettes is None else palettes @ shades
        greys = torch.linspace(0, 1, VALUES).to(shades)
        by_level = shades.new_zeros(len(shades), self.config.levels)
        by_level.index_add_(1, self.level_of, shades * greys)
        return torch.einsum("bl,xlp->bpx", by_level, self.level_scores.softmax(1))

    def mean_tiles(self) -> Tensor:
        """Find each leaf's mean tile: (members, leaves, quarters, pixels)."""
        attention = self.pattern_scores.softmax(2).permute(0, 3, 1, 2)
        return attention @ self.mean_patterns()[0]

    def draw_tiles(self, member: int, leaves: Tensor, random: torch.Generator) -> Tensor:
        """Draw a picture from (rows, columns) leaves of a member: (1, channels, height, width)."""
        attention = self.pattern_scores[member].softmax(1).cpu().permute(2, 0, 1)
        by_pattern = attention[leaves.flatten()].flatten(0, 1)  # (tiles × quarters, patterns)
        patterns = torch.multinomial(by_pattern, 1, generator=random)[:, 0]
        by_level = self.level_scores.softmax(1).cpu().permute(2, 0, 1)[patterns].flatten(0, 1)
        levels = torch.multinomial(by_level, 1, generator=random)
        palette = int(torch.randint(PALETTES, (), generator=random))
        by_value = self.shades()[palette].exp().cpu() * (self.level_of.cpu() == levels)
        values = torch.multinomial(by_value, 1, generator=random)
        return self.put_together(values.view(*leaves.shape, 1, math.prod(self.halves), -1) / 255)
