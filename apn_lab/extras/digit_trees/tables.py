"""The measures of a parse tree, with their targets and controls, and the table that holds the records to them."""

from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from apn_lab.extras.digit_trees import runs as plan
from apn_lab.measure import shape
from apn_lab.runs.run import Run
from apn_lab.runs.store import Store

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
    sign: int = 1  # 1 if the limit is a floor, and -1 if it is a ceiling
    controls: tuple[
        tuple[str, str], ...
    ] = ()  # names, and scores in the record that has no network
    beats_control: bool = False
    scenes: str = ""

    @property
    def target(self) -> str:
        limit = (
            []
            if self.limit is None
            else [f"at {'least' if self.sign > 0 else 'most'} {self.limit:g}"]
        )
        return ", and ".join(limit + ["above the control"] * self.beats_control) or "none"

    def is_met(self, value: float, control: float) -> bool:
        within = self.limit is None or self.sign * (value - self.limit) >= 0
        return within and (not self.beats_control or value > control)


def measures() -> list[Measure]:
    def on_scenes(name: str, study: str, score: str, limit: float | None = None) -> Measure:
        controls = tuple((words, f"{prefix}_{score}") for prefix, words in CONTROLS.items())
        return Measure(name, score, limit, controls=controls, beats_control=True, scenes=study)

    mean_image = (("mean image", "mean_image_mse"),)
    return [
        *(Measure(name, score, *shape.target(score)) for score, name in SHAPE.items()),
        Measure("Faithful: MSE along the edges", "faithful_mse", 0.02, -1, mean_image),
        Measure(
            "The same from another image's top", "faithful_swapped_mse", None, 1, mean_image, True
        ),
        Measure("MSE from the top alone", "mse", controls=mean_image),
        on_scenes("Finds objects: ARI, two digits", "two-digits", "objects_ari", 0.9),
        on_scenes("The same where they touch", "two-digits", "objects_touching_ari"),
        on_scenes("Finds parts: ARI, shapes", "two-shapes", "objects_ari"),
        on_scenes("Finds parts: ARI, strokes", "two-shapes", "parts_ari"),
        Measure(
            "Finds classes: root node",
            "root_classes",
            95,
            1,
            (("graph cut on pixels", "graph_classes"),),
        ),
        Measure(
            "Finds classes: k-means", "top_kmeans", 95, 1, (("k-means on pixels", "top_kmeans"),)
        ),
        Measure("MLP probe", "top_mlp", None, 1, (("raw pixels", "top_mlp"),), True),
        Measure("Linear probe", "top_linear", 98.5, 1, (("raw pixels", "top_linear"),)),
    ]


def scores(store: Store, runs: Iterable[Run]) -> pd.DataFrame:
    """One row a run. Each must have a record."""
    return pd.DataFrame([store.record(run)["scores"] for run in runs])


def main_table(store: Store, prefix: str = "") -> pd.DataFrame:
    """Every measure, for the tree's seeds and its controls. With the prefix "test_", those of MNIST's test set."""
    rows = []
    for measure in measures():
        if measure.scenes and prefix:
            continue
        runs = plan.SCENES.get(measure.scenes, plan.FINALS)
        thesis = plan.THESIS_ON_SCENES.get(measure.scenes, plan.THESIS)
        twins, pixels = zip(
            *(run.controls for run in (runs[:1] if measure.scenes else runs)), strict=True
        )
        ours, means = scores(store, runs)[prefix + measure.score], scores(store, pixels).mean()
        value, control = max(
            ((means[prefix + it], name) for name, it in measure.controls),
            default=(float("nan"), ""),
        )
        met = sum(measure.is_met(seed, value) for seed in ours)
        rows.append(
            {
                "measure": measure.name,
                "target": measure.target,
                "mean": ours.mean(),
                "std": ours.std(),
                "n": len(ours),
            }
            | {"seeds_that_meet_it": None if measure.target == "none" else met}
            | {"thesis": scores(store, [thesis])[prefix + measure.score].mean()}
            | {"untrained": scores(store, twins)[prefix + measure.score].mean()}
            | {"control": control, "control_value": value}
        )
    return pd.DataFrame(rows).astype({"seeds_that_meet_it": "Int64"})
