"""The measures of a parse tree with their targets and controls, and their table of records."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from apn_lab.extras.digit_trees import runs as plan
from apn_lab.measure import shape
from apn_lab.runs.run import Run
from apn_lab.runs.store import Store

FLOOR = 1
CEILING = -1

# The rules that group the pixels of a scene, by the prefix of their scores.
CONTROLS = {
    "split": "fixed split",
    "kmeans": "k-means on ink",
    "components": "connected components",
}
SHAPE = {
    "level1_crisp": "Crisp, tiles",
    "level2_crisp": "Crisp, parts",
    "branches": "Branches",
    "coherent": "Coherent",
    "level1_depends": "Depends on the image, parts",
    "level2_depends": "Depends on the image, roots",
    "level1_in_use": "Sparse: parts in use",
    "level2_in_use": "Sparse: roots in use",
    "level1_ever_used": "Parts ever used",
    "level2_ever_used": "Roots ever used",
}


@dataclass(frozen=True)
class Measure:
    """A line of the main table. Its target is a `limit`, or to beat its best control, or both."""

    name: str
    score: str
    limit: float | None = None
    sign: int = FLOOR  # what the limit is
    # For each control's name, its score in the record that has no network.
    controls: dict[str, str] = field(default_factory=dict)
    beats_control: bool = False
    scenes: str = ""  # the study, if this is a measure of scenes

    @property
    def target(self) -> str:
        """The target in words."""
        demands = []
        if self.limit is not None:
            bound = "at least" if self.sign == FLOOR else "at most"
            demands.append(f"{bound} {self.limit:g}")
        if self.beats_control:
            demands.append("above the control")
        return ", and ".join(demands) if demands else "none"

    def is_met(self, value: float, control: float) -> bool:
        is_within_limit = self.limit is None or self.sign * (value - self.limit) >= 0
        return is_within_limit and (not self.beats_control or value > control)


def scene_measure(name: str, study: str, score: str, limit: float | None = None) -> Measure:
    """A measure on scenes, which must beat every rule of `CONTROLS`."""
    controls = {rule: f"{prefix}_{score}" for prefix, rule in CONTROLS.items()}
    return Measure(name, score, limit, controls=controls, beats_control=True, scenes=study)


def measures() -> list[Measure]:
    """The lines of the main table, in order."""
    shape_measures = [Measure(name, score, *shape.target(score)) for score, name in SHAPE.items()]
    mean_image = {"mean image": "mean_image_mse"}
    graph_cut = {"graph cut on pixels": "graph_classes"}
    kmeans = {"k-means on pixels": "top_kmeans"}
    return [
        *shape_measures,
        Measure("Faithful: MSE along the edges", "faithful_mse", 0.02, CEILING, mean_image),
        Measure(
            "The same from another image's top",
            "faithful_swapped_mse",
            controls=mean_image,
            beats_control=True,
        ),
        Measure("MSE from the top alone", "mse", controls=mean_image),
        scene_measure("Finds objects: ARI, two digits", "two-digits", "objects_ari", 0.9),
        scene_measure("The same where they touch", "two-digits", "objects_touching_ari"),
        scene_measure("Finds parts: ARI, shapes", "two-shapes", "objects_ari"),
        scene_measure("Finds parts: ARI, strokes", "two-shapes", "parts_ari"),
        Measure("Finds classes: root node", "root_classes", 95, controls=graph_cut),
        Measure("Finds classes: k-means", "top_kmeans", 95, controls=kmeans),
        Measure("MLP probe", "top_mlp", controls={"raw pixels": "top_mlp"}, beats_control=True),
        Measure("Linear probe", "top_linear", 98.5, controls={"raw pixels": "top_linear"}),
    ]


def scores(store: Store, runs: Iterable[Run]) -> pd.DataFrame:
    """One row a run. Each must have a record."""
    return pd.DataFrame([store.record(run)["scores"] for run in runs])


def best_control(measure: Measure, means: pd.Series, prefix: str) -> tuple[float, str]:
    """The score and name of the best control, from the `means` of the runs with no network."""
    candidates = [(means[prefix + score], name) for name, score in measure.controls.items()]
    return max(candidates, default=(math.nan, ""))


def table_row(store: Store, measure: Measure, prefix: str) -> dict[str, Any]:
    """One measure: the tree's seeds, the thesis's network, the untrained tree and a control."""
    if measure.scenes:
        runs = plan.SCENES[measure.scenes]
        thesis = plan.THESIS_ON_SCENES[measure.scenes]
        controlled = runs[:1]
    else:
        runs = plan.FINALS
        thesis = plan.THESIS
        controlled = runs
    twins, on_pixels = zip(*(run.controls for run in controlled), strict=True)

    score = prefix + measure.score
    by_seed = scores(store, runs)[score]
    control_value, control = best_control(measure, scores(store, on_pixels).mean(), prefix)
    meeting = sum(measure.is_met(value, control_value) for value in by_seed)
    return {
        "measure": measure.name,
        "target": measure.target,
        "mean": by_seed.mean(),
        "std": by_seed.std(),
        "n": len(by_seed),
        "seeds_that_meet_it": None if measure.target == "none" else meeting,
        "thesis": scores(store, [thesis])[score].mean(),
        "untrained": scores(store, twins)[score].mean(),
        "control": control,
        "control_value": control_value,
    }


def main_table(store: Store, prefix: str = "") -> pd.DataFrame:
    """Every measure on the validation split, or with the prefix "test_" on MNIST's test set."""
    lines = measures()
    if prefix:  # scenes have no test set
        lines = [measure for measure in lines if not measure.scenes]
    rows = [table_row(store, measure, prefix) for measure in lines]
    return pd.DataFrame(rows).astype({"seeds_that_meet_it": "Int64"})
