"""From run records to data frames, and from data frames to CSV, Markdown and LaTeX."""

from collections.abc import Iterable

import pandas as pd

from apn_core.files import write_atomically
from apn_lab.measure import plain_probe
from apn_lab.plans.experiments import changed
from apn_lab.plans.profiles import Profile
from apn_lab.runs.run import Run
from apn_lab.system import paths

ROW = ["dim", "layers", "constraints"]
FITTED_DIM = 32  # the original recipe was chosen on these cells, and predicts the others
GAP = "not yet run"
SCORES = {"6.1": "attention_mlp", "6.2": "top_mlp"}  # what each published table reports


def scores(profile: Profile, runs: Iterable[Run] | None = None) -> pd.DataFrame:
    """One row for each trained run that has a record, out of `runs` or else the whole grid.

    Beside its scores stand its twin's, prefixed `untrained_`, and those of raw pixels for the same seed.
    """
    rows = []
    for run in profile.grid() if runs is None else runs:
        if run.config.epochs and (record := profile.store.find(run)):
            config = run.config
            twin, pixels = (profile.store.find(other) or {} for other in run.controls)
            row = {"dim": config.dim, "layers": config.layers_name, "constraints": config.constraints}
            row |= {"seed": config.seed, "key": run.key, "collapsed": "; ".join(record["collapsed"])}
            row |= {f"untrained_{name}": value for name, value in twin.get("scores", {}).items()}
            rows.append(row | pixels.get("scores", {}) | record["scores"])
    return pd.DataFrame(rows)


def experiment_scores(profile: Profile) -> pd.DataFrame:
    """One row for each seed of each arm, run or not. A score that has no record yet is NaN.

    Prefixes mark the scores of its `baseline_`, of that row `unconstrained_`, and of its `untrained_` twin.
    """
    names = [*profile.store.record(profile.showcase)["scores"], "unscaled_attention_mlp", *plain_probe.NAMES]

    def prefixed(prefix: str, run: Run, wanted: list[str] = names) -> dict[str, float]:
        found = (profile.store.find(run) or {}).get("scores", {})
        return {prefix + name: found.get(name, float("nan")) for name in wanted}

    rows = []
    for arm in profile.arms():
        for run, baseline, twin in zip(arm.runs, arm.baselines, arm.twins, strict=True):
            config, signs = run.config, (profile.store.find(run) or {}).get("collapsed", [])
            row = {"experiment": arm.experiment, "setting": arm.name, "dim": config.dim, "layers": config.layers_name}
            row |= {"constraints": config.constraints, "images": run.data.train, "seed": config.seed, "key": run.key}
            row |= {"collapsed": "; ".join(signs)} | prefixed("", run) | prefixed("baseline_", baseline)
            row |= prefixed("unconstrained_", changed(baseline, constraints="none")) | prefixed("untrained_", twin)
            rows.append(row | prefixed("", run.controls[1], ["pixels_mlp", "plain_pixels_mlp"]))
    return pd.DataFrame(rows)


def published(table: str) -> pd.DataFrame:
    """Table "6.1" or "6.2" as the thesis gives it."""
    everything = pd.read_csv(paths.RESULTS / "published.csv", dtype={"table": str})
    if table not in set(everything.table):
        raise ValueError(f"the published tables are {sorted(set(everything.table))}, not {table!r}")
    rows = everything[everything.table == table].drop(columns="table")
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
    joined = published(table).join(ours, on=ROW).fillna({"n": 0, "collapsed": 0}).astype({"n": int, "collapsed": int})
    first = [*ROW, "mean", "std", "n", "published_mean", "published_std"]
    return joined[[*first, "untrained_mean", "pixels_mean", "collapsed"]].reset_index(drop=True)


def both_recipes(profile: Profile, table: str) -> pd.DataFrame:
    """A published table with the original recipe's scores, and the tuned recipe's beside them."""
    ours, tuned = (beside_published(scores(one), table, SCORES[table]) for one in (profile.original, profile))
    ours["status"] = ["fitted" if dim == FITTED_DIM else "predicted" for dim in ours.dim]
    return ours.join(tuned[["mean", "std", "n", "untrained_mean", "collapsed"]].add_prefix("tuned_"))


def plus_minus(mean: float, std: float = float("nan"), decimals: int = 1) -> str:
    if pd.isna(mean):
        return GAP
    return f"{mean:z.{decimals}f}" + ("" if pd.isna(std) else f" ± {std:.{decimals}f}")


def readable(table: pd.DataFrame) -> pd.DataFrame:
    """The result of `beside_published` as people read it."""

    def control(column: str) -> pd.Series:
        return table[column].map(plus_minus).where(table.n > 0, "")

    flags = [f" ({count} collapsed)" if count else "" for count in table.collapsed]
    shown = table[ROW].assign(
        ours=[plus_minus(*pair) + flag for *pair, flag in zip(table["mean"], table["std"], flags, strict=True)],
        seeds=table.n,
        published=list(map(plus_minus, table.published_mean, table.published_std)),
        untrained=control("untrained_mean"),
        **{"raw pixels": control("pixels_mean")},
    )
    if "status" not in table:
        return shown
    tuned = list(map(plus_minus, table.tuned_mean, table.tuned_std))
    return shown.rename(columns={"ours": "original recipe"}).assign(status=table.status, **{"tuned recipe": tuned})


def markdown_table(text: str) -> pd.DataFrame:
    """The cells of the Markdown table in `text`, as text."""
    lines = [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines() if line.startswith("|")]
    return pd.DataFrame(lines[2:], columns=lines[0])


def write(profile: Profile, name: str, table: pd.DataFrame, shown: pd.DataFrame | None = None) -> pd.DataFrame:
    """Write `table` as CSV, and `shown` (by default the same) as Markdown and LaTeX. Returns what is shown."""

    def text(value: object) -> str:
        return GAP if pd.isna(value) else f"{value:.3g}" if isinstance(value, float) else str(value)

    shown = (table if shown is None else shown).map(text)
    write_atomically(
        profile.tables / f"{name}.csv", table.to_csv(index=False, float_format="%.6g", lineterminator="\n")
    )
    write_atomically(profile.tables / f"{name}.md", shown.to_markdown(index=False, disable_numparse=True) + "\n")
    write_atomically(profile.tables / f"{name}.tex", shown.to_latex(index=False, escape=True).replace("±", r"$\pm$"))
    return shown
