"""The runs behind the tables of parse trees."""

from dataclasses import replace

from apn_core.config import Config, tree_config
from apn_core.tree.options import Tree
from apn_lab.data.digits import Data
from apn_lab.runs.run import SEEDS, Run, with_controls

SCENES = ("two-digits", "two-shapes")
SCENE_DATA = Data(10_000, 1_000)
SCENE_SIDE = 48

# For each ingredient, the field of `Tree` that switches it off at 0.
ABLATIONS = {
    "stroke loss": "strokes",
    "branching loss": "branching",
    "crispness loss": "crispness",
    "variety loss": "variety",
    "edge loss": "edges",
    "contrast loss": "contrast",
    "root loss": "roots",
    "choosing again": "rounds",
    "kinship": "kinship",
    "context": "context",
    "warps": "warp",
    "smudges": "smudge",
    "neighbours": "neighbours",
    "Muon": "muon_rate",
}
SCENE_ABLATIONS = {"stroke loss": "strokes", "separation loss": "roots"}


def finals() -> list[Run]:
    """The recipe on single digits. Seed 0 is shipped because it is the first, whatever its scores."""
    return [Run(tree_config(seed=seed), keep_as=None if seed else "tree", study="digits-final") for seed in SEEDS]


def thesis() -> Run:
    """The shipped model "tuned", on the same measures."""
    return Run(Config(dim=128), study="digits-thesis")


def ablations() -> dict[str, Run]:
    """Seed 0 without each ingredient, at full length. They never see the test set."""
    return {name: finals()[0].without(field, "digits") for name, field in ABLATIONS.items()}


def strokes() -> list[Run]:
    """Five seeds of the recipe whose parts are larger and whose classes come from matching. Seed 0 is shipped."""
    tree = Tree(scales=3, matches=6, roots=10, strokes=3, rent=0.1, branching=0, warp=0.8)
    names = {0: "tree-strokes"}
    return [Run(tree_config(tree=tree, epochs=10, seed=s), keep_as=names.get(s), study="strokes") for s in range(5)]


def beside_strokes() -> list[Run]:
    """The shipped model "tree" on the same measures, then the controls of seed 0."""
    return [Run(tree_config(), study="strokes-tree"), *strokes()[0].controls]


def on_scenes(study: str) -> list[Run]:
    """The recipe on scenes: a larger canvas with finer tiles and more parts, and two objects an image."""
    config = tree_config(image_size=SCENE_SIDE, patch=3, layers=(32, 10), batch_size=64, tree=Tree(objects=2))
    names = {0: f"tree-{study}"}
    return [Run(replace(config, seed=seed), SCENE_DATA, keep_as=names.get(seed), study=study) for seed in SEEDS]


def thesis_on_scenes(study: str) -> Run:
    """The thesis's model, trained on scenes with the tree's layers."""
    return Run(Config(dim=32, layers=(32, 10), image_size=(SCENE_SIDE, SCENE_SIDE)), SCENE_DATA, study=study)


def scene_ablations() -> dict[str, Run]:
    return {name: on_scenes("two-shapes")[0].without(field, "two-shapes") for name, field in SCENE_ABLATIONS.items()}


def runs() -> list[Run]:
    """Every run and control. The controls on scenes learn nothing, so they have one seed."""
    found = [*with_controls(finals()), thesis(), *strokes(), *beside_strokes()]
    for study in SCENES:
        found += [*on_scenes(study), *on_scenes(study)[0].controls, thesis_on_scenes(study)]
    return [*found, *scene_ablations().values(), *ablations().values()]
