"""Label-free measures of a model: its reconstructions, its attention and what it generates."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from apn_core.losses import symmetry_loss
from apn_core.model import APN
from apn_lab.data.digits import as_images
from apn_lab.data.pixel_file import Pixels

BATCH = 64


def batches(model: APN, pixels: Pixels) -> Iterator[Tensor]:
    """Images in [0, 1] on the model's device, a few at a time."""
    return (as_images(chunk.to(model.embedding.device)) for chunk in pixels.split(BATCH))


@torch.no_grad()
def reconstruction_error(model: APN, pixels: Pixels) -> float:
    """Mean squared error on [0, 1] pixels, with no clamping."""
    errors = (
        (model.parse(images).reconstruction - images).square().sum()
        for images in batches(model, pixels)
    )
    return sum(error.item() for error in errors) / pixels.numel()


def mean_image_error(train: Pixels, validation: Pixels) -> float:
    """The error of always answering with the mean training image."""
    mean = sum(as_images(chunk).sum(dim=0) for chunk in train.split(BATCH)) / len(train)
    errors = ((as_images(chunk) - mean).square().sum().item() for chunk in validation.split(BATCH))
    return sum(errors) / validation.numel()


@torch.no_grad()
def swapped_error(model: Any, pixels: Tensor) -> float:
    """The error when each image goes down from its neighbour's top activations. It stays low only through a leak."""
    total = 0.0
    for images in batches(model, pixels):
        activations, _ = model.up(images)
        swapped, _ = model.layers.descend(
            activations[-1].roll(1, dims=0), model.layers.targets(activations)
        )
        total += (swapped - images).square().sum().item()
    return total / pixels.numel()


def level_measures(up: Tensor, down: Tensor) -> dict[str, float]:
    """What one level's (images, parents, children) attention is like.

    spread         exp(entropy) of a parent's row, as a share of its children; 1 is uniform
    peak           the largest weight in a row
    variation      the total variation distance between a row and its mean over images; 0 ignores the image
    same_winners   how often one of the two children that get most attention overall gets most in an image
    winners_share  those two children's share of all attention
    asymmetry      the literal symmetry loss
    agreement      the correlation between attention going up and going down
    """
    received = up.mean(dim=1)  # (images, children)
    usual_two = received.mean(dim=0).topk(min(2, up.shape[2])).indices
    agreement = torch.corrcoef(torch.stack([up.flatten(), down.mT.flatten()]))[0, 1]
    measures = {
        "spread": torch.special.entr(up).sum(dim=2).exp().mean() / up.shape[2],
        "peak": up.amax(dim=2).mean(),
        "variation": (up - up.mean(dim=0)).abs().sum(dim=2).mean() / 2,
        "same_winners": torch.isin(received.argmax(dim=1), usual_two).float().mean(),
        "winners_share": received[:, usual_two].sum(dim=1).mean(),
        "asymmetry": symmetry_loss(up, down),
        "agreement": agreement.nan_to_num(0.0),
    }
    return {name: value.item() for name, value in measures.items()}


@torch.no_grad()
def attention_measures(model: APN, pixels: Tensor) -> dict[str, float]:
    """`level_measures` for every level, as level1_spread and so on. Level 1 reads the patches."""
    parses = [model.parse(images) for images in batches(model, pixels)]
    measures: dict[str, float] = {}
    for level in range(len(model.config.layers)):
        up = torch.cat([parse.attention[level].cpu() for parse in parses])
        down = torch.cat([parse.attention_down[level].cpu() for parse in parses])
        measures |= {
            f"level{level + 1}_{name}": value for name, value in level_measures(up, down).items()
        }
    return measures


def node_images(model: APN, layer: str = "top") -> Tensor:
    """One generated image for each node of the "top" or "middle" layer, alone in that layer. Clamped for display."""
    if layer == "top":
        images = [model.generate(top=[node]) for node in range(model.config.layers[-1])]
    elif layer == "middle" and len(model.config.layers) > 1:
        images = [model.generate(middle=[node]) for node in range(model.config.layers[-2])]
    else:
        raise ValueError(f'layer must be "top", or "middle" in a model that has one, not {layer!r}')
    return torch.cat(images).clamp(0, 1).cpu()


def differences(images: Tensor) -> Tensor:
    """The root-mean-square pixel difference of every pair of images."""
    return torch.pdist(images.flatten(1)) / images[0].numel() ** 0.5


def generation_measures(model: APN) -> dict[str, float]:
    """How much the images of two nodes differ: the mean over pairs, and the closest pair."""
    measures: dict[str, float] = {}
    for layer in ("top", "middle")[: len(model.config.layers)]:
        if len(apart := differences(node_images(model, layer))):
            measures |= {
                f"{layer}_difference": apart.mean().item(),
                f"{layer}_closest": apart.min().item(),
            }
    return measures
