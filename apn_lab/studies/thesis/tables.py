"""From run records to Tables 6.1 and 6.2, and to the scores of the experiments beside them."""

import pandas as pd

from apn_lab.measure import plain_probe
from apn_lab.runs.run import Run
from apn_lab.show.tables import plus_minus
from apn_lab.studies.thesis.runs import Plan
from apn_lab.system import paths

ROW = ["dim", "layers", "constraints"]
FITTED_DIM = 32  # the original recipe was chosen on these cells, and predicts the others
SCORES = {"6.1": "attention_mlp", "6.2": "top_mlp"}  # what each published table reports


def scores(plan: Plan) -> pd.DataFrame:
    """One row for each trained run of the grid that has a record.

    Beside its scores stand its twin's, prefixed `untrained_`, and those of raw pixels for the same seed.
    """
    rows = []
    for run in plan.grid():
        if run.config.epochs and (record := plan.store.find(run)):
            config = run.config
            twin, pixels = (plan.store.find(other) or {} for other in run.controls)
            row = {
                "dim": config.dim,
                "layers": config.layers_name,
                "constraints": config.constraints,
            }
            row |= {
                "seed": config.seed,
                "key": run.key,
                "collapsed": "; ".join(record["collapsed"]),
            }
            row |= {f"untrained_{name}": value for name, value in twin.get("scores", {}).items()}
            rows.append(row | pixels.get("scores", {}) | record["scores"])
    return pd.DataFrame(rows)


def experiment_scores(plan: Plan) -> pd.DataFrame:
    """One row for each seed of each arm, run or not. A score that has no record yet is NaN.

    Prefixes mark the scores of its `baseline_`, of that row `unconstrained_`, and of its `untrained_` twin.
    """
    names = [
        *plan.store.record(plan.showcase)["scores"],
        "unscaled_attention_mlp",
        *plain_probe.NAMES,
    ]

    def prefixed(prefix: str, run: Run, wanted: list[str] = names) -> dict[str, float]:
        found = (plan.store.find(run) or {}).get("scores", {})
        return {prefix + name: found.get(name, float("nan")) for name in wanted}

    rows = []
    for arm in plan.arms():
        for run, baseline, twin in zip(arm.runs, arm.baselines, arm.twins, strict=True):
            config, signs = run.config, (plan.store.find(run) or {}).get("collapsed", [])
            row = {
                "experiment": arm.experiment,
                "setting": arm.name,
                "dim": config.dim,
                "layers": config.layers_name,
            }
            row |= {
                "constraints": config.constraints,
                "images": run.data.train,
                "seed": config.seed,
                "key": run.key,
            }
            row |= (
                {"collapsed": "; ".join(signs)}
                | prefixed("", run)
                | prefixed("baseline_", baseline)
            )
            row |= prefixed("unconstrained_", baseline.changed(constraints="none")) | prefixed(
                "untrained_", twin
            )
            rows.append(row | prefixed("", run.controls[1], ["pixels_mlp", "plain_pixels_mlp"]))
    return pd.DataFrame(rows)


def published(table: str) -> pd.DataFrame:
    """Table "6.1" or "6.2" as the thesis gives it."""
    everything = pd.read_csv(paths.RESULTS / "published.csv", dtype={"table": str})
    rows = everything.groupby("table").get_group(table).drop(columns="table")
    return rows.rename(columns={"mean": "published_mean", "std": "published_std"})


def beside_published(runs: pd.DataFrame, table: str, score: str) -> pd.DataFrame:
    """Every row of a published table, with `score` over our seeds and its controls. A row with no run has n = 0."""
    ours = runs.groupby(ROW).agg(
        mean=(score, "mean"),
        std=(score, "std"),
        n=(score, "count"),
        untrained_mean=(f"untrained_{score}", "mean"),
        pixels_mean=("pixels_mlp", "mean"),
        collapsed=("collapsed", lambda signs: (signs != "").sum()),
    )
    joined = (
        published(table)
        .join(ours, on=ROW)
        .fillna({"n": 0, "collapsed": 0})
        .astype({"n": int, "collapsed": int})
    )
    first = [*ROW, "mean", "std", "n", "published_mean", "published_std"]
    return joined[[*first, "untrained_mean", "pixels_mean", "collapsed"]].reset_index(drop=True)


def both_recipes(plan: Plan, table: str) -> pd.DataFrame:
    """A published table with the original recipe's scores, and the tuned recipe's beside them."""
    ours, tuned = (
        beside_published(scores(one), table, SCORES[table]) for one in (plan.original, plan)
    )
    ours["status"] = ["fitted" if dim == FITTED_DIM else "predicted" for dim in ours.dim]
    return ours.join(
        tuned[["mean", "std", "n", "untrained_mean", "collapsed"]].add_prefix("tuned_")
    )


def readable(table: pd.DataFrame) -> pd.DataFrame:
    """The result of `beside_published` as people read it."""

    def control(column: str) -> pd.Series:
        return table[column].map(plus_minus).where(table.n > 0, "")

    flags = [f" ({count} collapsed)" if count else "" for count in table.collapsed]
    shown = table[ROW].assign(
        ours=[
            plus_minus(*pair) + flag
            for *pair, flag in zip(table["mean"], table["std"], flags, strict=True)
        ],
        seeds=table.n,
        published=list(map(plus_minus, table.published_mean, table.published_std)),
        untrained=control("untrained_mean"),
        **{"raw pixels": control("pixels_mean")},
    )
    if "status" not in table:
        return shown
    tuned = list(map(plus_minus, table.tuned_mean, table.tuned_std))
    return shown.rename(columns={"ours": "original recipe"}).assign(
        status=table.status, **{"tuned recipe": tuned}
    )
