"""Question 1: how much a network helps when labels are few."""

import copy

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from apn_core.contexts import seeded
from apn_core.model import APN
from apn_lab.data.digits import Digits, as_images
from apn_lab.measure import scoring
from apn_lab.measure.probe import (
    BATCH_SIZE,
    EPOCHS,
    LEARNING_RATES,
    fit_probe,
    make_probe,
    probe_accuracy,
)
from apn_lab.measure.scoring import Scores, features_of

BUDGETS = {"100": 100, "1000": 1000, "all": None}
LEAST_STEPS = 300  # of any fit, so that few labels do not also mean little training
TUNING_EPOCHS, TUNING_BATCH = 5, 64
# For a trained and an untrained network, each the best of five with 1,000 labels on the last 3,000 training images.
TUNING_RATE, UNTRAINED_RATE = 1e-3, 5e-3


def labelled(labels: Tensor, count: int | None, seed: int) -> Tensor:
    """Which images keep their labels: equally many of each class, or all."""
    if count is None:
        return torch.arange(len(labels))
    order, classes = (
        torch.randperm(len(labels), generator=torch.Generator().manual_seed(seed)),
        labels.unique(),
    )
    return torch.cat([order[labels[order] == kind][: count // len(classes)] for kind in classes])


def frozen(
    features: Tensor, train: Digits, validation: Digits, count: int | None, seed: int
) -> float:
    """The MLP probe's accuracy from `count` labels. `features` has the training images first."""
    chosen = labelled(train.labels, count, seed)
    epochs = max(EPOCHS, LEAST_STEPS // max(1, len(chosen) // BATCH_SIZE))
    probe = fit_probe(features[chosen], train.labels[chosen], "mlp", seed, epochs)
    return probe_accuracy(probe, features[len(train) :], validation.labels)


def fine_tuned(
    model: APN, train: Digits, validation: Digits, count: int | None, seed: int
) -> float:
    """The accuracy of a copy of the up pass, trained further together with the MLP probe on its top."""
    model, config, device = copy.deepcopy(model), model.config, model.embedding.device
    chosen, width = labelled(train.labels, count, seed), config.layers[-1] * config.dim
    steps = max(LEAST_STEPS, TUNING_EPOCHS * len(chosen) // TUNING_BATCH)
    with seeded(seed, device):
        probe = make_probe("mlp", width, int(train.labels.max()) + 1)
        head = nn.Sequential(nn.Flatten(), nn.BatchNorm1d(width, affine=False), probe).to(device)
        rates = {
            model: TUNING_RATE if config.epochs else UNTRAINED_RATE,
            head: LEARNING_RATES["mlp"],
        }
        groups = [{"params": part.parameters(), "lr": rate} for part, rate in rates.items()]
        optimiser = torch.optim.AdamW(groups, fused=True)
        schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.0, total_iters=steps)
        for batch in chosen[torch.randint(len(chosen), (steps, TUNING_BATCH))]:
            top = model.up(as_images(train.pixels[batch].to(device)))[0][-1]
            optimiser.zero_grad()
            F.cross_entropy(head(top), train.labels[batch].to(device)).backward()
            optimiser.step()
            schedule.step()
    return probe_accuracy(
        head.eval(), scoring.raw_features(model, "top", validation.pixels), validation.labels
    )


def scores(
    model: APN | None, digits: tuple[Digits, Digits], seed: int, device: torch.device
) -> Scores:
    """Each budget's accuracy. Fine-tuning an untrained twin is training from nothing."""
    features = features_of(model, torch.cat([side.pixels for side in digits]), device)
    found = {
        f"frozen_{name}_mlp": frozen(features, *digits, count, seed)
        for name, count in BUDGETS.items()
    }
    if model is None:
        return found
    return found | {
        f"tuned_{name}_mlp": fine_tuned(model, *digits, count, seed)
        for name, count in BUDGETS.items()
    }
