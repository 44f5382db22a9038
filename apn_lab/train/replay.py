"""Training on CUDA by replaying a recorded step. Launched one by one, its many small kernels leave a GPU idle."""

from typing import NamedTuple

import torch
from torch import Tensor

from apn_core.base import Network, seeded
from apn_core.losses import training_losses
from apn_lab.train.trainer import Trainer


class Recording(NamedTuple):
    """A CUDA graph of both passes, and the memory that it reads and writes."""

    graph: torch.cuda.CUDAGraph
    images: Tensor
    terms: dict[str, Tensor]
    gradients: list[Tensor | None]


class ReplayingTrainer(Trainer):
    """Computes what `Trainer` does, for the thesis's network alone: a replay runs none of a user's Python."""

    def __init__(self, model: Network, device: torch.device) -> None:
        super().__init__(model, device)
        self.recordings: dict[int, Recording] = {}  # by the size of the batch

    def record(self, images: Tensor) -> Recording:
        def passes() -> dict[str, Tensor]:
            return self.differentiate(training_losses(self.model.parse(images), images, self.model.config))

        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with seeded(0, images.device), torch.cuda.stream(stream):  # libraries must set themselves up beforehand
            passes()
        with torch.cuda.graph(graph, stream=stream):
            terms = passes()
        return Recording(graph, images, terms, [parameter.grad for parameter in self.model.parameters()])

    def step(self, images: Tensor) -> dict[str, Tensor]:
        with torch.cuda.device(images.device):
            if len(images) not in self.recordings:
                self.recordings[len(images)] = self.record(images.clone())
            recording = self.recordings[len(images)]
            recording.images.copy_(images)
            recording.graph.replay()
        for parameter, gradient in zip(self.model.parameters(), recording.gradients, strict=True):
            parameter.grad = gradient
        self.optimiser.step()
        return recording.terms
