"""Which runs of a sweep train together, when `APN_FAST` is set.

A *stack* is a job that only trains, and leaves each run's checkpoint. The run's usual job follows,
finds its training done, and scores it. So if a stack fails, each run goes on alone.
"""

import math
from collections import defaultdict
from pathlib import Path

from apn_core.model import APN
from apn_lab.runs.run import Run
from apn_lab.studies import catalogue
from apn_lab.system import devices, graphs
from apn_lab.train.loop import Training, enough_memory, fingerprint
from apn_lab.train.reconstruction import Reconstruction
from apn_lab.train.stacking import common_config, train_together
from apn_lab.train.train import checked_pixels

MOST_RUNS = 12  # a size of Table 6.1 has four constraints and three seeds
# For a stack's activations. Its graph and its first step each hold a copy, and both must fit in
# `devices.WORKER_BYTES` with room to spare.
STACK_BYTES = 1.25e9

Stack = tuple[Run, ...]


def activation_bytes(run: Run) -> int:
    """Roughly what a step keeps for its backward pass.

    The original recipe at 40x28 keeps 96 MB at dim 32, and 189 MB at dim 128.
    """
    config = run.config
    attention = 144 * config.dim + 13_056
    feed_forward = 24 * config.expansion * config.dim
    return config.batch_size * run.tokens * config.depth * (attention + feed_forward)


def stacks_of(runs: list[Run]) -> list[Stack]:
    """The groups of two or more of `runs` that can train together."""
    if graphs.mode() == "off":
        return []
    alike = defaultdict(list)
    for run in runs:
        if run.config.network == "thesis" and run.config.epochs and not run.variant:
            alike[common_config(run.config), run.data, run.study].append(run)

    stacks = []
    for group in alike.values():
        room = min(MOST_RUNS, max(1, STACK_BYTES // activation_bytes(group[0])))
        size = math.ceil(len(group) / math.ceil(len(group) / room))  # as even as can be
        stacks += [tuple(group[start : start + size]) for start in range(0, len(group), size)]
    return [stack for stack in stacks if len(stack) > 1]


@enough_memory()
def train_stack(checkpoints: dict[Run, Path]) -> None:
    """Train these runs in this process, each into its checkpoint."""
    device = devices.best_device()
    trainings = []
    fingerprints = set()
    for run, checkpoint in checkpoints.items():
        study = catalogue.study_of(run)
        if study.shipped:
            raise graphs.NotFastError("their study trains nothing")
        pixels = checked_pixels("pixels", study.pixels, run.config)
        validation = checked_pixels("validation", study.validation, run.config)
        fingerprints.add(fingerprint(pixels))
        objective = Reconstruction(APN(run.config).to(device), pixels)
        trainings.append(Training(objective, validation, checkpoint))
    if len(fingerprints) > 1:
        raise graphs.NotFastError("their study gives them different images")
    train_together(trainings)
