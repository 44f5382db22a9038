"""Which of two strokes is written first. teach.py learns it from pen trajectories."""

import torch
from torch import Tensor, nn

from apn_lab.extras.tracing.skeleton import POINTS, SIDE


def pair_offsets(landmarks: Tensor) -> Tensor:
    """From each of two landmarks on a stroke to each of two on another.

    Takes (characters, strokes, 2, xy), and returns (characters, strokes, strokes, 8).
    """
    return (landmarks[:, :, None, :, None] - landmarks[:, None, :, None]).flatten(3)


class Order(nn.Module):
    """Each stroke has a vector, and so has each pair. They take turns to read each other."""

    def __init__(self, width: int = 48, rounds: int = 3) -> None:
        super().__init__()
        shape_size = 2 * POINTS + 2 * (POINTS - 1)  # x and y of its points and of its steps
        self.stroke = nn.Sequential(
            nn.Linear(shape_size, 3 * width), nn.ReLU(), nn.Linear(3 * width, width)
        )
        self.pair = nn.Linear(16, width)
        self.out = nn.Linear(width, 1)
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
        """From complex (characters, strokes, POINTS) to (characters, strokes, strokes) logits.

        Each is the logit that the stroke of its row follows the stroke of its column.
        """
        centred = 4 * points / SIDE - (2 + 2j)
        shapes = torch.view_as_real(torch.cat([centred, points.diff() / 4], dim=2))
        strokes = self.stroke(shapes.flatten(2))  # (characters, strokes, width)

        xy = torch.view_as_real(points)  # (characters, strokes, POINTS, 2)
        corners = torch.stack(xy.aminmax(dim=2), dim=2)
        ends = xy[:, :, [0, -1]]
        offsets = torch.cat([pair_offsets(corners), pair_offsets(ends)], dim=3)
        pairs = self.pair((offsets / 16).tanh())  # (characters, strokes, strokes, width)

        for gather, send, mix in zip(self.gather, self.send, self.mix, strict=True):
            from_rows = pairs.relu().mean(dim=2)  # (characters, strokes, width)
            from_columns = pairs.amax(dim=1)
            strokes = strokes + gather(torch.cat([strokes, from_rows, from_columns], dim=2))
            to_rows, to_columns = send(strokes).chunk(2, dim=2)
            pairs = pairs + mix((pairs + to_rows[:, :, None] + to_columns[:, None]).relu())
        logits = self.out(pairs.relu())[..., 0]
        return logits - logits.mT  # so that the two orders of a pair have opposite logits
