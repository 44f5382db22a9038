"""Question 1: how much a network helps when labels are few."""

import copy

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from apn_core.contexts import seeded
from apn_core.model import APN
from apn_lab.data.digits import Digits, as_images
from apn_lab.measure.probe import (
    BATCH_SIZE,
    EPOCHS,
    LEARNING_RATES,
    fit_probe,
    make_probe,
    probe_accuracy,
)
from apn_lab.measure.scoring import Scores, features_of, raw_features

BUDGETS = {"100": 100, "1000": 1000, "all": None}  # how many labels are kept
LEAST_STEPS = 300  # of any fit, so that few labels do not also mean little training
TUNING_EPOCHS = 5
TUNING_BATCH = 64
# Learning rates, each the best of five with 1,000 labels on the last 3,000 training images.
TUNING_RATE = 1e-3  # for a trained network
UNTRAINED_RATE = 5e-3


def choose_labelled(labels: Tensor, count: int | None, seed: int) -> Tensor:
    """The numbers of the images that keep their labels: equally many of each class, or all."""
    if count is None:
        return torch.arange(len(labels))
    order = torch.randperm(len(labels), generator=torch.Generator().manual_seed(seed))
    classes = labels.unique()
    each = count // len(classes)
    return torch.cat([order[labels[order] == label][:each] for label in classes])


def frozen_accuracy(
    features: Tensor, train: Digits, validation: Digits, count: int | None, seed: int
) -> float:
    """The MLP probe's accuracy from `count` labels. `features` has the training images first."""
    chosen = choose_labelled(train.labels, count, seed)
    steps_an_epoch = max(1, len(chosen) // BATCH_SIZE)
    epochs = max(EPOCHS, LEAST_STEPS // steps_an_epoch)
    probe = fit_probe(features[chosen], train.labels[chosen], "mlp", seed, epochs)
    return probe_accuracy(probe, features[len(train) :], validation.labels)


def fine_tuned_accuracy(
    model: APN, train: Digits, validation: Digits, count: int | None, seed: int
) -> float:
    """The accuracy of a copy of the up pass, trained further with the MLP probe on its top."""
    model = copy.deepcopy(model)
    config = model.config
    device = model.embedding.device
    chosen = choose_labelled(train.labels, count, seed)
    steps = max(LEAST_STEPS, TUNING_EPOCHS * len(chosen) // TUNING_BATCH)
    width = config.layers[-1] * config.dim
    classes = int(train.labels.max()) + 1

    with seeded(seed, device):
        probe = make_probe("mlp", width, classes)
        head = nn.Sequential(nn.Flatten(), nn.BatchNorm1d(width, affine=False), probe).to(device)
        groups = [
            {"params": model.parameters(), "lr": TUNING_RATE if config.epochs else UNTRAINED_RATE},
            {"params": head.parameters(), "lr": LEARNING_RATES["mlp"]},
        ]
        optimiser = torch.optim.AdamW(groups, fused=True)
        schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.0, total_iters=steps)
        batches = chosen[torch.randint(len(chosen), (steps, TUNING_BATCH))]
        for batch in batches:
            activations, _ = model.up(as_images(train.pixels[batch].to(device)))
            loss = F.cross_entropy(head(activations[-1]), train.labels[batch].to(device))
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()

    features = raw_features(model, "top", validation.pixels)
    return probe_accuracy(head.eval(), features, validation.labels)


def scores(
    model: APN | None, train: Digits, validation: Digits, seed: int, device: torch.device
) -> Scores:
    """Each budget's accuracy. Fine-tuning an untrained twin is training from nothing."""
    features = features_of(model, torch.cat([train.pixels, validation.pixels]), device)
    accuracy = {}
    for name, count in BUDGETS.items():
        accuracy[f"frozen_{name}_mlp"] = frozen_accuracy(features, train, validation, count, seed)
    if model is None:
        return accuracy
    for name, count in BUDGETS.items():
        accuracy[f"tuned_{name}_mlp"] = fine_tuned_accuracy(model, train, validation, count, seed)
    return accuracy
