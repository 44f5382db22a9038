"""Numbers for what a network draws: digits, tile seams and local patterns."""

import torch
from torch import Tensor
from torch.nn import functional as F

from apn_core.config import Config
from apn_core.model import APN, ThesisLayers
from apn_lab.data.digits import Digits
from apn_lab.measure import likeness
from apn_lab.measure.scoring import SAMPLE, Scores

SEAM_MARGIN = 1.25  # pictures show seams when `seams` is above this

# A leaky network goes down through its up pass's middle layer. Generation has no up pass, and can
# use these queries in its place.
QUERIES = ("learned", "zeros", "noise", "top")


@torch.no_grad()
def drawings(model: APN, queries: str = "learned") -> Tensor:
    """What each top node draws alone, with one of `QUERIES` for the middle layer. Not clamped."""
    assert isinstance(model.layers, ThesisLayers)
    positions, middle, top = model.layers.learned()  # each (1, nodes, dim)
    noise = torch.randn(middle.shape, generator=torch.Generator().manual_seed(0)).to(middle)
    choices = {"learned": middle, "zeros": torch.zeros_like(middle), "noise": noise}

    images = []
    for node in top.split(1, dim=1):
        middle_queries = node if queries == "top" else choices[queries]
        image, _ = model.layers.descend(node, [positions, middle_queries])
        images.append(image)
    return torch.cat(images).cpu()


@torch.no_grad()
def seams(model: APN, held: Digits) -> Scores:
    """How strong the tile borders are in reconstructions, and in the top nodes' drawings.

    Each score is a multiple of real digits' `seam_ratio`, so 1 means no seams. The pictures are
    measured as the network gives them. A leaky network draws faintly, on both sides of black, so
    clamping would flatten half of its pixels, and the score would partly measure the clamp.
    """
    config = model.config
    digits = held.images(SAMPLE)
    redrawn = model(digits).reconstruction.cpu()
    in_real_digits = likeness.seam_ratio(digits, config)
    return {
        "reconstruction_seams": likeness.seam_ratio(redrawn, config) / in_real_digits,
        "drawing_seams": likeness.seam_ratio(drawings(model), config) / in_real_digits,
    }


@torch.no_grad()
def scores(model: APN, train: Digits, held: Digits) -> Scores:
    """The per cent of reconstructions that keep their digit, the seams, and the classes drawn."""
    redrawn = model(held.images(SAMPLE)).reconstruction.cpu()
    kept = likeness.keeps_digit(redrawn, held.labels[:SAMPLE], train)
    results = {"kept_digits": 100 * kept.float().mean().item()}
    results |= seams(model, held)
    for queries in QUERIES:
        classes = likeness.drawn_classes(drawings(model, queries), train)
        results[f"{queries}_drawn_kinds"] = len(classes.unique())
    return results


def drawing_measures(images: Tensor, digits: Digits) -> Scores:
    """How near images are to single real digits, and to each other.

    Even a blur is near to some digit, so the test of a drawing is `likeness.drawn_classes`.
    """
    correlations, neighbours = likeness.nearest(images, digits.pixels)
    is_near = correlations >= likeness.DIGIT_LIKE
    between_images = likeness.unit_rows(images) @ likeness.unit_rows(images).T
    between_images.fill_diagonal_(0)
    pairs = max(len(images) * (len(images) - 1), 1)
    return {
        "drawn_digits": int(is_near.sum()),
        "drawn_kinds": len(digits.labels[neighbours[is_near]].unique()),
        "drawn_likeness": correlations.median().item(),
        "drawn_alike": between_images.sum().item() / pairs,
    }


def locality(images: Tensor, config: Config, tiles: int = 3) -> Tensor:
    """For each image, how much of what sets it apart from the others lies in one place.

    That is the largest share of its squared difference from their mean that a window of `tiles` by
    `tiles` holds.
    """
    differences = images - images.mean(dim=0)
    squares = differences.square().sum(dim=1, keepdim=True)  # (images, 1, height, width)
    by_tile = F.avg_pool2d(squares, config.step)  # (images, 1, rows, columns)
    window = [min(tiles, side) for side in by_tile.shape[2:]]
    window_sums = F.avg_pool2d(by_tile, window, stride=1, divisor_override=1)
    totals = by_tile.flatten(1).sum(dim=1).clamp(min=1e-12)
    return window_sums.flatten(1).amax(dim=1) / totals
