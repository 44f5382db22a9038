"""The classifier as the original recipe trains it: on each batch's features as they come, at the thesis's rate.

Classifier and frozen network form one model, so training mode turns the network's dropout on too.
"""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from apn_core.base import Network, in_mode, seeded
from apn_core.probe import make_probe, probe_accuracy
from apn_lab.data.digits import Digits, as_images
from apn_lab.measure.plain_probe import RATE
from apn_lab.measure.scoring import Scores, representations

BATCH, EPOCHS = 128, 5


def history(
    model: Network | None, train: Digits, held: Digits, seed: int, device: torch.device, dropout: bool = True
) -> Iterator[Scores]:
    """After each epoch, the accuracy on `held` of a probe for each representation. With no model, of one on pixels."""

    def read(pixels: Tensor, training: bool = False) -> dict[str, Tensor]:
        images = as_images(pixels.to(device))
        if model is None:
            return {"pixels": images.flatten(1)}
        with in_mode(model, training):
            return representations(model, images)

    chunks, classes = [read(pixels) for pixels in held.pixels.split(BATCH)], int(train.labels.max()) + 1
    unseen = {name: torch.cat([chunk.pop(name) for chunk in chunks]) for name in list(chunks[0])}
    with seeded(seed, device):
        probes = nn.ModuleDict({name: make_probe("mlp", values.shape[1], classes) for name, values in unseen.items()})
    optimiser = torch.optim.AdamW(probes.to(device).parameters(), RATE, fused=True)
    for epoch in range(EPOCHS):
        with seeded(1000 * seed + epoch, device), in_mode(probes, True):
            for batch in torch.randperm(len(train)).tensor_split(max(1, len(train) // BATCH)):
                optimiser.zero_grad()
                for name, values in read(train.pixels[batch], dropout).items():
                    F.cross_entropy(probes[name](values), train.labels[batch].to(device)).backward()
                optimiser.step()
        yield {f"{name}_mlp": probe_accuracy(probes[name].eval(), unseen[name], held.labels) for name in unseen}
