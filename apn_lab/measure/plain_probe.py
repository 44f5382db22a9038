"""The thesis's classifier, trained as the thesis trains its network.

That means a constant learning rate, and features that are neither centred nor scaled. Batch norm
then judges by running statistics that lag behind the weights. The lag is harmless unless the
features are nearly the same for every image, when it can outweigh the signal.
"""

from itertools import product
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
STATISTICS = ("mlp", "swing", "refreshed")
NAMES = tuple(f"plain_{name}_{statistic}" for name, statistic in product(FEATURES, STATISTICS))


def like_network(config: Config) -> dict[str, Any]:
    """Settings for a probe as wide as a token, which trains at the network's rate and batch."""
    return {
        "seed": config.seed,
        "constant_rate": RATE,
        "width": config.dim,
        "batch_size": config.batch_size,
    }


def fit_with_history(
    seen: Tensor, train: Digits, unseen: Tensor, held: Digits, **settings: Any
) -> tuple[nn.Module, list[float]]:
    """Fit an MLP probe to `seen`. Returns it, and its accuracy on `unseen` after each epoch."""
    history: list[float] = []

    def judge(probe: nn.Module) -> None:
        history.append(probe_accuracy(probe, unseen, held.labels))

    probe = fit_probe(seen, train.labels, after_epoch=judge, **settings)
    return probe, history


def plain_scores(
    name: str, features: Tensor, train: Digits, validation: Digits, seed: int
) -> dict[str, float]:
    """Score `features`, which has the training images first, by the plain probe.

    mlp        the validation accuracy, averaged over the epochs
    swing      its standard deviation over the epochs
    refreshed  the last epoch's accuracy, once batch norm's statistics are computed afresh
    """
    seen = features[: len(train)]
    unseen = features[len(train) :]
    probe, history = fit_with_history(
        seen, train, unseen, validation, seed=seed, constant_rate=RATE
    )
    swing, mean = torch.std_mean(torch.tensor(history))

    batch_count = max(1, len(seen) // BATCH_SIZE)
    with seeded(seed, seen.device):  # the probe's dropout draws random numbers
        update_bn(seen.tensor_split(batch_count), probe)
    return {
        f"plain_{name}_mlp": mean.item(),
        f"plain_{name}_swing": swing.item(),
        f"plain_{name}_refreshed": probe_accuracy(probe, unseen, validation.labels),
    }
