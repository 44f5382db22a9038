"""The runs behind the tables of parse trees.

Seed 0 is shipped because it is the first, whatever its scores.
"""

from dataclasses import replace

from apn_core.config import Config
from apn_lab.data.digits import Data
from apn_lab.extras.digit_trees.config import tree_config
from apn_lab.extras.digit_trees.options import Tree
from apn_lab.runs.run import SEEDS, Run, with_controls

# The fields of `Tree` that switch an ingredient off at 0.
LOSSES = ("strokes", "branching", "crispness", "variety", "edges", "contrast", "roots")
INGREDIENTS = (*LOSSES, "rounds", "kinship", "context", "warp", "smudge", "neighbours", "muon_rate")


def seed_runs(
    config: Config, data: Data, study: str, name: str, count: int = len(SEEDS)
) -> list[Run]:
    """A run for each of `count` seeds. The first is shipped as `name`."""
    runs = []
    for seed in range(count):
        keep_as = name if seed == 0 else None
        runs.append(Run(replace(config, seed=seed), data, keep_as=keep_as, study=study))
    return runs


def without(run: Run, ingredient: str, study: str) -> Run:
    """An ablation: `run` under `study`, with one field of its tree at 0."""
    tree = replace(run.config.tree, **{ingredient: 0})
    return replace(run.changed(tree=tree), study=study)


# The model "tree". Its ablations never see the test set.
FINALS = seed_runs(tree_config(), Data(), "digits-final", "tree")
ABLATIONS = {field: without(FINALS[0], field, "digits") for field in INGREDIENTS}
THESIS = Run(Config(dim=128), study="digits-thesis")  # the model "tuned", on the same measures

# The model "tree-strokes"
LARGER_PARTS = Tree(scales=3, matches=6, roots=10, strokes=3, rent=0.1, branching=0, warp=0.8)
STROKES_RECIPE = tree_config(tree=LARGER_PARTS, epochs=10)
STROKES = seed_runs(STROKES_RECIPE, Data(), "strokes", "tree-strokes", count=5)
TREE_AS_STROKES = Run(tree_config(), study="strokes-tree")  # the model "tree", on the same measures

# The models of scenes
SCENE_DATA = Data(10_000, 1_000)
SCENE_RECIPE = tree_config(
    image_size=48,
    patch=3,
    layers=(32, 10),
    batch_size=64,
    tree=Tree(objects=2),
)
SCENES = {
    "two-digits": seed_runs(SCENE_RECIPE, SCENE_DATA, "two-digits", "tree-two-digits"),
    "two-shapes": seed_runs(SCENE_RECIPE, SCENE_DATA, "two-shapes", "tree-two-shapes"),
}
SCENE_ABLATIONS = {
    "strokes": without(SCENES["two-shapes"][0], "strokes", "two-shapes"),
    "roots": without(SCENES["two-shapes"][0], "roots", "two-shapes"),
}
SCENE_THESIS = Config(dim=32, layers=SCENE_RECIPE.layers, image_size=SCENE_RECIPE.image_size)
THESIS_ON_SCENES = {study: Run(SCENE_THESIS, SCENE_DATA, study=study) for study in SCENES}


def runs() -> list[Run]:
    """Every run and control. Only the controls of the main recipe have more than one seed."""
    planned = [*with_controls(FINALS), THESIS]
    planned += [*STROKES, TREE_AS_STROKES, *STROKES[0].controls]
    for study, seeds in SCENES.items():
        planned += [*seeds, *seeds[0].controls, THESIS_ON_SCENES[study]]
    return [*planned, *SCENE_ABLATIONS.values(), *ABLATIONS.values()]
