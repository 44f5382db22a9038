"""From the records of `plan` to the tables of the open questions. A run with no record leaves a gap."""

from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from apn_core.lab.runs import Run
from apn_core.lab.store import Store
from apn_core.lab.tables import GAP

Cell = tuple[Sequence[Run], str]  # some seeds, and one of their scores


def twins(runs: Iterable[Run]) -> list[Run]:
    return [run.controls[0] for run in runs]


def pixels(runs: Iterable[Run]) -> list[Run]:
    return [run.controls[1] for run in runs]


def values(store: Store, runs: Iterable[Run], score: str) -> pd.Series:
    """`score` in each of `runs` that has a record."""
    return pd.Series([record["scores"][score] for record in map(store.find, runs) if record], dtype=float)


def table(store: Store, rows: Mapping[str, Mapping[str, Cell]]) -> pd.DataFrame:
    """One line for each cell of `rows`: its mean and deviation over seeds, and how many of those have been run."""
    lines = []
    for row, cells in rows.items():
        for column, (runs, score) in cells.items():
            found = values(store, runs, score)
            line = {"row": row, "column": column, "mean": found.mean(), "std": found.std()}
            lines.append(line | {"n": len(found), "planned": len(runs)})
    return pd.DataFrame(lines)


def readable(lines: pd.DataFrame, title: str) -> pd.DataFrame:
    """The result of `table` as people read it, with `title` over its first column."""

    def text(mean: float, std: float) -> str:
        style = ".1f" if mean >= 10 else ".2f" if mean >= 0.5 else ".4f"
        return GAP if pd.isna(mean) else format(mean, style) + ("" if pd.isna(std) else f" ± {std:{style}}")

    texts = lines.assign(text=list(map(text, lines["mean"], lines["std"])))
    shown = texts.pivot(index="row", columns="column", values="text").loc[lines.row.unique(), lines.column.unique()]
    seeds = lines.groupby("row").agg(n=("n", "min"), planned=("planned", "max")).astype(str)
    shown = shown.fillna("").assign(seeds=seeds.n + " of " + seeds.planned)
    return shown.rename_axis(index=title, columns=None).reset_index()
