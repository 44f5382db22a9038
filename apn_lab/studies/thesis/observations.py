"""One table that holds the original recipe, and every other reading, against the thesis.

At dim 32 the thesis makes 17 *observations*: ten cells of its tables, four of pictures and three of
attention. The last seven are judged at 32/40x28. Only a number's nearness to the thesis's counts
here. The table has no untrained controls, so it says nothing about learning.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import product
from typing import NamedTuple

import pandas as pd

from apn_lab.measure import verdicts
from apn_lab.measure.scoring import Scores
from apn_lab.runs.run import SEEDS, Run
from apn_lab.runs.store import Store
from apn_lab.show import tables
from apn_lab.studies.thesis import claims, pictures, readings, search
from apn_lab.studies.thesis import tables as thesis
from apn_lab.studies.thesis.runs import Plan

ORIGINAL = "the original recipe"
ORIGINAL_PROBE = "original"  # the original recipe's own probe, which search.py uses too
PROBE_NAMES = {"still": "dropout off", "dropout": "dropout on"}  # for `readings.PROBES`
CLEAN = 80  # reconstructions are clean if this per cent of them keep their digit


class Observation(NamedTuple):
    """Something that the thesis says in words, and the score by which we judge it."""

    in_thesis: str
    score: str
    agrees: Callable[[float], bool]
    decimals: int = 2
    constraints: str = "none"


IN_WORDS = {
    "digits kept, %": Observation("clean", "kept_digits", lambda kept: kept >= CLEAN, 0),
    "seams, redrawn": Observation(
        "none", "reconstruction_seams", lambda seams: seams < pictures.SEAM_MARGIN
    ),
    "seams, generated": Observation(
        "some", "drawing_seams", lambda seams: seams > pictures.SEAM_MARGIN
    ),
    "classes drawn": Observation("some", "most_drawn_kinds", lambda classes: classes > 0, 0),
    "spread, lower": Observation("sparse", "level1_spread", lambda spread: spread < claims.SPARSE),
    "spread, upper": Observation(
        "diffuse", "level2_spread", lambda spread: spread > claims.DIFFUSE
    ),
    "two nodes' share, sparsity": Observation(
        "most", "level2_winners_share", lambda share: share > claims.WINNERS_SHARE, 2, "sparsity"
    ),
}


class Reading(NamedTuple):
    """A reading under one probe, with what its records hold."""

    name: str
    probe: str
    scores: dict[tuple[str, str], Scores]  # at dim 32, by layers and constraints
    wider_runs: list[Run]  # those of all 24 rows, if it was taken that far


def published_cells() -> pd.DataFrame:
    """The 30 published cells, each with the name of its score in a record."""
    parts = [thesis.published(table).assign(score=score) for table, score in thesis.SCORES.items()]
    return pd.concat(parts, ignore_index=True)


def fitted_cells() -> pd.DataFrame:
    """The ten cells at dim 32, by names such as "28x10 sparsity" and "40x28 top"."""
    cells = published_cells()
    cells = cells[cells.dim == thesis.FITTED_DIM]
    kinds = cells.constraints.where(cells.score == "attention_mlp", "top")
    return cells.set_index(cells.layers + " " + kinds)


def seed_scores(store: Store, runs: Iterable[Run]) -> dict[tuple, pd.DataFrame]:
    """The recorded scores of `runs`, by dim, layers and constraints. Each seed has a row."""
    by_row: dict[tuple, list[Scores]] = {}
    for run in runs:
        record = store.find(run)
        if record and run.config.epochs:
            row = (run.config.dim, run.config.layers_name, run.config.constraints)
            by_row.setdefault(row, []).append(record["scores"])
    return {row: pd.DataFrame(seeds) for row, seeds in by_row.items()}


def mean_scores(store: Store, runs: Iterable[Run]) -> dict[tuple[str, str], Scores]:
    """The mean scores over seeds of the runs at dim 32, by layers and constraints."""
    means = {}
    for (dim, layers, constraints), seeds in seed_scores(store, runs).items():
        if dim == thesis.FITTED_DIM:
            means[layers, constraints] = seeds.mean().to_dict()
    return means


def all_readings(plan: Plan) -> Iterator[Reading]:
    """The original recipe, and then the other readings."""
    store = plan.store
    original = plan.original
    scores = mean_scores(store, original.grid())
    # Its records lack the scores of pictures, so those come from its shipped seed.
    scores["40x28", "none"] |= pictures.scores(store.model(original.showcase), *plan.data.load())
    yield Reading(ORIGINAL, ORIGINAL_PROBE, scores, original.grid())

    rows = list(product(readings.LAYERS, readings.CONSTRAINTS))
    for name, probe in product(readings.READINGS, readings.PROBES):
        scores = mean_scores(store, [readings.run(name, *row) for row in rows])
        for row_scores in scores.values():
            row_scores |= readings.late_accuracies(row_scores, probe)
        wider_runs = readings.wider_runs() if (name, probe) == readings.WIDENED else []
        yield Reading(f"8 heads, {name}", PROBE_NAMES[probe], scores, wider_runs)

    for name, runs in search.runs_by_reading().items():
        yield Reading(name, ORIGINAL_PROBE, mean_scores(store, runs), search.wider_runs(name))


def judge(reading: Reading) -> Iterator[dict]:
    """Each observation that a reading has a record for: our value, and whether it agrees."""
    for name, cell in fitted_cells().iterrows():
        ours = reading.scores.get((cell.layers, cell.constraints), {}).get(cell.score)
        if ours is not None:
            verdict = verdicts.cell(ours, cell.published_mean, cell.published_std)
            agrees = verdict == verdicts.REPRODUCED
            gap = abs(ours - cell.published_mean)
            yield {"observation": name, "ours": f"{ours:.1f}", "agrees": agrees, "gap": gap}

    for name, observation in IN_WORDS.items():
        scores = reading.scores.get(("40x28", observation.constraints))
        if not scores:
            continue
        if observation.score == "most_drawn_kinds":
            ours = max(scores[f"{queries}_drawn_kinds"] for queries in pictures.QUERIES)
        else:
            ours = scores[observation.score]
        text = f"{ours:.{observation.decimals}f}"
        yield {"observation": name, "ours": text, "agrees": observation.agrees(ours)}


def cells_reproduced(store: Store, runs: list[Run]) -> str:
    """How many of the published cells `runs` reproduce, of those that they have a record for."""
    by_row = seed_scores(store, runs)
    reproduced = []
    seed_counts = []
    for cell in published_cells().itertuples():
        seeds = by_row.get((cell.dim, cell.layers, cell.constraints))
        if seeds is not None:
            verdict = verdicts.cell(
                seeds[cell.score].mean(), cell.published_mean, cell.published_std
            )
            reproduced.append(verdict == verdicts.REPRODUCED)
            seed_counts.append(len(seeds))
    if not reproduced:
        return ""
    text = f"{sum(reproduced)} of {len(reproduced)}"
    if min(seed_counts) < len(SEEDS):
        text += f", with {min(seed_counts)} of {len(SEEDS)} seeds"
    return text


def findings(plan: Plan) -> pd.DataFrame:
    """A row for each reading, probe and observation. `gap` is a cell's distance in points."""
    rows = []
    for reading in all_readings(plan):
        cells = cells_reproduced(plan.store, reading.wider_runs)
        about = {"reading": reading.name, "probe": reading.probe, "all_cells": cells}
        rows += [about | finding for finding in judge(reading)]
    return pd.DataFrame(rows)


def ranking(found: pd.DataFrame) -> pd.DataFrame:
    """The recorded readings of search.py, best first by the first step of its rule."""
    rows = found[found.reading.isin(search.readings()) & ~found.observation.str.startswith("28x10")]
    ranked = rows.groupby("reading").agg(agrees=("agrees", "sum"), gap=("gap", "mean"))
    return ranked.sort_values(["agrees", "gap"], ascending=[False, True])


def in_thesis() -> dict[str, str]:
    """What the thesis reports for each observation."""
    reported = {}
    for name, cell in fitted_cells().iterrows():
        reported[str(name)] = tables.plus_minus(cell.published_mean, cell.published_std)
    return reported | {name: observation.in_thesis for name, observation in IN_WORDS.items()}


def table(found: pd.DataFrame) -> pd.DataFrame:
    """The `findings` with a line for each reading and probe. A tick marks what agrees."""
    lines = [{"reading": "the thesis", "probe": ""} | in_thesis()]
    for (reading, probe), rows in found.groupby(["reading", "probe"], sort=False):
        line = {"reading": reading, "probe": probe}
        for row in rows.itertuples():
            line[row.observation] = f"{row.ours} ✓" if row.agrees else row.ours
        line["agrees with"] = f"{rows.agrees.sum()} of {len(rows)}"
        line["cells at every dim"] = rows.all_cells.iloc[0]
        lines.append(line)
    return pd.DataFrame(lines).fillna("")
