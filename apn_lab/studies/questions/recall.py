"""Question 5: repairing damaged digits by repeated passes, beside a modern Hopfield network."""

from collections.abc import Callable

import torch
from torch import Tensor

from apn_core.model import APN
from apn_lab.data.digits import as_images
from apn_lab.measure import measures
from apn_lab.measure.scoring import Scores

DAMAGES = ("masked", "noisy")
PASSES = (1, 3, 10)
IMAGES = 500
BETAS = (0.125, 0.25, 0.5, 1.0, 2.0, 4.0)

Pass = Callable[[Tensor], Tensor]


def damaged(images: Tensor, damage: str, seed: int) -> Tensor:
    """With a random band of a quarter of the rows blank, or with Gaussian noise of deviation 0.3."""
    if damage not in DAMAGES:
        raise ValueError(f"damage must be one of {DAMAGES}, not {damage!r}")
    random, height = torch.Generator().manual_seed(seed), images.shape[2]
    if damage == "noisy":
        return (images + 0.3 * torch.randn(images.shape, generator=random)).clamp(0, 1)
    first = torch.randint(height // 4, height // 2, (len(images), 1, 1, 1), generator=random)
    below = torch.arange(height)[:, None] - first
    return images * ((below < 0) | (below >= height // 4))


def hopfield(stored: Tensor, beta: float) -> Pass:
    """The update of Ramsauer et al., with minus half the squared distance as its score.

    That is their dot product for patterns of equal length. Digits differ in length, and thick ones would always win.
    """
    patterns = stored.flatten(1)
    lengths = patterns.square().sum(dim=1) / 2
    return lambda state: (
        (beta * (state.flatten(1) @ patterns.T - lengths)).softmax(dim=1) @ patterns
    ).view_as(state)


def through(model: APN) -> Pass:
    return lambda images: torch.cat(
        [model(some).reconstruction.cpu() for some in images.split(measures.BATCH)]
    )


@torch.no_grad()
def errors(one_pass: Pass, clean: Tensor, state: Tensor) -> dict[int, float]:
    """The error from `clean` after each number of `PASSES`, starting from `state`."""
    found = {}
    for count in range(1, max(PASSES) + 1):
        state = one_pass(state).clamp(0, 1)
        found[count] = (state - clean).square().mean().item()
    return {count: found[count] for count in PASSES}


def chosen_beta(train: Tensor, damage: str, seed: int) -> float:
    """The one that best repairs, in one pass, training images that are not stored."""
    count = min(IMAGES, len(train) // 2)
    clean, state = train[:count], damaged(train[:count], damage, seed)
    return min(
        BETAS,
        key=lambda beta: (hopfield(train[count:], beta)(state) - clean).square().mean().item(),
    )


def scores(model: APN | None, train: Tensor, validation: Tensor, seed: int) -> Scores:
    """On validation images, which nothing has stored. With no model, the Hopfield network of all training images."""
    clean, found = as_images(validation[:IMAGES]), {}
    for damage in DAMAGES:
        state = damaged(clean, damage, seed)
        found[f"{damage}0_mse"] = (state - clean).square().mean().item()
        if model is None:
            found[f"{damage}_beta"] = chosen_beta(as_images(train), damage, seed)
        one_pass = through(model) if model else hopfield(as_images(train), found[f"{damage}_beta"])
        found |= {
            f"{damage}{count}_mse": error for count, error in errors(one_pass, clean, state).items()
        }
    return found
