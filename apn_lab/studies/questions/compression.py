"""Question 2: distortion against bits. Top activations and pixels go through the same transform coder."""

from collections.abc import Callable

import torch
from torch import Tensor

from apn_core.model import APN
from apn_lab.data.digits import as_images
from apn_lab.measure import measures
from apn_lab.measure.scoring import Scores, raw_features

FITTED, CODED = (
    10_000,
    2_000,
)  # training images behind the coder, and validation images that it codes
STEPS = tuple(
    2 ** (-power / 2) for power in range(2, 13)
)  # of the quantiser, in units of the codes' total deviation


def bits(known: Tensor, coded: Tensor) -> float:
    """The mean length of a row of whole numbers, with each column coded by its frequencies in `known`.

    One more count is shared among a column's values, so that one that `known` lacks has a finite length.
    """
    total = 0.0
    for seen, wanted in zip(known.T, coded.T, strict=True):
        lowest = torch.minimum(seen.min(), wanted.min())
        counts = torch.bincount(seen - lowest, minlength=int((wanted - lowest).max()) + 1).double()
        total -= (
            ((counts + 1 / len(counts)) / (len(seen) + 1)).log2()[wanted - lowest].mean().item()
        )
    return total


def curve(
    known: Tensor, codes: Tensor, decode: Callable[[Tensor], Tensor], images: Tensor
) -> Scores:
    """For each of `STEPS`: turn the codes to their principal axes, round, count bits, and decode."""
    centre, covariance = known.mean(dim=0), known.T.cov()
    # Pixels that never change make the covariance singular, and on some processors float32 then does not converge.
    axes, found = torch.linalg.eigh(covariance.double()).eigenvectors.to(known), {}
    turned = [(values - centre) @ axes for values in (known, codes)]
    for number, step in enumerate(STEPS):
        size = step * covariance.trace().sqrt()
        seen, coded = ((values / size).round().long() for values in turned)
        found[f"coded{number}_bits"] = bits(seen, coded)
        found[f"coded{number}_mse"] = (
            (decode(coded * size @ axes.T + centre) - images).square().mean().item()
        )
    return found


@torch.no_grad()
def scores(model: APN | None, train: Tensor, validation: Tensor) -> Scores:
    """The curve of a model's top activations. With no model it is that of pixels, which is PCA."""
    sides, images = (train[:FITTED], validation[:CODED]), as_images(validation[:CODED])
    if model is None:
        known, codes = (as_images(pixels).flatten(1) for pixels in sides)
        return curve(known, codes, lambda values: values.view_as(images), images)

    def decode(values: Tensor) -> Tensor:
        top = values.unflatten(1, (-1, model.config.dim))
        if tree := getattr(
            model.config, "tree", None
        ):  # rounding leaves no root at zero, and the down pass would take all as in use
            sizes = top.norm(dim=2, keepdim=True)
            top = top * (sizes >= sizes.topk(tree.objects, dim=1).values[:, -1:])
        return torch.cat([model.down(chunk).cpu() for chunk in top.split(measures.BATCH)])

    known, codes = (raw_features(model, "top", pixels).cpu() for pixels in sides)
    return curve(known, codes, decode, images)
