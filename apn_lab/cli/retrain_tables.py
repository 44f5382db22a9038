"""`make retrain STUDY=tables`: the runs behind Tables 6.1 and 6.2, trained again by a reviewer."""

from dataclasses import replace

import pandas as pd

from apn_lab.runs.run import SEEDS, Run
from apn_lab.runs.store import Store
from apn_lab.show.tables import plus_minus
from apn_lab.studies.thesis import tables
from apn_lab.studies.thesis.runs import SIZES, Plan
from apn_lab.sweep.dispatch import sweep
from apn_lab.system import paths
from apn_lab.system.console import say_now
from apn_lab.system.files import write_atomically

DIMS = sorted({dim for dim, _ in SIZES})


def chosen_seeds(text: str) -> tuple[int, ...]:
    """The first so many seeds. An empty text means all."""
    counts = [str(count + 1) for count in range(len(SEEDS))]
    if text and text not in counts:
        raise ValueError(f"SEEDS is the number of seeds, from 1 to {len(SEEDS)}, not {text!r}")
    return SEEDS[: int(text)] if text else SEEDS


def chosen_dims(text: str) -> list[int]:
    """The dims in a text such as "32,64". An empty text means all."""
    words = text.replace(",", " ").split()
    if not set(words) <= {str(dim) for dim in DIMS}:
        raise ValueError(f"DIMS takes one or more of {DIMS}, such as 32,64, not {text!r}")
    return [int(word) for word in words] or DIMS


def chosen_runs(plan: Plan, seeds: tuple[int, ...], dims: list[int]) -> list[Run]:
    """The grid's runs of these seeds and dims, with their twins and the controls on raw pixels."""
    runs = [run for run in plan.grid() if run.config.seed in seeds]
    return [run for run in runs if run.pixels or run.config.dim in dims]


def comparison(new_runs: pd.DataFrame, stored_runs: pd.DataFrame, table: str) -> pd.DataFrame:
    """The rows of one table that were trained again, beside the stored and published cells."""
    stored_runs = stored_runs[stored_runs.key.isin(new_runs.key)]  # so that the seeds are the same
    new = tables.beside_published(new_runs, table, tables.SCORES[table])
    stored = tables.beside_published(stored_runs, table, tables.SCORES[table])

    shown = new[tables.ROW].copy()
    columns = tables.recipe_columns(new)
    shown["new"] = columns["ours"]
    shown["stored"] = tables.recipe_columns(stored)["ours"]
    published = new[["published_mean", "published_std"]].itertuples(index=False)
    shown["published"] = [plus_minus(*cell) for cell in published]
    shown["new, untrained"] = columns["untrained"]
    shown["new, raw pixels"] = columns["raw pixels"]
    shown["seeds"] = new.n
    return shown[new.n > 0]


def retrain_tables(stored: Plan, seeds: str, dims: str) -> None:
    """Train the original recipe's rows into a folder of their own, and print both tables.

    Runs that this folder already holds are not trained again, so a part counts toward the whole.
    """
    folder = paths.build() / "retrain-tables"
    fresh = replace(stored, store=Store(folder, folder))
    runs = chosen_runs(fresh, chosen_seeds(seeds), chosen_dims(dims))
    summary = sweep(runs, fresh.store)

    new_runs = tables.scores(fresh)
    new_runs = new_runs[new_runs.key.isin([run.key for run in runs])]
    stored_runs = tables.scores(stored)
    for table in tables.SCORES:
        shown = comparison(new_runs, stored_runs, table)
        name = f"table_{table.replace('.', '_')}.csv"
        write_atomically(folder / name, shown.to_csv(index=False, lineterminator="\n"))
        say_now(f"\nTable {table}, under the original recipe\n{shown.to_string(index=False)}")
    say_now(f"\n{summary}. The tables and their records are in {folder}")
