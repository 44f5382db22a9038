"""From run records to Tables 6.1 and 6.2, and to the scores of the experiments beside them.

Take the first cell of Table 6.1: dim 32, layers 28x10, no constraints. Under the original recipe
its runs are `plan.original.run(32, (28, 10), "none", seed)` for three seeds (runs.py). Each has a
record, results/runs/original-d32-28x10-none-s*.json, whose `attention_mlp` is a probe's accuracy
(scores.py). Then, in this file:

    scores            reads those records and their controls' into one row for each run
    beside_published  takes the mean and the standard deviation over the seeds
    both_recipes      puts the tuned recipe's columns beside the original recipe's
    write             saves results/tables/table_6_1.csv, .md and .tex, when notebook 3 calls it
"""

from collections.abc import Sequence
from math import nan

import pandas as pd

from apn_lab.measure import plain_probe
from apn_lab.runs.run import Run
from apn_lab.show import tables
from apn_lab.studies.thesis.runs import Plan
from apn_lab.system import paths
from apn_lab.system.files import write_atomically

ROW = ["dim", "layers", "constraints"]  # what names a row of a published table
SCORES = {"6.1": "attention_mlp", "6.2": "top_mlp"}  # the score that each table reports
FITTED_DIM = 32  # the original recipe was chosen on these cells, and predicts the others
NOT_MEASURED = "not measured"  # in place of a control that no run plans to have

CAPTION = (
    "Validation accuracy in per cent. The two recipes train their probes differently, so compare "
    "a score only with the controls that bear its recipe's name. The original recipe's probe takes "
    "features as they come, is dim wide (32 on raw pixels), and trains for 5 epochs at a constant "
    "rate. The tuned recipe's centres and scales them, is 128 wide, and trains for 10 epochs at a "
    "falling rate. A run has collapsed if under 1 per cent of one level's attention moves with the "
    "image, or if its reconstructions have over 0.9 of the mean image's error. Collapsed runs "
    "count in the means."
)


def recorded_scores(plan: Plan, run: Run) -> dict[str, float]:
    """The scores in a run's record, or none if it has not been run."""
    record = plan.store.find(run)
    return record["scores"] if record else {}


def signs_of_collapse(plan: Plan, run: Run) -> str:
    """The signs of collapse in a run's record, as one text. It is empty if there are none."""
    record = plan.store.find(run)
    return "; ".join(record["collapsed"]) if record else ""


def identity(run: Run) -> dict[str, object]:
    """The columns that say which run a row is."""
    return {
        "dim": run.config.dim,
        "layers": run.config.layers_name,
        "constraints": run.config.constraints,
        "seed": run.config.seed,
        "key": run.key,
    }


def scores(plan: Plan) -> pd.DataFrame:
    """One row for each trained run of a recipe's grid that has a record.

    Beside its scores stand its twin's, prefixed `untrained_`, and raw pixels' for the same seed.
    """
    rows = []
    for run in plan.grid():
        if run.config.epochs == 0 or not plan.store.holder(run):
            continue
        twin, pixels = run.controls
        row = identity(run)
        row["collapsed"] = signs_of_collapse(plan, run)
        for name, value in recorded_scores(plan, twin).items():
            row[f"untrained_{name}"] = value
        row |= recorded_scores(plan, pixels)
        row |= recorded_scores(plan, run)
        if plan.recipe != "tuned" and "pca_mlp" in row:
            # Only the tuned recipe's probe sees the principal components. Name it as that probe's
            # other scores are named, so that it cannot pass for a control of this recipe's.
            row["scaled_pca_mlp"] = row.pop("pca_mlp")
        rows.append(row)
    return pd.DataFrame(rows)


def count_collapsed(signs: pd.Series) -> int:
    """How many runs have a sign of collapse."""
    return int((signs != "").sum())


def published(table: str) -> pd.DataFrame:
    """Table "6.1" or "6.2" as the thesis gives it."""
    both_tables = pd.read_csv(paths.RESULTS / "published.csv", dtype={"table": str})
    rows = both_tables.groupby("table").get_group(table).drop(columns="table")
    return rows.rename(columns={"mean": "published_mean", "std": "published_std"})


def beside_published(runs: pd.DataFrame, table: str, score: str) -> pd.DataFrame:
    """Every row of a published table, with `score` over our seeds and its controls.

    `runs` is one recipe's `scores`. A row with no run has n = 0.
    """
    ours = runs.groupby(ROW).agg(
        mean=(score, "mean"),
        std=(score, "std"),
        n=(score, "count"),
        untrained_mean=(f"untrained_{score}", "mean"),
        pixels_mean=("pixels_mlp", "mean"),
        collapsed=("collapsed", count_collapsed),
    )
    cells = published(table).join(ours, on=ROW).reset_index(drop=True)
    for count in ("n", "collapsed"):
        cells[count] = cells[count].fillna(0).astype(int)
    columns = [*ROW, "mean", "std", "n", "published_mean", "published_std"]
    columns += ["untrained_mean", "pixels_mean", "collapsed"]
    return cells[columns]


def both_recipes(plan: Plan, table: str) -> pd.DataFrame:
    """A published table with the original recipe's columns, and the tuned one's as `tuned_`."""
    original = beside_published(scores(plan.original), table, SCORES[table])
    original["status"] = ["fitted" if dim == FITTED_DIM else "predicted" for dim in original.dim]
    tuned = beside_published(scores(plan), table, SCORES[table])
    tuned = tuned[["mean", "std", "n", "untrained_mean", "collapsed", "pixels_mean"]]
    return original.join(tuned.add_prefix("tuned_"))


def score_text(mean: float, std: float, collapsed: int) -> str:
    """A score as in "64.0 ± 46.8 (1 collapsed)"."""
    text = tables.plus_minus(mean, std)
    if collapsed:
        text += f" ({collapsed} collapsed)"
    return text


def control_text(score: float) -> str:
    """A score as text, where NaN is a control that this probe was never given."""
    return NOT_MEASURED if pd.isna(score) else tables.plus_minus(score)


def recipe_columns(table: pd.DataFrame, prefix: str = "") -> pd.DataFrame:
    """One recipe's scores as text, with its own controls. Its columns start with `prefix`."""
    seeds = table[prefix + "n"]
    cells = table[[prefix + "mean", prefix + "std", prefix + "collapsed"]].itertuples(index=False)
    columns = pd.DataFrame({"ours": [score_text(*cell) for cell in cells]}, index=table.index)
    for title, control in (("untrained", "untrained_mean"), ("raw pixels", "pixels_mean")):
        columns[title] = table[prefix + control].map(tables.plus_minus).where(seeds > 0, "")
    columns["seeds"] = seeds
    return columns


def readable(table: pd.DataFrame) -> pd.DataFrame:
    """The result of `beside_published` or of `both_recipes`, as people read it."""
    shown = table[ROW].copy()
    published_cells = table[["published_mean", "published_std"]].itertuples(index=False)
    shown["published"] = [tables.plus_minus(*cell) for cell in published_cells]
    if "tuned_mean" not in table:
        return shown.join(recipe_columns(table))

    shown["status"] = table.status
    for recipe, prefix in (("original", ""), ("tuned", "tuned_")):
        columns = recipe_columns(table, prefix)
        shown[f"{recipe} recipe"] = columns.pop("ours")
        shown = shown.join(columns.add_prefix(f"{recipe}, "))
    return shown


def write(plan: Plan, number: str, table: pd.DataFrame) -> pd.DataFrame:
    """Save the result of `both_recipes` as Table "6.1" or "6.2". Returns it as people read it."""
    name = "table_" + number.replace(".", "_")
    shown = tables.write(plan, name, table, readable(table))
    # These files get copied and read alone, so they carry their own explanation.
    for suffix in ("md", "tex"):
        path = plan.tables / f"{name}.{suffix}"
        write_atomically(path, f"{path.read_text('utf-8')}\n{CAPTION}\n")
    return shown


def experiment_scores(plan: Plan) -> pd.DataFrame:
    """One row for each seed of each arm, run or not. A score that has no record yet is NaN.

    Prefixes mark the scores of its `baseline_`, of that baseline `unconstrained_`, and of its
    `untrained_` twin.
    """
    usual_names = plan.store.record(plan.showcase)["scores"]
    all_names = [*usual_names, "unscaled_attention_mlp", *plain_probe.NAMES]

    def columns(prefix: str, run: Run, names: Sequence[str] = all_names) -> dict[str, float]:
        recorded = recorded_scores(plan, run)
        return {prefix + name: recorded.get(name, nan) for name in names}

    rows = []
    for arm in plan.arms():
        for run, baseline, twin in zip(arm.runs, arm.baselines, arm.twins, strict=True):
            _, pixels = run.controls
            row = identity(run)
            row |= {"experiment": arm.experiment, "setting": arm.name, "images": run.data.train}
            row["collapsed"] = signs_of_collapse(plan, run)
            row["baseline_collapsed"] = signs_of_collapse(plan, baseline)
            row |= columns("", run)
            row |= columns("baseline_", baseline)
            row |= columns("unconstrained_", baseline.changed(constraints="none"))
            row |= columns("untrained_", twin)
            row |= columns("", pixels, ["pixels_mlp", "plain_pixels_mlp"])
            rows.append(row)
    return pd.DataFrame(rows)
