"""The thesis's classifier, trained as the thesis trains its network: at a constant rate, on features as they come.

Batch norm then judges by running statistics that lag behind the weights. That is harmless unless the features are
nearly the same for every image, when the lag can outweigh the signal.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import update_bn

from apn_core.config import Config
from apn_core.contexts import seeded
from apn_lab.data.digits import Digits
from apn_lab.measure.probe import BATCH_SIZE, fit_probe, probe_accuracy

RATE = 5e-4  # section 4.6
EARLY_EPOCHS = 5  # of a probe's ten. A reading of the thesis is scored by the mean over the others
FEATURES = ("attention", "top", "pixels")
NAMES = tuple(
    f"plain_{name}_{score}" for name in FEATURES for score in ("mlp", "swing", "refreshed")
)


def like_network(config: Config) -> dict[str, Any]:
    """The settings of a probe that is as wide as a token, and trains at the network's rate and in its batches."""
    return {
        "seed": config.seed,
        "constant_rate": RATE,
        "width": config.dim,
        "batch_size": config.batch_size,
    }


def watched(
    seen: Tensor, train: Digits, unseen: Tensor, held: Digits, **settings: Any
) -> tuple[nn.Module, list[float]]:
    """An MLP probe that is fitted with `settings`, and its accuracy on `held` after each epoch."""
    history: list[float] = []

    def judge(probe: nn.Module) -> None:
        history.append(probe_accuracy(probe, unseen, held.labels))

    return fit_probe(seen, train.labels, after_epoch=judge, **settings), history


def plain_scores(
    name: str, features: Tensor, train: Digits, validation: Digits, seed: int
) -> dict[str, float]:
    """Validation accuracy over the epochs, as a mean (`mlp`) and a deviation (`swing`), and with no lag (`refreshed`).

    `features` has the training images first.
    """
    seen, unseen = features[: len(train)], features[len(train) :]
    probe, history = watched(seen, train, unseen, validation, seed=seed, constant_rate=RATE)
    with seeded(seed, seen.device):  # its dropout draws numbers
        update_bn(seen.tensor_split(max(1, len(seen) // BATCH_SIZE)), probe)
    swing, mean = torch.std_mean(torch.tensor(history))
    return {
        f"plain_{name}_mlp": mean.item(),
        f"plain_{name}_swing": swing.item(),
        f"plain_{name}_refreshed": probe_accuracy(probe, unseen, validation.labels),
    }
