"""One member's chart: its rules as the loops take them, and room for one grid at a time."""

import math

import numpy as np
from numpy import ndarray
from torch import Tensor
from torch.nn import functional

from apn_core.grammar.fast_chart import loops
from apn_core.grammar.fast_chart.addresses import addresses
from apn_core.grammar.fast_parse import padded, room
from apn_core.grammar.fast_rows import BLOCK
from apn_core.grammar.splits import ROLES

LOWEST_LEAF = -45.0  # below its tile's best. Lower ones count for nothing, and are slow


def for_going_up(rules: Tensor) -> ndarray:
    """Transpose and pad some rules. `multiply` takes their rows in pairs."""
    parents, children = rules.shape[-2:]
    return functional.pad(rules.mT, (0, -parents % BLOCK, 0, children % 2)).contiguous().numpy()


class Passes:
    """The way up and down for any image of a batch. All tensors are float32, on the CPU.

    root         (inner,) or (batch, inner) probabilities
    leaves       (rows, columns, batch, leaves) log probabilities
    layouts      (layouts, inner) probabilities, for each cut of each shape
    leaf_rules   (roles, inner, leaves) probabilities
    inner_rules  (shapes, roles, inner, inner), for all but the first shape and the last
    """

    def __init__(
        self, root: Tensor, leaves: Tensor, layouts: Tensor, leaf_rules: Tensor, inner_rules: Tensor
    ) -> None:
        rows, columns, self.batch, self.leaves = leaves.shape
        self.inner = root.shape[-1]
        self.grid = addresses(rows, columns)
        self.roots = padded(root.expand(self.batch, -1), BLOCK).numpy()
        self.layouts = padded(layouts, BLOCK).numpy()
        self.rules = (leaf_rules, inner_rules)
        self.rules_up = [for_going_up(rules) for rules in self.rules]

        by_image = leaves.flatten(0, 1).transpose(0, 1)  # (batch, tiles, leaves)
        scales = by_image.amax(-1, keepdim=True)
        self.tiles = padded((by_image - scales).clamp_(min=LOWEST_LEAF).exp_(), BLOCK).numpy()
        self.scales = scales.double().sum((1, 2)).tolist()

        rectangles = len(self.grid.boxes)
        self.inside = room(rectangles, self.roots.shape[1])
        self.as_child = room(ROLES, *self.inside.shape)
        self.exponents = np.zeros(rectangles, np.int64)

    def of_both_ways(self, image: int) -> tuple[ndarray, ...]:
        """The arrays that both loops start with."""
        grid = (self.grid.cuts, self.grid.rectangle_starts, self.grid.cut_starts)
        return *grid, self.layouts, self.tiles[image], self.inside, self.as_child, self.exponents

    def up(self, image: int) -> float:
        """Run the inside pass. Return log P(image)."""
        loops.up(*self.of_both_ways(image), self.grid.has_role, *self.rules_up)
        self.total = self.roots[image] @ self.inside[-1]
        return np.log(self.total).item() + math.log(2) * self.exponents[-1] + self.scales[image]


class BothPasses(Passes):
    """Each `down` adds its image's gradients of log P(image) to those that are kept here."""

    def __init__(self, *tables: Tensor) -> None:
        super().__init__(*tables)
        self.rules_down = [padded(rules, BLOCK).numpy() for rules in self.rules]
        self.outside = room(*self.inside.shape)
        self.tiles_outside = room(*self.tiles.shape)
        self.child_gradients = room(*self.as_child.shape)
        self.is_reached = np.zeros_like(self.grid.has_role)
        self.listed = np.zeros(self.inner, np.uint32)
        self.cut_posteriors = room(len(self.grid.cuts))

        self.root_gradient = room(*self.roots.shape)
        self.layout_gradient = room(*self.layouts.shape)
        self.rule_gradients = [room(*rules.shape) for rules in self.rules_down]

    def down(self, image: int) -> None:
        """Run the outside pass, straight after `up` for the same image."""
        self.root_gradient[image] = self.inside[-1] / self.total
        self.outside[-1] = self.roots[image] / self.total
        loops.down(
            *self.of_both_ways(image),
            *self.rules_down,
            self.tiles_outside[image],
            self.outside,
            self.child_gradients,
            self.is_reached,
            self.listed,
            self.layout_gradient,
            *self.rule_gradients,
            self.cut_posteriors,
        )

    def inner_posteriors(self) -> ndarray:
        """For the last image, (rectangles, inner). The rows of single tiles are 0."""
        return (self.inside * self.outside)[:, : self.inner]

    def leaf_posteriors(self) -> ndarray:
        """For every image, (tiles, batch, leaves). They are 0 if it has not gone down."""
        return (self.tiles * self.tiles_outside)[..., : self.leaves].transpose(1, 0, 2)

    def gradients(self) -> list[ndarray]:
        """The gradient of each table. The root's is by image, and the leaves' by tile."""
        leaf_rules, inner_rules = self.rule_gradients
        return [
            self.root_gradient[:, : self.inner],
            self.leaf_posteriors(),
            self.layout_gradient[:, : self.inner],
            leaf_rules[..., : self.leaves],
            inner_rules[..., : self.inner],
        ]
