"""The tables of kanji. Each has a line for every parser and style of drawing."""

from collections.abc import Mapping

import pandas as pd

from apn_lab.data.kanji import STYLES
from apn_lab.runs.run import Run
from apn_lab.runs.store import Store
from apn_lab.show.tables import GAP
from apn_lab.studies.kanji import runs as plan

MEASURES = {"components_ari": "components (ARI)", "strokes_ari": "strokes (ARI)", "groups_f1": "groups (F1)"}
COUNTS = {"right_components": "right number of components", "right_strokes": "right number of strokes"}
AGAIN = {"found_again": "component found again"}
# For each control: its name in a record, and the measures that it is meant for.
RULES = {
    "its teacher: boxes chosen by recurrence": ("pieces", [*MEASURES]),
    "rule: cleanest box of fine skeleton strokes": ("boxes", [*MEASURES]),
    "rule: straight cut": ("cut", ["components_ari", "groups_f1"]),
    "rule: blots": ("blots", [*MEASURES]),
    "rule: plain skeleton": ("skeleton", ["strokes_ari"]),
    "rule: linkage of the true strokes": ("linkage", ["groups_f1"]),
    "true component's pixels, in place": ("pixels", [*AGAIN]),
    "true component's pixels, cropped": ("crops", [*AGAIN]),
}


def networks(store: Store, runs: Mapping[str, Run], prefix: str = "") -> pd.DataFrame:
    """A run that has no record gets lines without scores."""
    rows = []
    for name, run in runs.items():
        scores = (store.find(run) or {}).get("scores", {})
        for style in STYLES:
            values = {measure: scores.get(f"{prefix}{style}_{measure}") for measure in MEASURES | COUNTS | AGAIN}
            rows.append({"parser": name, "style": style} | values)
    return pd.DataFrame(rows).astype(dict.fromkeys(MEASURES | COUNTS | AGAIN, float))


def main_table(store: Store, prefix: str = "test_") -> pd.DataFrame:
    """Every seed and control on the test characters or, with the prefix "", on the validation ones."""
    twin, pixels = plan.finals()[0].controls
    runs = {f"tree, seed {run.config.seed}": run for run in plan.finals()} | {"untrained tree": twin}
    scores = store.record(pixels)["scores"]
    rules = pd.DataFrame(
        {"parser": name, "style": style} | {one: scores[f"{prefix}{style}_{rule}_{one}"] for one in measures}
        for name, (rule, measures) in RULES.items()
        for style in STYLES
    )
    return pd.concat([networks(store, runs, prefix), rules], ignore_index=True)


def ablation_table(store: Store) -> pd.DataFrame:
    """On the validation characters."""
    runs = {f"seed {run.config.seed}": run for run in plan.finals()}
    return networks(store, runs | {f"seed 0, no {name}": run for name, run in plan.ablations().items()})


def readable(table: pd.DataFrame, measures: Mapping[str, str] = MEASURES) -> pd.DataFrame:
    """A line for each parser that these measures apply to, with the three styles side by side in each cell."""
    rows = []
    for name, lines in table.groupby("parser", sort=False):
        cells = {words: " / ".join(map("{:.2f}".format, lines[one].dropna())) for one, words in measures.items()}
        if lines.select_dtypes(float).isna().all(axis=None):
            cells = dict.fromkeys(cells, GAP)
        rows += [{"parser": name} | cells] * any(cells.values())
    return pd.DataFrame(rows)
