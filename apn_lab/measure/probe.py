"""The classifier that judges a frozen representation (section 5.2)."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from apn_core.checks import instance, whole
from apn_core.contexts import seeded

WIDTH = 128
DROPOUT = 0.2
EPOCHS = 10
BATCH_SIZE = 256
LEARNING_RATES = {"mlp": 2e-3, "linear": 5e-3}


def make_probe(kind: str, features: int, classes: int, width: int = WIDTH) -> nn.Module:
    """The thesis's classifier ("mlp"), or one linear layer ("linear")."""
    features, classes, width = (
        whole("features", features),
        whole("classes", classes),
        whole("width", width),
    )
    if instance("kind", kind, str) not in LEARNING_RATES:
        raise ValueError(f"kind must be one of {tuple(LEARNING_RATES)}, not {kind!r}")
    if kind == "linear":
        return nn.Linear(features, classes)
    return nn.Sequential(
        nn.Linear(features, width),
        nn.BatchNorm1d(width),
        nn.Dropout(DROPOUT),
        nn.ReLU(),
        nn.Linear(width, classes),
    )


def check_examples(features: Tensor, labels: Tensor, least: int) -> None:
    if instance("labels", labels, Tensor).is_floating_point() or (labels < 0).any():
        raise ValueError("labels must be whole numbers from 0")
    if (
        instance("features", features, Tensor).ndim != 2
        or labels.shape != features.shape[:1]
        or len(labels) < least
    ):
        raise ValueError(
            f"a probe needs (images, features) values and one label for each of {least} or more images, "
            f"not shapes {tuple(features.shape)} and {tuple(labels.shape)}"
        )


def fit_probe(
    features: Tensor,
    labels: Tensor,
    kind: str = "mlp",
    seed: int = 0,
    epochs: int = EPOCHS,
    *,
    constant_rate: float | None = None,
    width: int = WIDTH,
    batch_size: int = BATCH_SIZE,
    after_epoch: Callable[[nn.Module], None] = lambda probe: None,
) -> nn.Module:
    """Train a probe on (images, features) values of any float type, on their device.

    The learning rate falls to 0, unless there is a `constant_rate`. `after_epoch` gets the probe in evaluation mode.
    """
    check_examples(features, labels, least=2)
    seed, epochs, batch_size = (
        whole("seed", seed, 0),
        whole("epochs", epochs, 0),
        whole("batch_size", batch_size),
    )
    features = features.detach()
    device, batches = features.device, max(1, len(features) // batch_size)
    labels = labels.to(device).long()
    with seeded(seed, device), torch.enable_grad():
        probe = make_probe(kind, features.shape[1], int(labels.max()) + 1, width).to(device)
        rate, last_share = (
            (LEARNING_RATES[kind], 0.0) if constant_rate is None else (constant_rate, 1.0)
        )
        optimiser = torch.optim.AdamW(probe.parameters(), rate, fused=True)
        schedule = torch.optim.lr_scheduler.LinearLR(
            optimiser, 1.0, last_share, total_iters=epochs * batches
        )
        for _ in range(epochs):
            probe.train()
            for batch in torch.randperm(len(features)).to(device).tensor_split(batches):
                loss = F.cross_entropy(probe(features[batch].float()), labels[batch])
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                schedule.step()
            after_epoch(probe.eval())
    return probe.eval()


@torch.no_grad()
def probe_accuracy(probe: nn.Module, features: Tensor, labels: Tensor) -> float:
    """Per cent of images that `probe` labels correctly."""
    check_examples(features, labels, least=1)
    like = next(instance("probe", probe, nn.Module).parameters(), None)
    if like is None or like.shape[-1] != features.shape[1]:
        raise ValueError(f"the probe does not read {features.shape[1]} features")
    predictions = torch.cat(
        [probe(chunk.to(like)).argmax(dim=1) for chunk in features.split(BATCH_SIZE)]
    )
    return 100 * int((predictions.cpu() == labels.cpu()).sum()) / len(labels)
