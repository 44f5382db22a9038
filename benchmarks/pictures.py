"""How fast a grammar of pictures trains, beside two charts that leave the way down to autograd.

`python -m benchmarks.pictures` writes results/picture_speed.json. It needs the extra "kanji".
All times are CPU time on one thread, and the charts take turns.
"""

import cProfile
import pstats
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context

import torch
from torch import Tensor

import apn_core as apn
from apn_core.grammar import chart, fast_chart
from apn_core.grammar.pictures.rules import cuts_of
from apn_core.grammar.splits import table_of_splits
from apn_lab.runs.store import Record
from apn_lab.runs.worker import peak_megabytes
from apn_lab.studies.pictures import characters
from apn_lab.system import devices
from apn_lab.train import loop
from apn_lab.train.picture_objective import PictureCodeLength
from benchmarks import records
from benchmarks.grammar import median_seconds

TURNS = 5
# A shipped model, and whether it keeps its weights. The fast chart skips more once it has learned.
CASES = [("digit-grammar", True), ("kanji-grammar", True), ("kanji-grammar", False)]
# The parts of a step, by the function that does each.
PARTS = {
    "the chart, up": ("passes.py", "up"),
    "the chart, down": ("passes.py", "down"),
    "the running means": ("picture_objective.py", "step"),
}


def plain(scores: chart.Scores) -> Tensor:
    """Run the inside pass for a grid, with matrix products and one log scale a rectangle.

    It takes one cut of one shape at a time, which stays in the cache.
    """
    assert scores.rules_by_size is not None
    _, rows, columns, _, _ = scores.leaves.shape
    all_rules = [scores.rules, *scores.rules_by_size.movedim(0, 2)]
    layouts = iter(torch.cat(scores.layouts).exp())  # each (members, 1, 1, 1, inner)
    scale = scores.leaves.detach().amax(-1, keepdim=True)
    inside = (scores.leaves - scale).exp()  # (members, *places, batch, queries)
    as_child = {}
    scales = {}
    size = (1, 1)
    for rules, shape in zip(all_rules, table_of_splits(rows, columns)[1:], strict=True):
        by_role = [inside.flatten(1, 3) @ matrix.mT for matrix in rules]
        as_child[size] = [table.unflatten(1, inside.shape[1:4]) for table in by_role]
        scales[size] = scale

        size = (shape.height, shape.width)
        down, across = shape.places
        products = []
        log_weights = []
        for children in cuts_of(size):
            sides = []
            log_weight = torch.zeros(())
            for role, top, left, own_size in children:
                places = (slice(None), slice(top, top + down), slice(left, left + across))
                sides.append(as_child[own_size][role][places])
                log_weight = log_weight + scales[own_size][places]
            products.append(sides[0] * sides[1])
            log_weights.append(log_weight)
        scale = torch.stack(log_weights).amax(0)
        inside = torch.zeros(())
        for product, log_weight in zip(products, log_weights, strict=True):
            inside = inside + product * (next(layouts) * (log_weight - scale).exp())
        peak = inside.detach().amax(-1, keepdim=True)
        inside = inside / peak
        scale = scale + peak.log()
    return (inside[:, 0, 0] * scores.root[:, None]).sum(-1).log() + scale[:, 0, 0, :, 0]


CHARTS: dict[str, Callable[[chart.Scores], Tensor]] = {
    "ours": fast_chart.mean_log_likelihood,
    "chart.py": lambda scores: chart.log_likelihoods(scores).mean(),
    "plain": lambda scores: plain(scores).mean(),
}


def training_step(name: str, model_name: str, is_trained: bool) -> Callable[[], float]:
    """Make a function that takes a whole step with one of the charts, and returns its loss."""
    model = apn.load(model_name)
    config = replace(model.config, clustered=0)
    if config.subject == "digits":
        pixels = apn.Data(2000, 32).load()[0].pixels
    else:
        pixels = characters.views_of(characters.pictures_of("train", 64), 2, config.image_size)
    untrained, _ = apn.train(replace(config, epochs=0), pixels, pixels)
    model = model if is_trained else untrained
    model.config = config
    model.mean_of_chart = CHARTS[name]

    objective = PictureCodeLength(model.train(), pixels)
    objective.steps.fill_(objective.total)  # the last rate, so that the weights stay what they are
    optimisers = objective.optimisers()
    random = torch.Generator().manual_seed(0)
    batch = objective.batches(random)[0]
    return lambda: loop.step(objective, optimisers, batch, random)["nats"].item()


def first_steps(name: str, model_name: str, is_trained: bool) -> Record:
    """Find a chart's first loss, and the memory that its steps take. Call it in a new process."""
    devices.tune_process()
    step = training_step(name, model_name, is_trained)
    idle = peak_megabytes()
    losses = [step() for _ in range(2)]
    return {"megabytes": peak_megabytes() - idle, "first_loss": losses[0]}


def training(model_name: str, is_trained: bool) -> list[Record]:
    """Measure the charts on one model. A rate is in images a second."""
    config = apn.load(model_name).config
    steps = {name: training_step(name, model_name, is_trained) for name in CHARTS}
    rows = []
    for name, seconds in median_seconds(steps, TURNS).items():
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            start = pool.submit(first_steps, name, model_name, is_trained).result()
        rate = config.members * config.batch_size / seconds
        rows.append(
            {"model": model_name, "trained": is_trained, "chart": name, "rate": rate} | start
        )
        torch.testing.assert_close(rows[0]["first_loss"], start["first_loss"], rtol=1e-4, atol=0)
    return rows


def profile(model_name: str) -> dict[str, float]:
    """Find the per cent of a step that each part takes."""
    step = training_step("ours", model_name, True)
    step()
    profiler = cProfile.Profile(time.process_time)
    for _ in range(TURNS):
        profiler.runcall(step)
    found = pstats.Stats(profiler).stats  # type: ignore[attr-defined]
    total = sum(own for _, _, own, _, _ in found.values())
    shares = dict.fromkeys(PARTS, 0.0)
    for (file, _, function), (_, _, _, seconds, _) in found.items():
        for part, (wanted_file, wanted_function) in PARTS.items():
            if file.endswith(wanted_file) and function == wanted_function:
                shares[part] += 100 * seconds / total
    return shares | {"the tiles and the softmaxes": 100 - sum(shares.values())}


def main() -> None:
    devices.tune_process()
    record = {
        **records.origin(),
        "training": [row for case in CASES for row in training(*case)],
        "profile": {name: profile(name) for name, is_trained in CASES if is_trained},
    }
    records.write("picture_speed", record)


if __name__ == "__main__":
    main()
