"""With `Tree(claim=...)`, children first form groups, and each group goes to one query.

So an image uses as many nodes as it has groups. No shipped tree does this; stored kanji trees do.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from apn_lab.extras.digit_trees.network.tokens import NEVER

SPECK = 0.25  # less ink than this, four pixels, is not worth a query of its own


def find_groups(kin: Tensor, ink: Tensor, alike: float, most: int) -> Tensor:
    """(batch, groups, children): each child's ink, in the row of its group.

    The heaviest free child starts a group, which takes the free children whose cosine to its mean
    kin is above `alike`. That repeats until no child is free, or there are `most` groups.
    """
    free = ink[:, None].clone()  # (batch, 1, children): the ink of those in no group yet
    kin_columns = kin.mT.contiguous()
    groups = []
    for _ in range(most):
        is_heaviest = torch.zeros_like(free).scatter_(2, free.argmax(dim=2, keepdim=True), 1.0)
        heaviest = is_heaviest * free
        group = heaviest
        for _ in range(2):
            mean_kin = F.normalize(group @ kin, dim=2)
            group = free * (mean_kin @ kin_columns > alike)
        groups.append(group)
        free = free * (group + heaviest == 0)
        if not free.max() > 0:
            break
    return torch.cat(groups, dim=1)


@torch.no_grad()
def claims(content: Tensor, kin: Tensor, ink: Tensor, alike: float) -> Tensor:
    """(batch, parents, 16): the mean kin of the group that each query claims, or zeros for none.

    Each group in turn goes to the free query that suits it best, by the (batch, parents, children)
    scores in `content`.
    """
    groups = find_groups(kin, ink, alike, most=2 * content.shape[1])
    masses = groups.sum(dim=2, keepdim=True)  # (batch, groups, 1)
    shares = groups / (masses + 1e-6)
    # An image of nothing but specks keeps its heaviest.
    is_large = masses >= masses.amax(dim=1, keepdim=True).clamp(max=SPECK)

    fits = shares @ content.mT  # (batch, groups, parents)
    given = torch.zeros_like(fits)  # 1 where a group goes to a query
    taken = torch.zeros_like(content[..., 0])  # (batch, parents): 1 for a query that has a group
    for group in range(groups.shape[1]):
        fit, query = (fits[:, group] + NEVER * taken).max(dim=1, keepdim=True)
        is_claimed = is_large[:, group] & (fit > NEVER / 2)
        given[:, group].scatter_(1, query, is_claimed.to(given))
        taken += given[:, group]
    return given.mT @ (shares @ kin)
