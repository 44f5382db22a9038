"""The k-means clusters with which a grammar of pictures starts. They are a rule, and use no labels.

Left to themselves, a few top nodes take all the images, and tell their children nothing. So each
member gets one cluster of the images for good, and each of its top nodes at first a part of that.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from apn_core.grammar.config import GrammarConfig
from apn_lab.data.pixel_file import Pixels

EXAMPLES = 10_000  # images that k-means sees. The rest go to the nearest centre
AT_ONCE = 1024


def outlines(pixels: Tensor) -> Tensor:
    """Shrink uint8 images, so that a small shift matters less: (images, features)."""
    return F.avg_pool2d(pixels.cpu() / 255, 2, ceil_mode=True).flatten(1)


def clusters(pixels: Pixels, images: Tensor, count: int, seed: int) -> Tensor:
    """Number the cluster of each of some `images`. Too few distinct ones make fewer clusters."""
    from sklearn.cluster import KMeans  # only now, as it is slow to load

    if count == 1:
        return torch.zeros_like(images)
    order = torch.randperm(len(images), generator=torch.Generator().manual_seed(seed))
    examples = outlines(pixels[images[order[:EXAMPLES]]]).unique(dim=0).numpy()
    kmeans = KMeans(min(count, len(examples)), n_init=1, max_iter=20, random_state=seed)
    centres = torch.from_numpy(kmeans.fit(examples).cluster_centers_)
    distances = (torch.cdist(outlines(pixels[batch]), centres) for batch in images.split(AT_ONCE))
    return torch.cat([batch.argmin(1) for batch in distances])


def shared_out(pixels: Pixels, config: GrammarConfig) -> tuple[Tensor, Tensor]:
    """Give each image a member, and one of that member's top nodes."""
    member_of = clusters(pixels, torch.arange(len(pixels)), config.members, config.seed)
    if len(member_of.unique()) < config.members:
        raise ValueError(
            f"{config.members} members share the images out, and too few of them differ for that: "
            "lower members"
        )
    top_of = torch.zeros_like(member_of)
    for member in range(config.members if config.clustered else 0):
        (own,) = torch.where(member_of == member)
        top_of[own] = clusters(pixels, own, config.inner, config.seed)
    return member_of, top_of
