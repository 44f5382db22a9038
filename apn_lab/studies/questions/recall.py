"""Question 5: repairing damaged digits by repeated passes, beside a modern Hopfield network."""

from collections.abc import Callable

import torch
from torch import Tensor

from apn_core.model import APN
from apn_lab.data.digits import as_images
from apn_lab.measure import measures
from apn_lab.measure.scoring import Scores

DAMAGES = ("masked", "noisy")
PASSES = (1, 3, 10)  # after which the error is recorded
IMAGES = 500
BETAS = (0.125, 0.25, 0.5, 1.0, 2.0, 4.0)  # the sharpnesses that the Hopfield network may have

Pass = Callable[[Tensor], Tensor]  # from images to better ones


def mse(images: Tensor, clean: Tensor) -> float:
    return (images - clean).square().mean().item()


def add_damage(images: Tensor, damage: str, seed: int) -> Tensor:
    """Blank a random band of a quarter of the rows, or add Gaussian noise of deviation 0.3."""
    if damage not in DAMAGES:
        raise ValueError(f"damage must be one of {DAMAGES}, not {damage!r}")
    random = torch.Generator().manual_seed(seed)
    if damage == "noisy":
        noise = 0.3 * torch.randn(images.shape, generator=random)
        return (images + noise).clamp(0, 1)
    height = images.shape[2]
    band = height // 4
    first = torch.randint(band, height // 2, (len(images), 1, 1, 1), generator=random)
    rows = torch.arange(height)[:, None]
    return images * ((rows < first) | (rows >= first + band))


def hopfield(stored: Tensor, beta: float) -> Pass:
    """The update of Ramsauer et al., with minus half the squared distance as its score.

    That is their dot product for patterns of equal length. Digits differ in length, and under a
    dot product the thick ones would always win.
    """
    patterns = stored.flatten(1)
    half_squares = patterns.square().sum(dim=1) / 2

    def update(images: Tensor) -> Tensor:
        closeness = images.flatten(1) @ patterns.T - half_squares  # (images, patterns)
        weights = (beta * closeness).softmax(dim=1)
        return (weights @ patterns).view_as(images)

    return update


def up_and_down(model: APN) -> Pass:
    """The pass that sends images through `model`."""

    def redraw(images: Tensor) -> Tensor:
        chunks = images.split(measures.BATCH)
        return torch.cat([model(chunk).reconstruction.cpu() for chunk in chunks])

    return redraw


@torch.no_grad()
def errors(one_pass: Pass, clean: Tensor, damaged: Tensor) -> dict[int, float]:
    """The error from `clean` after each number of `PASSES`, starting from `damaged`."""
    images = damaged
    by_count = {}
    for count in range(1, max(PASSES) + 1):
        images = one_pass(images).clamp(0, 1)
        if count in PASSES:
            by_count[count] = mse(images, clean)
    return by_count


def choose_beta(train: Tensor, damage: str, seed: int) -> float:
    """The one of `BETAS` that best repairs, in one pass, training images that are not stored."""
    count = min(IMAGES, len(train) // 2)
    clean = train[:count]
    stored = train[count:]
    damaged = add_damage(clean, damage, seed)

    def error(beta: float) -> float:
        one_pass = hopfield(stored, beta)
        return mse(one_pass(damaged), clean)

    return min(BETAS, key=error)


def scores(model: APN | None, train: Tensor, validation: Tensor, seed: int) -> Scores:
    """The errors on damaged validation images, which nothing has stored.

    With no model, they are those of the Hopfield network that stores all the training images.
    """
    clean = as_images(validation[:IMAGES])
    results = {}
    for damage in DAMAGES:
        damaged = add_damage(clean, damage, seed)
        results[f"{damage}0_mse"] = mse(damaged, clean)
        if model is None:
            stored = as_images(train)
            beta = choose_beta(stored, damage, seed)
            results[f"{damage}_beta"] = beta
            one_pass = hopfield(stored, beta)
        else:
            one_pass = up_and_down(model)
        for count, error in errors(one_pass, clean, damaged).items():
            results[f"{damage}{count}_mse"] = error
    return results
