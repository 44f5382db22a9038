"""From the records of `plan` to the tables of parse trees."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from apn_lab.measure import shape
from apn_lab.runs.run import Run
from apn_lab.runs.store import Store
from apn_lab.studies.digit_trees import runs as plan

CONTROLS = {"split": "fixed split", "kmeans": "k-means on ink", "components": "connected components"}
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
STROKES = {
    "root_classes": "classes",
    "top_kmeans": "k-means",
    "top_linear": "linear probe",
    "parts": "parts a digit",
    "single_tiles": "single tiles",
    "plain_ones": "ones in 1 or 2 parts",
    "branches": "branches",
    "level1_ever_used": "parts ever used",
    "coherent": "coherent",
    "faithful_mse": "MSE, edges",
}


@dataclass(frozen=True)
class Measure:
    """A line of the main table. Its target is a `limit`, or to beat its best control, or both."""

    name: str
    score: str
    limit: float | None = None
    sign: int = 1  # 1 if the limit is a floor, and -1 if it is a ceiling
    controls: tuple[tuple[str, str], ...] = ()  # names, and scores in the record that has no network
    beats_control: bool = False
    scenes: str = ""

    @property
    def target(self) -> str:
        limit = [] if self.limit is None else [f"at {'least' if self.sign > 0 else 'most'} {self.limit:g}"]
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
        Measure("The same from another image's top", "faithful_swapped_mse", None, 1, mean_image, True),
        Measure("MSE from the top alone", "mse", controls=mean_image),
        on_scenes("Finds objects: ARI, two digits", "two-digits", "objects_ari", 0.9),
        on_scenes("The same where they touch", "two-digits", "objects_touching_ari"),
        on_scenes("Finds parts: ARI, shapes", "two-shapes", "objects_ari"),
        on_scenes("Finds parts: ARI, strokes", "two-shapes", "parts_ari"),
        Measure("Finds classes: root node", "root_classes", 95, 1, (("graph cut on pixels", "graph_classes"),)),
        Measure("Finds classes: k-means", "top_kmeans", 95, 1, (("k-means on pixels", "top_kmeans"),)),
        Measure("MLP probe", "top_mlp", None, 1, (("raw pixels", "top_mlp"),), True),
        Measure("Linear probe", "top_linear", 98.5, 1, (("raw pixels", "top_linear"),)),
    ]


def scores(store: Store, runs: Sequence[Run]) -> pd.DataFrame:
    """One row a run. Each must have a record."""
    return pd.DataFrame([store.record(run)["scores"] for run in runs])


def main_table(store: Store, prefix: str = "") -> pd.DataFrame:
    """Every measure, for the tree's seeds and its controls. With the prefix "test_", those of MNIST's test set."""
    rows = []
    for measure in measures():
        if measure.scenes and prefix:
            continue
        runs = plan.on_scenes(measure.scenes) if measure.scenes else plan.finals()
        thesis = plan.thesis_on_scenes(measure.scenes) if measure.scenes else plan.thesis()
        twins, pixels = zip(*(run.controls for run in (runs[:1] if measure.scenes else runs)), strict=True)
        ours, means = scores(store, runs)[prefix + measure.score], scores(store, pixels).mean()
        value, control = max(((means[prefix + it], name) for name, it in measure.controls), default=(float("nan"), ""))
        met = sum(measure.is_met(seed, value) for seed in ours)
        rows.append(
            {"measure": measure.name, "target": measure.target, "mean": ours.mean(), "std": ours.std(), "n": len(ours)}
            | {"seeds_that_meet_it": None if measure.target == "none" else met}
            | {"thesis": scores(store, [thesis])[prefix + measure.score].mean()}
            | {"untrained": scores(store, twins)[prefix + measure.score].mean()}
            | {"control": control, "control_value": value}
        )
    return pd.DataFrame(rows).astype({"seeds_that_meet_it": "Int64"})


def ablation_table(store: Store) -> pd.DataFrame:
    """Every seed of the recipe, then seed 0 without each ingredient, with the single-digit targets that each misses."""
    runs = {f"nothing (seed {run.config.seed})": run for run in plan.finals()} | plan.ablations()
    table, pixels = scores(store, list(runs.values())), store.record(plan.finals()[0].controls[1])["scores"]
    single = [measure for measure in measures() if not measure.scenes]
    controls = {one: max((pixels[score] for _, score in one.controls), default=0.0) for one in single}
    missed = [
        "; ".join(one.name for one in single if not one.is_met(row[one.score], controls[one])) or "none"
        for _, row in table.iterrows()
    ]
    table = table[[measure.score for measure in single]].assign(misses=missed)
    return table.set_axis(pd.Index(runs, name="without")).reset_index()


def strokes_table(store: Store, prefix: str = "test_") -> pd.DataFrame:
    """Every seed of "tree-strokes", their mean, and the controls. With the prefix "", on the validation split."""
    seeds = {f"tree-strokes, seed {run.config.seed}": run for run in plan.strokes()}
    others = dict(zip(("tree", "untrained", "pixels"), plan.beside_strokes(), strict=True))
    table = pd.DataFrame({name: store.record(run)["scores"] for name, run in (seeds | others).items()})
    classes, teacher = prefix + "root_classes", "its teacher: elastic matching"
    table["mean of the seeds"] = table[list(seeds)].mean(axis=1)
    table.loc[classes, [teacher, "pixels"]] = table.pixels[[prefix + "matched_classes", prefix + "graph_classes"]].array
    models = [*seeds, "mean of the seeds", "tree", "untrained", teacher, "pixels"]
    table = table.loc[[prefix + score for score in STROKES], models]
    return table.set_axis(list(STROKES.values())).T.rename_axis("model").reset_index()


def scene_table(store: Store) -> pd.DataFrame:
    """ARI on both kinds of scene, for every seed, ablation and control."""
    columns, rows = ["objects_ari", "objects_touching_ari", "parts_ari", "parts_touching_ari"], []
    for study in plan.SCENES:
        seeds = plan.on_scenes(study)
        twin, pixels = seeds[0].controls
        runs = {f"tree, seed {run.config.seed}": run for run in seeds}
        runs |= {f"without the {name}": run for name, run in plan.scene_ablations().items() if run.study == study}
        runs |= {"untrained tree": twin, "tuned APN": plan.thesis_on_scenes(study)}
        methods = [(name, run, "") for name, run in runs.items()]
        for name, run, prefix in methods + [(name, pixels, f"{prefix}_") for prefix, name in CONTROLS.items()]:
            found = store.record(run)["scores"]
            rows.append({"scenes": study, "method": name} | {column: found.get(prefix + column) for column in columns})
    return pd.DataFrame(rows)
