"""Scoring a grouping against the true one, and three ways to group pixels that learn nothing."""

from collections import Counter, defaultdict

import numpy as np
import torch
from scipy import ndimage
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score
from torch import Tensor

from apn_core.config import Config

FOREGROUND = 0.25  # the brightness above which a pixel belongs to something
NOBODY = -1  # the owner of the background, and of pixels that two things share


def owners(layers: np.ndarray) -> np.ndarray:
    """For each pixel, the one layer that has ink there, or NOBODY."""
    inked = layers > FOREGROUND
    return np.where(inked.sum(axis=0) == 1, inked.argmax(axis=0), NOBODY).astype(np.int8)


def on_pixels(nodes: Tensor, config: Config) -> Tensor:
    """From a (batch, tiles) node for each tile to a (batch, height, width) node for each pixel."""
    if config.stride is not None:
        raise ValueError("where patches overlap, a pixel has no single ancestor")
    return (
        nodes.reshape(-1, *config.grid)
        .repeat_interleave(config.patch[0], 1)
        .repeat_interleave(config.patch[1], 2)
    )


def ari(labels: np.ndarray, truth: np.ndarray) -> float:
    """The adjusted Rand index over the pixels that have one true owner: 1 is perfect, 0 is chance."""
    return adjusted_rand_score(truth[truth != NOBODY], labels[truth != NOBODY])


def foreground_ari(groups: Tensor, truth: Tensor) -> Tensor:
    """`ari` for each scene."""
    pairs = zip(groups.cpu().numpy(), truth.numpy(), strict=True)
    return torch.tensor([ari(ours, true) for ours, true in pairs])


def fixed_split(pixels: Tensor, rows: int = 1, columns: int = 2) -> Tensor:
    """The same grid for every image."""
    count, _, height, width = pixels.shape
    cells = (torch.arange(height) * rows // height)[:, None] * columns + torch.arange(
        width
    ) * columns // width
    return cells.expand(count, -1, -1)


def kmeans_on_ink(pixels: Tensor, clusters: int = 2) -> Tensor:
    """k-means on the places of each image's inked pixels."""
    groups = np.full(pixels[:, 0].shape, NOBODY)
    for found, ink in zip(groups, (pixels[:, 0] > 255 * FOREGROUND).numpy(), strict=True):
        found[ink] = KMeans(clusters, n_init=3, random_state=0).fit_predict(np.argwhere(ink))
    return torch.from_numpy(groups)


def blots(ink: np.ndarray) -> np.ndarray:
    """A number for each blot of joined ink in one boolean picture, and 0 for the ground."""
    return ndimage.label(ink, np.ones((3, 3)))[0]


def connected_components(pixels: Tensor) -> Tensor:
    """Each blot of joined ink is a group."""
    inks = (pixels[:, 0] > 255 * FOREGROUND).numpy()
    return torch.from_numpy(np.stack([blots(ink) for ink in inks]))


def query_agreement(pairs: list[tuple[int, str]]) -> tuple[float, float]:
    """How often a node has the commonest name of its query's other nodes, and the adjusted mutual information."""
    names = defaultdict[int, Counter[str]](Counter)
    for query, name in pairs:
        names[query][name] += 1
    right = [name in dict((names[query] - Counter([name])).most_common(1)) for query, name in pairs]
    return float(np.mean(right)), adjusted_mutual_info_score(*zip(*pairs, strict=True))
