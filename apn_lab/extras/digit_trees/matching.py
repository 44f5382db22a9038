"""Classes of single objects on black, found with no network and no labels by matching the pictures to each other.

The directions of edges give each picture a shortlist, and elastic matching (Keysers et al., 2007) puts that in order.
"""

import math
from itertools import product

import torch
from torch import Tensor
from torch.nn import functional as F

from apn_lab.data.digits import as_images
from apn_lab.data.pixel_file import Pixels
from apn_lab.extras.digit_trees import clusters

SIDE, CELLS, DIRECTIONS, AXES = 28, 7, 8, 64
REACH = 2.2  # the frame reaches this many standard deviations from the centre of the ink
BLUR = 0.16  # of a cell, where the frame runs from -1 to 1
SHORTLIST = 24
MATCHED = 20  # the side at which pictures are matched
SAMPLE = 8000  # the most images behind the principal axes


def upright(images: Tensor) -> Tensor:
    """Grey images centred on their ink and without its slant. A narrow object is widened, but stays narrow."""
    grey = images.mean(dim=1, keepdim=True)
    y, x = torch.linspace(-1, 1, grey.shape[2])[:, None], torch.linspace(-1, 1, grey.shape[3])
    shares = grey[:, 0] / (grey.sum(dim=(2, 3))[..., None] + 1e-6)

    def mean(values: Tensor) -> Tensor:
        return (shares * values).sum(dim=(1, 2), keepdim=True)

    down, across = y - mean(y), x - mean(x)
    slant = mean(down * across) / (mean(down**2) + 1e-6)
    spreads = torch.stack([mean(down**2), mean((across - slant * down) ** 2)]).sqrt()
    height, width = REACH * spreads**0.75 * spreads.amax(dim=0) ** 0.25
    steps = torch.linspace(-1, 1, SIDE)
    rows = (height * steps[:, None]).expand(-1, -1, SIDE)
    grid = torch.stack([mean(x) + slant * rows + width * steps, mean(y) + rows], dim=3)
    return F.grid_sample(grey, grid, align_corners=True)


def slopes(images: Tensor) -> Tensor:
    sobel = torch.tensor([[1.0, 2, 1], [0, 0, 0], [-1, -2, -1]])
    return F.conv2d(images, torch.stack([sobel, sobel.T])[:, None], padding=1)


def directions(images: Tensor) -> Tensor:
    """(images, values), of unit length: the root of how much edge of each direction each cell has."""
    edges, angles = slopes(images), torch.arange(DIRECTIONS) * 2 * math.pi / DIRECTIONS
    along = torch.einsum("bchw,cd->bdhw", edges, torch.stack([angles.cos(), angles.sin()])).relu()
    amounts = along**4 / (edges.square().sum(dim=1, keepdim=True) + 1e-6) ** 1.5
    cells = (
        -((torch.linspace(-1, 1, SIDE)[:, None] - torch.linspace(-0.8, 0.8, CELLS)) ** 2)
        / (2 * BLUR**2)
    ).exp()
    return F.normalize((cells.T @ amounts @ cells).flatten(1).sqrt(), dim=1)


def outline(images: Tensor) -> Tensor:
    """The slopes that are matched, with strong and faint edges made more alike."""
    edges = slopes(F.interpolate(images, MATCHED, mode="bilinear", antialias=True))
    return edges / (edges.square().sum(dim=1, keepdim=True) + 0.3) ** 0.25


def elastic_distance(first: Tensor, second: Tensor) -> Tensor:
    """For pairs of outlines: the squared error when each 3x3 window of the first may move a pixel to fit the second."""
    first, second = (
        side.permute(1, 2, 3, 0).contiguous() for side in (first, F.pad(second, (1, 1, 1, 1)))
    )
    best = torch.tensor(math.inf)
    for down, across in product(range(3), repeat=2):
        errors = (
            (first - second[:, down : down + MATCHED, across : across + MATCHED])
            .square_()
            .sum(dim=0)
        )
        errors = errors[:-2] + errors[1:-1] + errors[2:]
        best = torch.minimum(best, errors[:, :-2] + errors[:, 1:-1] + errors[:, 2:])
    return best.mean(dim=(0, 1))


def described(pixels: Pixels) -> tuple[Tensor, Tensor]:
    """The `directions` and the `outline` of each image."""
    frames = (upright(as_images(chunk.cpu())) for chunk in pixels.split(256))
    vectors, outlines = zip(*((directions(some), outline(some)) for some in frames), strict=True)
    return torch.cat(vectors), torch.cat(outlines)


def best_matches(pixels: Pixels, count: int, among: Pixels | None = None) -> Tensor:
    """(images, count): those of `among`, or the other images, that match each one best. The best comes first."""
    vectors, outlines = described(pixels)
    known, theirs = (vectors, outlines) if among is None else described(among)
    sample, itself = known[:SAMPLE], int(among is None)
    axes = torch.linalg.eigh(sample.double().T.cov()).eigenvectors.flip(1)[:, :AXES].float()
    vectors, known = ((some - sample.mean(dim=0)) @ axes for some in (vectors, known))
    shortlists = clusters.nearest(vectors, known, max(SHORTLIST, count) + itself)[:, itself:]
    distances = [
        elastic_distance(
            own.repeat_interleave(others.shape[1], dim=0), theirs[others.flatten()]
        ).view_as(others)
        for own, others in zip(outlines.split(16), shortlists.split(16), strict=True)
    ]
    return shortlists.gather(1, torch.cat(distances).argsort(dim=1, stable=True)[:, :count])


def classes(pixels: Pixels, count: int, matches: int, seed: int) -> Tensor:
    """One of `count` clusters for each image, cut from the graph that links it to its best `matches`."""
    neighbours = best_matches(pixels, matches)
    return clusters.smoothed(neighbours, clusters.cut_graph(neighbours, count, seed))
