"""Pictures of a character's parse."""

import numpy as np
import torch
from torch import Tensor

from apn_lab.show.subtrees import PALETTE


def labelled(labels: np.ndarray, ink: np.ndarray) -> Tensor:
    """A (3, height, width) picture of boolean ink. Labels get their colours from the top left to the bottom right.

    Ink with a label below 0 is nobody's, and grey.
    """
    masks = [ink & (labels == label) for label in np.unique(labels[ink & (labels >= 0)])]
    picture = np.ones((*ink.shape, 3)) - 0.4 * ink[..., None]
    for number, mask in enumerate(sorted(masks, key=lambda mask: np.argwhere(mask).mean())):
        picture[mask] = PALETTE[number % len(PALETTE)].numpy()
    return torch.tensor(picture).permute(2, 0, 1)
