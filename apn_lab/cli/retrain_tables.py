"""`make retrain STUDY=tables`: the runs behind Tables 6.1 and 6.2, trained again by a reviewer."""

from apn_lab.runs.run import SEEDS
from apn_lab.studies.thesis import tables
from apn_lab.studies.thesis.runs import SIZES, Plan
from apn_lab.sweep.dispatch import sweep
from apn_lab.sweep.retraining import chosen_runs, comparison, fresh_plan
from apn_lab.system.console import say_now
from apn_lab.system.files import write_atomically

DIMS = sorted({dim for dim, _ in SIZES})
ROUNDING = (
    "Rounding differs between machines, so a new cell need not equal the stored one. "
    "Under symmetry and under all constraints the probe is erratic, and they can lie far apart."
)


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


def retrain_tables(stored: Plan, seeds: str, dims: str) -> None:
    """Train the original recipe's rows into a folder of their own, and print both tables.

    Runs that this folder already holds are not trained again, so a part counts toward the whole.
    """
    fresh = fresh_plan(stored)
    folder = fresh.store.kept
    runs = chosen_runs(fresh, chosen_seeds(seeds), chosen_dims(dims))
    summary = sweep(runs, fresh.store)

    for table in tables.SCORES:
        shown = comparison(fresh, stored, runs, table)
        name = f"table_{table.replace('.', '_')}.csv"
        write_atomically(folder / name, shown.to_csv(index=False, lineterminator="\n"))
        say_now(f"\nTable {table}, under the original recipe\n{shown.to_string(index=False)}")
    say_now(f"\n{ROUNDING}")
    say_now(f"{summary}. The tables and their records are in {folder}")
