"""How far a figure of a record may move on other hardware, where rounding differs and grows during any fit.

Most tolerances shrink with their figure, so that a small one cannot be zeroed. tests/test_checks.py holds
them against honest reruns: ten at dim 32 on other CPUs, and two at dim 32 and a tree on a GPU. They are untried on a
grammar or a wider network of the thesis that was trained on other hardware.
"""

import math
import re

from apn_lab.measure.plain_probe import EARLY_EPOCHS
from apn_lab.measure.probe import EPOCHS

Scores = dict[str, float]

LOSSES = (
    "mse",
    " reconstruction",
    " sparsity",
    " symmetry",
    " nats",
    "bits",
)  # a space keeps out level1_asymmetry
VANISHING = (
    " strokes",
    " branching",
    " crispness",
    " roots",
)  # a tree's losses that can be near 0, in a sum near 3
PLAIN = ("plain_attention_", "plain_top_", "plain_pixels_")


def late_epochs(name: str, measured: Scores) -> list[float]:
    """The last scores of the probe behind `name`, if that was scored after each epoch."""
    found = re.fullmatch(r"(still|dropout)\d+_(.*)", name)
    probe, score = found.groups() if found else ("dropout", name)
    names = (f"{probe}{epoch + 1}_{score}" for epoch in range(EARLY_EPOCHS, EPOCHS))
    return [measured[it] for it in names if it in measured]


def tolerance(name: str, recorded: float, measured: Scores, images: int, retrained: bool) -> float:
    """For the figure `name`, scored on `images` images from the same weights or from `retrained` ones."""
    size = max(abs(recorded), abs(measured[name]))
    noise = max(
        3 * math.sqrt(abs(recorded * (100 - recorded)) / images), 0.1
    )  # 3 standard errors of an accuracy
    if name.startswith(PLAIN):  # its own swing between epochs says how erratic it is
        swing = measured[name.rpartition("_")[0] + "_swing"]
        return 0.75 * size if name.endswith("_swing") else min(3 * noise + swing, size / 2)
    if late := late_epochs(
        name, measured
    ):  # rounding moves such a probe about as far as an epoch does
        return min(3 * noise + max(late) - min(late), 0.75 * size)
    if scaled := measured.get(
        f"scaled_{name}"
    ):  # the original probe: its batch norm lags, erratically once collapsed
        return size / 2 if size < 2 / 3 * scaled else 3 * noise
    if (
        name.endswith("_classes") and retrained
    ):  # a group of odd digits can fall on either side of the cut
        return 2.0
    if name.endswith(("_mlp", "_linear", "_classes", "kept_digits")):
        return 1.5 * noise if retrained else noise
    if name.endswith("_kmeans"):  # a tiny change can make another start the best
        return size / 4 if retrained else 5.0
    if name in ("drawn_digits", "drawn_kinds"):  # a drawing can lie at the threshold
        return min(1 + retrained * size / 4, size / 2)
    if name.endswith("_features"):
        return 0.0
    if name.endswith(LOSSES):  # wide models train in bfloat16 on some processors
        return size * (0.1 if retrained else 0.005)
    if not retrained:
        return min(0.005, size / 20)
    if name.endswith("_agreement"):  # a correlation, which may lie on either side of 0
        return 0.05
    if name.endswith(VANISHING):
        return max(size * 0.2, 0.01)
    if name.endswith("_difference"):  # no loss holds what one node draws alone
        return size / 3
    return size * (
        0.6 if name.endswith(("_same_winners", "_closest")) else 0.2
    )  # a near tie can swap nodes


def disagreements(
    recorded: Scores, measured: Scores, images: int, retrained: bool = False
) -> list[str]:
    """One line for each measured figure that its record lacks or contradicts. The plain probe's are optional."""
    lines = [
        f"{name} is not in its record"
        for name in measured.keys() - recorded
        if not name.startswith(PLAIN)
    ]
    for name in filter(recorded.__contains__, measured):
        allowed = tolerance(name, recorded[name], measured, images, retrained)
        if not abs(measured[name] - recorded[name]) <= allowed:
            lines.append(
                f"{name} is {measured[name]:.5g}, but its record says {recorded[name]:.5g} (±{allowed:.2g})"
            )
    return lines
