"""Pen strokes as a grammar's tokens. A leaf query is a Gaussian over shapes, and an inner one over layouts."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from apn_core.grammar.config import GrammarConfig
from apn_core.grammar.decoding import Branch

POINTS, STEP = (
    13,
    3,
)  # a stroke's box is that of all its points, and its shape the directions between every third
PAD = 0.06  # around each box, as a share of the character's side, so that no box is flat
FRAMES = [
    (1, 1),
    (0.3, 1),
    (0.5, 1),
    (1, 0.3),
    (1, 0.5),
]  # the widths and heights that a drawing may have


class Gaussians(nn.Module):
    """One Gaussian with independent axes for each member and query. None gets narrower than `floor`."""

    def __init__(self, means: Tensor, deviation: float, floor: float) -> None:
        super().__init__()
        self.means, self.spreads = (
            nn.Parameter(means),
            nn.Parameter(torch.full_like(means, math.log(deviation))),
        )
        self.floor = floor

    def deviations(self) -> Tensor:
        return self.spreads.exp() + self.floor

    def weights(self) -> Tensor:
        """A log density is linear in x², x and 1, so `moments(x) @ weights()` gives every Gaussian's at once."""
        deviations = self.deviations()
        constant = (self.means / deviations).square() / 2 + (
            deviations * math.sqrt(2 * math.pi)
        ).log()
        return torch.cat(
            [-0.5 / deviations**2, self.means / deviations**2, -constant.sum(2, keepdim=True)], 2
        ).mT

    def sample(self, member: int, query: int, random: torch.Generator) -> Tensor:
        noise = (
            torch.randn(self.means.shape[2], generator=random) / 2
        )  # half the spread draws more neatly
        return self.means[member, query].cpu() + self.deviations()[member, query].cpu() * noise


def spaced(line: Any, count: int) -> np.ndarray:
    """So many points x + iy, at equal distances along a line of such points."""
    points = np.asarray(line)
    along = np.append(0, abs(points[1:] - points[:-1]).cumsum())
    return np.interp(np.arange(count) * along[-1] / (count - 1), along, points)


def moments(values: Tensor) -> Tensor:
    return torch.cat([values.square(), values, torch.ones_like(values[..., :1])], -1)


def shapes_of(points: Tensor) -> Tensor:
    """A stroke's directions, which its size does not change. Those of a dot are zero."""
    return nn.functional.normalize(points[..., ::STEP, :].diff(dim=-2), dim=-1, eps=1e-3).flatten(
        -2
    )


def size_of(boxes: Tensor) -> Tensor:
    """A box is (left, top, -right, -bottom), so that the box around two others is their minimum."""
    return -boxes[..., :2] - boxes[..., 2:]


class Strokes(nn.Module):
    """A character is a list of (points, 2) arrays in writing order, with y down, at any scale."""

    def __init__(self, config: GrammarConfig) -> None:
        super().__init__()
        members, leaves = config.members, config.leaves
        turns = 2 * math.pi * torch.rand(members, leaves, 1) + 0.3 * torch.randn(
            members, leaves, POINTS // STEP
        )
        self.shapes = Gaussians(
            torch.stack([turns.cos(), turns.sin()], -1).flatten(2) / 2, 0.6, floor=0.1
        )
        self.layouts = Gaussians(0.15 * torch.randn(members, config.inner, 4), 0.4, floor=0.02)
        self.pads = nn.Buffer(
            PAD * 3 ** torch.linspace(-1, 1, members + 2)[1:-1]
        )  # so that members err differently
        self.sharpness = (
            1.0  # the weight of the log densities, which the objective lowers early in training
        )

    def encode(self, strokes: Sequence[Any]) -> Tensor:
        """(strokes, POINTS, 2): evenly spaced along each stroke, with the character centred and its longer side 1."""
        lines = [np.asarray(stroke, dtype=float) for stroke in strokes]
        if not lines or not all(
            line.shape[1:] == (2,) and line.size and np.isfinite(line).all() for line in lines
        ):
            raise ValueError(
                "a character must be one or more strokes, each a (points, 2) array of finite numbers"
            )
        low, high = np.vstack(lines).min(axis=0) / 2, np.vstack(lines).max(axis=0) / 2
        even = [
            spaced((line / 2 - low / 2 - high / 2) / (max(high - low) or 1) @ [1, 1j], POINTS)
            for line in lines
        ]
        return torch.view_as_real(torch.tensor(np.array(even))).float()

    def scores(self, batch: Tensor, queries: Tensor) -> tuple[Tensor, list[Tensor]]:
        """A layout is the four differences between two children's boxes, over their parent's width W and height H.

        That division is a change of variables, so each node adds -2 log W - 2 log H.
        """
        points, layouts, sharpness = (
            batch.transpose(0, 1),
            [],
            self.sharpness if self.training else 1.0,
        )
        boxes = [
            torch.cat([points.amin(2), -points.amax(2)], -1)
        ]  # for each width, (starts, batch, 4)
        weights = sharpness * nn.functional.pad(self.layouts.weights(), (0, 0, 0, 1), value=-2.0)
        for width in range(2, len(points) + 1):
            left = torch.stack([box[: len(points) - width + 1] for box in boxes])
            right = torch.stack([box[split:] for split, box in enumerate(reversed(boxes), start=1)])
            boxes.append(torch.minimum(left[0], right[0]))
            size = (size_of(boxes[-1]) + 2 * self.pads[:, None, None, None]).expand(
                width - 1, -1, -1, -1, -1
            )
            features = (
                moments((left - right)[:, None] / size.tile(2)),
                size.log().sum(-1, keepdim=True),
            )
            layouts.append(
                (torch.cat(features, -1).flatten(2, 3) @ weights).unflatten(2, (-1, len(batch)))
            )
        return moments(shapes_of(points)) @ (sharpness * self.shapes.weights()[:, None]), layouts

    def draw(self, tree: Branch, queries: Tensor, random: torch.Generator) -> list[np.ndarray]:
        """Each parent shares its box between its children, and a stroke is stretched to fill its own.

        The outer box is the one of `FRAMES` that changes the strokes' directions least.
        """
        inner, member = self.layouts.means.shape[1], tree.query // queries.shape[1]
        pad, lines, errors = float(self.pads[member]), [], torch.zeros(len(FRAMES))

        def fill(node: Branch, boxes: Tensor) -> None:
            own = node.query % queries.shape[1]
            if node.children:
                gaps = self.layouts.sample(member, own, random).clamp(-1, 1) * size_of(boxes).tile(
                    2
                )
                fill(node.children[0], boxes + gaps.relu())
                fill(node.children[1], boxes + (-gaps).relu())
                return
            steps = self.shapes.sample(member, own - inner, random).view(-1, 2)
            line = torch.cat([torch.zeros(1, 2), steps.cumsum(0)])
            low, high = line.aminmax(dim=0)
            scale = (size_of(boxes) - 2 * pad).clamp(min=0.02) / (high - low).clamp(min=0.5)
            lines.append((line - (low + high) / 2) * scale + (boxes[..., :2] - boxes[..., 2:]) / 2)
            errors.add_(
                (nn.functional.normalize(steps * scale, dim=-1) - steps).square().sum((1, 2))
            )

        fill(tree, -nn.functional.pad(torch.tensor(FRAMES), (2, 0))[:, None] - pad)
        errors[0] /= 1 + len(lines) / 10  # the more strokes, the likelier a square
        return [line[errors.argmin()].numpy() for line in lines]
