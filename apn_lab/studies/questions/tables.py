"""From the records of `plan` to the tables of the open questions. A run with no record leaves a gap."""

from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from apn_lab.measure import verdicts
from apn_lab.runs.run import Run
from apn_lab.runs.store import Store
from apn_lab.show.tables import plus_minus

Cell = tuple[Sequence[Run], str]  # some seeds, and one of their scores
WORDS = {
    verdicts.REPRODUCED: "Yes",
    verdicts.NOT_REPRODUCED: "No",
    verdicts.INCONCLUSIVE: "Unclear",
}


def twins(runs: Iterable[Run]) -> list[Run]:
    return [run.controls[0] for run in runs]


def pixels(runs: Iterable[Run]) -> list[Run]:
    return [run.controls[1] for run in runs]


def values(store: Store, runs: Iterable[Run], score: str) -> pd.Series:
    """`score` by seed, NaN where a run has no record."""
    records = {run.config.seed: store.find(run) for run in runs}
    return pd.Series(
        {seed: record and record["scores"][score] for seed, record in records.items()}, dtype=float
    )


def exceeds(store: Store, first: Cell, second: Cell) -> str:
    """Whether `first` is above `second`, seed by seed. "Unclear" is within two standard errors."""
    return WORDS.get(
        verdicts.above(values(store, *first) - values(store, *second), 0, "").verdict,
        "Too few seeds",
    )


def table(store: Store, rows: Mapping[str, Mapping[str, Cell]]) -> pd.DataFrame:
    """One line for each cell of `rows`: every seed's score, their mean and deviation, and how many collapsed."""
    lines = []
    for row, cells in rows.items():
        for column, (runs, score) in cells.items():
            found = values(store, runs, score)
            line = {"row": row, "column": column, "mean": found.mean(), "std": found.std()}
            collapsed = sum(bool(record["collapsed"]) for record in map(store.find, runs) if record)
            line |= {"n": found.count(), "planned": len(runs), "collapsed": collapsed}
            lines.append(line | {f"seed_{seed}": value for seed, value in found.items()})
    return pd.DataFrame(lines)


def readable(lines: pd.DataFrame, title: str) -> pd.DataFrame:
    """The result of `table` as people read it, with `title` over its first column."""
    decimals = [1 if mean >= 10 else 2 if mean >= 0.5 else 4 for mean in lines["mean"]]
    texts = lines.assign(text=list(map(plus_minus, lines["mean"], lines["std"], decimals)))
    shown = texts.pivot(index="row", columns="column", values="text").loc[
        lines.row.unique(), lines.column.unique()
    ]
    counts = lines.groupby("row").agg({"n": "min", "planned": "max", "collapsed": "max"})
    seeds = counts.n.astype(str) + (" of " + counts.planned.astype(str)).where(
        counts.n < counts.planned, ""
    )
    flags = (" (" + counts.collapsed.astype(str) + " collapsed)").where(counts.collapsed > 0, "")
    shown = shown.fillna("").assign(seeds=seeds + flags)
    return shown.rename_axis(index=title, columns=None).reset_index()
