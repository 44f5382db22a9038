"""Which of two strokes is written first. apn_lab/extras/tracing/teach.py learns it from pen trajectories."""

import torch
from torch import Tensor, nn

from apn_lab.extras.tracing.skeleton import POINTS, SIDE


class Order(nn.Module):
    """Each pair of strokes has a vector, and each stroke. They take turns to read each other."""

    def __init__(self, width: int = 48, rounds: int = 3) -> None:
        super().__init__()
        self.stroke = nn.Sequential(
            nn.Linear(4 * POINTS - 2, 3 * width), nn.ReLU(), nn.Linear(3 * width, width)
        )
        self.pair, self.out = nn.Linear(16, width), nn.Linear(width, 1)
        self.send = nn.ModuleList(nn.Linear(width, 2 * width) for _ in range(rounds))
        self.mix = nn.ModuleList(nn.Linear(width, width) for _ in range(rounds))
        self.gather = nn.ModuleList(
            nn.Sequential(
                nn.LayerNorm(3 * width),
                nn.Linear(3 * width, width),
                nn.ReLU(),
                nn.Linear(width, width),
            )
            for _ in range(rounds)
        )

    def forward(self, points: Tensor) -> Tensor:
        """From complex (characters, strokes, POINTS) to the logit that the stroke of a row follows that of a column."""
        shapes = torch.view_as_real(
            torch.cat([4 * points / SIDE - (2 + 2j), points.diff() / 4], dim=2)
        )
        flat = torch.view_as_real(points)
        boxes_and_ends = torch.stack(flat.aminmax(dim=2), dim=2), flat[:, :, [0, -1]]
        offsets = torch.cat(
            [(x[:, :, None, :, None] - x[:, None, :, None]).flatten(3) for x in boxes_and_ends],
            dim=3,
        )
        strokes, pairs = self.stroke(shapes.flatten(2)), self.pair((offsets / 16).tanh())
        for gather, send, mix in zip(self.gather, self.send, self.mix, strict=True):
            strokes = strokes + gather(
                torch.cat([strokes, pairs.relu().mean(dim=2), pairs.amax(dim=1)], dim=2)
            )
            rows, columns = send(strokes).chunk(2, dim=2)
            pairs = pairs + mix((pairs + rows[:, :, None] + columns[:, None]).relu())
        logits = self.out(pairs.relu())[..., 0]
        return logits - logits.mT
