"""How fast a grammar trains and parses: `python -m benchmarks.grammar` writes results/grammar_speed.json.

It needs torch-struct and the extra "kanji". All times are CPU time on one thread.
"""

import json
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from multiprocessing import get_context
from typing import Any

import torch
from torch import Tensor

import apn_core as apn
from apn_core.grammar.chart import Up
from apn_lab.data import kanji
from apn_lab.runs.store import Record
from apn_lab.runs.worker import commit, peak_megabytes
from apn_lab.system import devices, paths
from apn_lab.system.files import write_atomically

WORDS = 20  # in each training sentence
SENTENCE = "When the old bridge was closed for repairs last winter the people of our village had to walk five miles to buy their daily bread"  # noqa: E501
SIZES: list[dict[str, int]] = [
    {},
    {"members": 1, "inner": 128, "leaves": 128},
]  # changes to the recipe of "english"


def plain(root: Tensor, rules: Tensor, leaves: Tensor) -> Tensor:
    """The inside pass in log space, for autograd. Like ours, it applies the rules once a span."""
    inner, n, inside, sides = rules.shape[-2], leaves.shape[1], leaves, []
    logs = rules.log()[:, :, None, None]
    for width in range(2, n + 1):
        children = logs[..., inner:] if width == 2 else logs[..., :inner]
        sides.append((inside[..., None, :] + children).logsumexp(-1).unbind())
        splits = [
            sides[k - 1][0][:, : n - width + 1] + sides[width - k - 1][1][:, k:]
            for k in range(1, width)
        ]
        inside = torch.stack(splits).logsumexp(0)
    return (inside[:, 0] + root[:, None, :inner].log()).logsumexp(-1)


def torch_struct(root: Tensor, rules: Tensor, leaves: Tensor) -> Tensor:
    """Its CKY has no form for independent children, so it is given each member's table of pairs."""
    from torch_struct import CKY

    pairs, roots = (
        rules[0, ..., None].log() + rules[1, ..., None, :].log(),
        root[:, : rules.shape[-2]].log(),
    )
    batch, members = leaves.shape[2], zip(leaves.transpose(1, 2), pairs, roots, strict=True)
    return torch.stack(
        [
            CKY().sum((it, pair.repeat(batch, 1, 1, 1), top.repeat(batch, 1)))
            for it, pair, top in members
        ]
    )


PASSES: dict[str, Callable[..., Tensor]] = {
    "ours": Up.apply,
    "plain": plain,
    "torch-struct": torch_struct,
}


def seconds(work: Callable[[], Any], at_least: float = 2.0) -> float:
    """The median of as many calls as fill that time."""
    times = list[float]()
    while sum(times) < at_least:
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return statistics.median(times)


def training(name: str, size: dict[str, int]) -> Record:
    """Whole steps: attention, the softmax over words, the chart, its gradient and Adam. Only the chart differs."""
    devices.tune_process()
    torch.manual_seed(0)
    model, losses = apn.Grammar(apn.grammar_config(**size)), []
    optimiser = torch.optim.Adam(model.parameters(), fused=True)
    batch, idle = (
        torch.randint(model.config.vocabulary, (model.config.batch_size, WORDS)),
        peak_megabytes(),
    )

    def step() -> None:
        scores = model.scores(batch)
        root, rules, leaves = own = [one.detach().requires_grad_() for one in scores]
        losses.append(0.0)
        parts = (
            len(root) if name == "torch-struct" else 1
        )  # all members at once would take ten times the memory
        for part in zip(root.chunk(parts), rules.chunk(parts, 1), leaves.chunk(parts), strict=True):
            (loss := -PASSES[name](*part).mean() / parts).backward()
            losses[-1] += loss.item()
        optimiser.zero_grad()
        torch.autograd.backward(scores, [one.grad for one in own])
        optimiser.step()

    return {
        "rate": len(batch) / seconds(step),
        "megabytes": peak_megabytes() - idle,
        "first_loss": losses[0],
    }


def parsing() -> dict[str, float]:
    """Milliseconds for `parse_tree`, with the model loaded."""
    torch.set_num_threads(1)
    strokes = next(one.lines for one in kanji.load("validation") if len(one.strokes) == 20)
    english, pen = apn.load("english"), apn.load("pen")
    return {
        f"{len(SENTENCE.split())} words": 1000 * seconds(lambda: apn.parse_tree(SENTENCE, english)),
        f"{len(strokes)} strokes": 1000 * seconds(lambda: apn.parse_tree(strokes, pen)),
    }


if __name__ == "__main__":
    rows = []
    for size in SIZES:
        config = apn.grammar_config(**size)
        for name in (
            PASSES if config.inner <= 32 else ("ours", "plain")
        ):  # torch-struct's memory grows with the cube
            with ProcessPoolExecutor(
                1, get_context("spawn")
            ) as pool:  # a new process, for its peak of memory
                row = {
                    "queries": f"{config.members} × ({config.inner} + {config.leaves})",
                    "chart": name,
                }
                rows.append(row | pool.submit(training, name, size).result())
    machine = {
        "device": devices.describe(torch.device("cpu")),
        **{it: version(it) for it in ("torch", "torch-struct")},
    }
    print(
        text := json.dumps(
            {**machine, "commit": commit(), "training": rows, "parsing_ms": parsing()}, indent=1
        )
    )
    write_atomically(paths.RESULTS / "grammar_speed.json", text + "\n")
