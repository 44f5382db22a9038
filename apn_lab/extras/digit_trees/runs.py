"""The runs behind the tables of parse trees. Seed 0 is shipped because it is the first, whatever its scores."""

from dataclasses import replace

from apn_core.config import Config
from apn_lab.data.digits import Data
from apn_lab.extras.digit_trees.config import tree_config
from apn_lab.extras.digit_trees.options import Tree
from apn_lab.runs.run import SEEDS, Run, with_controls

DIGIT_DATA, SCENE_DATA = Data(), Data(10_000, 1_000)
LARGER_PARTS = Tree(scales=3, matches=6, roots=10, strokes=3, rent=0.1, branching=0, warp=0.8)
SCENE_RECIPE = tree_config(
    image_size=48, patch=3, layers=(32, 10), batch_size=64, tree=Tree(objects=2)
)
SCENE_THESIS = Config(dim=32, layers=SCENE_RECIPE.layers, image_size=SCENE_RECIPE.image_size)

# The fields of `Tree` that switch an ingredient off at 0.
LOSSES = ("strokes", "branching", "crispness", "variety", "edges", "contrast", "roots")
INGREDIENTS = (*LOSSES, "rounds", "kinship", "context", "warp", "smudge", "neighbours", "muon_rate")


def seeded(config: Config, data: Data, study: str, name: str, count: int = len(SEEDS)) -> list[Run]:
    return [
        Run(replace(config, seed=s), data, keep_as=None if s else name, study=study)
        for s in range(count)
    ]


def without(run: Run, ingredient: str, study: str) -> Run:
    """An ablation: `run` under `study`, with one field of its tree at 0."""
    tree = replace(run.config.tree, **{ingredient: 0})
    return replace(run.changed(tree=tree), study=study)


FINALS = seeded(tree_config(), DIGIT_DATA, "digits-final", "tree")
THESIS = Run(
    Config(dim=128), study="digits-thesis"
)  # the shipped model "tuned", on the same measures
ABLATIONS = {
    field: without(FINALS[0], field, "digits") for field in INGREDIENTS
}  # they never see the test set

STROKES = seeded(
    tree_config(tree=LARGER_PARTS, epochs=10), DIGIT_DATA, "strokes", "tree-strokes", count=5
)
TREE_AS_STROKES = Run(
    tree_config(), study="strokes-tree"
)  # the shipped model "tree", on the same measures

SCENES = {
    study: seeded(SCENE_RECIPE, SCENE_DATA, study, f"tree-{study}")
    for study in ("two-digits", "two-shapes")
}
THESIS_ON_SCENES = {study: Run(SCENE_THESIS, SCENE_DATA, study=study) for study in SCENES}
SCENE_ABLATIONS = {
    field: without(SCENES["two-shapes"][0], field, "two-shapes") for field in ("strokes", "roots")
}


def runs() -> list[Run]:
    """Every run and control. Only the controls of the main recipe have more than one seed."""
    found = [*with_controls(FINALS), THESIS, *STROKES, TREE_AS_STROKES, *STROKES[0].controls]
    for study, seeds in SCENES.items():
        found += [*seeds, *seeds[0].controls, THESIS_ON_SCENES[study]]
    return [*found, *SCENE_ABLATIONS.values(), *ABLATIONS.values()]
