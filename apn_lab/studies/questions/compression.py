"""Question 2: distortion against bits. Top activations and pixels go through the same coder."""

from collections.abc import Callable

import torch
from torch import Tensor

from apn_core.model import APN
from apn_lab.data.digits import as_images
from apn_lab.measure import measures
from apn_lab.measure.scoring import Scores, raw_features

FITTED = 10_000  # training images behind the coder
CODED = 2_000  # validation images that it codes
# The steps to which codes are rounded, in units of their total standard deviation.
STEPS = tuple(2 ** (-power / 2) for power in range(2, 13))


def bits(known: Tensor, coded: Tensor) -> float:
    """The mean length of a row of whole numbers, each column coded by its frequencies in `known`.

    One more count is shared among a column's values, so that one that `known` lacks has a finite
    length.
    """
    total = 0.0
    for seen, wanted in zip(known.T, coded.T, strict=True):
        lowest = torch.minimum(seen.min(), wanted.min())
        symbols = wanted - lowest
        counts = torch.bincount(seen - lowest, minlength=int(symbols.max()) + 1).double()
        chances = (counts + 1 / len(counts)) / (len(seen) + 1)
        total -= chances.log2()[symbols].mean().item()
    return total


def curve(
    known: Tensor, codes: Tensor, decode: Callable[[Tensor], Tensor], images: Tensor
) -> Scores:
    """For each of `STEPS`: turn the codes to their principal axes, round, count bits and decode."""
    centre = known.mean(dim=0)
    covariance = known.T.cov()
    # Pixels that never change make the covariance singular, and on some processors float32 then
    # does not converge.
    axes = torch.linalg.eigh(covariance.double()).eigenvectors.to(known)
    known_on_axes = (known - centre) @ axes
    codes_on_axes = (codes - centre) @ axes

    points = {}
    for number, step in enumerate(STEPS):
        size = step * covariance.trace().sqrt()
        seen = (known_on_axes / size).round().long()
        coded = (codes_on_axes / size).round().long()
        decoded = decode(coded * size @ axes.T + centre)
        points[f"coded{number}_bits"] = bits(seen, coded)
        points[f"coded{number}_mse"] = (decoded - images).square().mean().item()
    return points


def decode_top(model: APN, codes: Tensor) -> Tensor:
    """Images from flat top activations that have been rounded."""
    top = codes.unflatten(1, (-1, model.config.dim))  # (images, top nodes, dim)
    if model.config.network == "tree":
        # Rounding leaves no root at zero, and the down pass would take them all to be in use.
        # So only the largest stay, one for each object.
        sizes = top.norm(dim=2, keepdim=True)
        largest = sizes.topk(model.layers.options.objects, dim=1).values
        top = top * (sizes >= largest[:, -1:])
    return torch.cat([model.down(chunk).cpu() for chunk in top.split(measures.BATCH)])


@torch.no_grad()
def scores(model: APN | None, train: Tensor, validation: Tensor) -> Scores:
    """The curve of a model's top activations. With no model it is that of pixels, which is PCA."""
    images = as_images(validation[:CODED])
    if model is None:
        known = as_images(train[:FITTED]).flatten(1)
        return curve(known, images.flatten(1), lambda values: values.view_as(images), images)
    known = raw_features(model, "top", train[:FITTED]).cpu()
    codes = raw_features(model, "top", validation[:CODED]).cpu()
    return curve(known, codes, lambda values: decode_top(model, values), images)
