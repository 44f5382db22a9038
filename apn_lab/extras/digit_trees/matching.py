"""Classes of single objects on black, found by matching the pictures to each other.

There is no network and no label. The directions of its edges give each picture a shortlist of
others, and elastic matching (Keysers et al., 2007) puts that list in order.
"""

import math
from itertools import product

import torch
from torch import Tensor
from torch.nn import functional as F

from apn_lab.data.digits import as_images
from apn_lab.data.pixel_file import Pixels
from apn_lab.extras.digit_trees import clusters

# The frame into which each picture is set upright
SIDE = 28  # pixels
REACH = 2.2  # it reaches this many standard deviations from the centre of the ink

# The shortlist
CELLS = 7  # along each side of the frame
BLUR = 0.16  # of a cell, where the frame runs from -1 to 1
DIRECTIONS = 8
AXES = 64  # the principal axes that are compared
SAMPLE = 8000  # the most images behind those axes
SHORTLIST = 24

MATCHED = 20  # the side at which pictures are matched


def upright(images: Tensor) -> Tensor:
    """Grey images, centred on their ink and without its slant."""
    grey = images.mean(dim=1, keepdim=True)
    y = torch.linspace(-1, 1, grey.shape[2])[:, None]
    x = torch.linspace(-1, 1, grey.shape[3])
    shares = grey[:, 0] / (grey.sum(dim=(2, 3))[..., None] + 1e-6)  # (batch, height, width)

    def ink_mean(values: Tensor) -> Tensor:
        return (shares * values).sum(dim=(1, 2), keepdim=True)

    centre_y = ink_mean(y)
    centre_x = ink_mean(x)
    down = y - centre_y
    across = x - centre_x
    variance_down = ink_mean(down**2)
    slant = ink_mean(down * across) / (variance_down + 1e-6)
    variance_across = ink_mean((across - slant * down) ** 2)
    spreads = torch.stack([variance_down, variance_across]).sqrt()
    # The larger spread has a say in both sides, so a narrow object is widened but stays narrow.
    half_height, half_width = REACH * spreads**0.75 * spreads.amax(dim=0) ** 0.25

    steps = torch.linspace(-1, 1, SIDE)
    rows = (half_height * steps[:, None]).expand(-1, -1, SIDE)  # (batch, SIDE, SIDE)
    source_x = centre_x + slant * rows + half_width * steps
    source_y = centre_y + rows
    return F.grid_sample(grey, torch.stack([source_x, source_y], dim=3), align_corners=True)


def slopes(images: Tensor) -> Tensor:
    """(batch, 2, height, width): how brightness changes down and across, by Sobel's filters."""
    sobel = torch.tensor([[1.0, 2, 1], [0, 0, 0], [-1, -2, -1]])
    return F.conv2d(images, torch.stack([sobel, sobel.T])[:, None], padding=1)


def directions(images: Tensor) -> Tensor:
    """(batch, values), of unit length: the root of how much edge of each direction a cell has."""
    edges = slopes(images)
    angles = torch.arange(DIRECTIONS) * 2 * math.pi / DIRECTIONS
    compass = torch.stack([angles.cos(), angles.sin()])  # (2, DIRECTIONS)
    along = torch.einsum("bchw,cd->bdhw", edges, compass).relu()
    # An edge's strength, times the fourth power of its cosine to each direction.
    amounts = along**4 / (edges.square().sum(dim=1, keepdim=True) + 1e-6) ** 1.5

    offsets = torch.linspace(-1, 1, SIDE)[:, None] - torch.linspace(-0.8, 0.8, CELLS)
    in_cell = (-(offsets**2) / (2 * BLUR**2)).exp()  # (SIDE, CELLS)
    totals = in_cell.T @ amounts @ in_cell  # (batch, DIRECTIONS, CELLS, CELLS)
    return F.normalize(totals.flatten(1).sqrt(), dim=1)


def outline(images: Tensor) -> Tensor:
    """The slopes that are matched, with strong and faint edges made more alike."""
    edges = slopes(F.interpolate(images, MATCHED, mode="bilinear", antialias=True))
    return edges / (edges.square().sum(dim=1, keepdim=True) + 0.3) ** 0.25


def elastic_distance(first: Tensor, second: Tensor) -> Tensor:
    """The squared error of pairs of outlines, when each 3x3 window of `first` may move a pixel."""
    # With the pairs on the last axis, each slice below is read in long runs, which is faster.
    first = first.permute(1, 2, 3, 0).contiguous()  # (2, MATCHED, MATCHED, pairs)
    second = F.pad(second, (1, 1, 1, 1)).permute(1, 2, 3, 0).contiguous()
    best = torch.tensor(math.inf)
    for down, across in product(range(3), repeat=2):
        moved = second[:, down : down + MATCHED, across : across + MATCHED]
        errors = (first - moved).square_().sum(dim=0)  # (MATCHED, MATCHED, pairs)
        over_rows = errors[:-2] + errors[1:-1] + errors[2:]
        over_windows = over_rows[:, :-2] + over_rows[:, 1:-1] + over_rows[:, 2:]
        best = torch.minimum(best, over_windows)
    return best.mean(dim=(0, 1))


def describe(pixels: Pixels) -> tuple[Tensor, Tensor]:
    """The `directions` and the `outline` of each image."""
    vectors = []
    outlines = []
    for chunk in pixels.split(256):
        frames = upright(as_images(chunk.cpu()))
        vectors.append(directions(frames))
        outlines.append(outline(frames))
    return torch.cat(vectors), torch.cat(outlines)


def shortlist(vectors: Tensor, known: Tensor, length: int) -> Tensor:
    """(vectors, length): the nearest rows of `known`, along its principal axes."""
    sample = known[:SAMPLE]
    centre = sample.mean(dim=0)
    eigenvectors = torch.linalg.eigh(sample.double().T.cov()).eigenvectors  # the smallest first
    axes = eigenvectors.flip(1)[:, :AXES].float()
    return clusters.nearest((vectors - centre) @ axes, (known - centre) @ axes, length)


def best_matches(pixels: Pixels, count: int, among: Pixels | None = None) -> Tensor:
    """(images, count): the images of `among`, or else the others, that match each, best first."""
    vectors, outlines = describe(pixels)
    length = max(SHORTLIST, count)
    if among is None:
        known_outlines = outlines
        shortlists = shortlist(vectors, vectors, length + 1)[:, 1:]  # the nearest is itself
    else:
        known_vectors, known_outlines = describe(among)
        shortlists = shortlist(vectors, known_vectors, length)

    distances = []
    for chunk, candidates in zip(outlines.split(16), shortlists.split(16), strict=True):
        first = chunk.repeat_interleave(candidates.shape[1], dim=0)
        second = known_outlines[candidates.flatten()]
        distances.append(elastic_distance(first, second).view_as(candidates))
    order = torch.cat(distances).argsort(dim=1, stable=True)
    return shortlists.gather(1, order[:, :count])


def classes(pixels: Pixels, count: int, matches: int, seed: int) -> Tensor:
    """One of `count` clusters for each image, from the graph that links it to its best matches."""
    neighbours = best_matches(pixels, matches)
    return clusters.smooth(neighbours, clusters.cut_graph(neighbours, count, seed))
