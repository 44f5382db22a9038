"""How fast a grammar of text trains, beside a plain chart that leaves all to autograd.

`python -m benchmarks.grammar` writes results/grammar_speed.json.
All times are CPU time on one thread, and the charts take turns.
"""

import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from typing import Any

import torch
from torch import Tensor

import apn_core as apn
from apn_core.grammar import chart
from apn_lab.runs.store import Record
from apn_lab.runs.worker import peak_megabytes
from apn_lab.system import devices
from apn_lab.train.teachers.weighted_chart import log_weighted_sum
from benchmarks import records

WORDS = 20  # in each training sentence
TURNS = 31  # timed calls of each side
# Changes to the recipe of "english".
SIZES: list[dict[str, int]] = [{}, {"members": 1, "inner": 128, "leaves": 128}]
TINY = {"members": 1, "inner": 2, "leaves": 2, "vocabulary": 9, "batch_size": 1}


def ours(root: Tensor, rules: Tensor, leaves: Tensor) -> Tensor:
    """Find the mean log-likelihood as training does on a CPU, but with no teacher's bonuses."""
    _, length, batch, _ = leaves.shape
    return log_weighted_sum(chart.one_row(root, rules, leaves), torch.zeros(batch, length, length))


def by_chart(root: Tensor, rules: Tensor, leaves: Tensor) -> Tensor:
    return chart.log_likelihoods(chart.one_row(root, rules, leaves))


def plain(root: Tensor, rules: Tensor, leaves: Tensor) -> Tensor:
    """Run the inside pass for sentences, with matrix products and one log scale a span.

    It takes one cut at a time, which stays in the cache, and trims its lists as it goes, so that
    autograd's gradients of slices are small. Stacking or gathering the cuts is slower.
    """
    members, length, batch, leaf_count = leaves.shape
    inner = rules.shape[2]
    inner_rules, leaf_rules = (part.unbind() for part in rules.split([inner, leaf_count], -1))
    scale = leaves.detach().amax(-1, keepdim=True)
    inside = (leaves - scale).exp()  # (members, starts, batch, queries)
    lefts: list[Tensor] = []  # the children at each cut: (members, starts, batch, inner)
    rights: list[Tensor] = []
    left_scales = right_scales = scale.new_empty(0, *scale.shape)
    for width in range(2, length + 1):
        left_rules, right_rules = leaf_rules if width == 2 else inner_rules
        as_left = (inside.flatten(1, 2) @ left_rules.mT).view(members, -1, batch, inner)
        as_right = (inside.flatten(1, 2) @ right_rules.mT).view(members, -1, batch, inner)
        lefts = [left[:, :-1] for left in [*lefts, as_left]]
        rights = [right[:, 1:] for right in [as_right, *rights]]
        left_scales = torch.cat([left_scales, scale[None]])[:, :, :-1]
        right_scales = torch.cat([scale[None], right_scales])[:, :, 1:]

        log_weights = left_scales + right_scales
        scale = log_weights.amax(0)
        weights = (log_weights - scale).exp()
        inside = lefts[0] * rights[0] * weights[0]
        for cut in range(1, width - 1):
            inside += (lefts[cut] * rights[cut]).mul_(weights[cut])
        peak = inside.detach().amax(-1, keepdim=True)
        inside = inside / peak
        scale = scale + peak.log()
    return (inside[:, 0] * root[:, None, :inner]).sum(-1).log() + scale[:, 0, :, 0]


# Each gives the mean log-likelihood.
PASSES: dict[str, Callable[..., Tensor]] = {
    "ours": ours,
    "chart.py": lambda *scores: by_chart(*scores).mean(),
    "plain": lambda *scores: plain(*scores).mean(),
}


def median_seconds(jobs: dict[str, Callable[[], Any]], turns: int = TURNS) -> dict[str, float]:
    """Time the jobs by turns, so that a busy machine slows them alike."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(turns):
        for name, job in jobs.items():
            started = time.process_time()
            job()
            times[name].append(time.process_time() - started)
    return {name: statistics.median(seconds) for name, seconds in times.items()}


def training_step(name: str, size: dict[str, int]) -> Callable[[], float]:
    """Make a function that takes a whole step with one of the charts, and returns its loss.

    A step is the attention, the softmax over words, the chart, its gradient and Adam.
    """
    torch.manual_seed(0)
    model = apn.Grammar(apn.grammar_config(**size))
    optimiser = torch.optim.Adam(model.parameters(), fused=True)
    batch = torch.randint(model.config.vocabulary, (model.config.batch_size, WORDS))

    def step() -> float:
        optimiser.zero_grad()
        loss = -PASSES[name](*model.scores(batch))
        loss.backward()
        optimiser.step()
        return loss.item()

    return step


def first_steps(name: str, size: dict[str, int]) -> Record:
    """Find a chart's first loss, and the memory that its steps take. Call it in a new process."""
    devices.tune_process()
    training_step(name, TINY)()  # loads the libraries, whose memory is no step's
    step = training_step(name, size)
    idle = peak_megabytes()
    losses = [step() for _ in range(3)]
    return {"megabytes": peak_megabytes() - idle, "first_loss": losses[0]}


def training(size: dict[str, int]) -> list[Record]:
    """Measure every chart at one size. A rate is in sentences a second."""
    config = apn.grammar_config(**size)
    queries = f"{config.members} × ({config.inner} + {config.leaves})"
    steps = {name: training_step(name, size) for name in PASSES}
    rows = []
    for name, seconds in median_seconds(steps).items():
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            start = pool.submit(first_steps, name, size).result()
        rows.append(
            {"queries": queries, "chart": name, "rate": config.batch_size / seconds} | start
        )
        torch.testing.assert_close(start["first_loss"], rows[0]["first_loss"], rtol=1e-5, atol=0)
    return rows


def one_sentence(words: int) -> dict[str, float]:
    """Time each chart going up and down one sentence with "english", in milliseconds."""
    model = apn.load("english")
    with torch.no_grad():
        root, rules, leaves = model.scores(torch.arange(words)[None])
    leaves.requires_grad_()

    def up_and_down(name: str) -> None:
        PASSES[name](root, rules, leaves).backward()

    jobs = {name: partial(up_and_down, name) for name in PASSES}
    return {name: 1000 * seconds for name, seconds in median_seconds(dict(jobs), turns=9).items()}


def main() -> None:
    devices.tune_process()
    record = {
        **records.origin(),
        "training": [row for size in SIZES for row in training(size)],
        "one_sentence_ms": {f"{words} words": one_sentence(words) for words in (25, 64)},
    }
    records.write("grammar_speed", record)


if __name__ == "__main__":
    main()
