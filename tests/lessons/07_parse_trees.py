from lesson import Edit

ONE_PART_WINS = "assert min(groupings, key=lambda name: stroke_loss(groupings[name])) == 'one part'"
AGREES = """
from apn_lab.extras.digit_trees.network import losses
from dataclasses import replace

PRICE = losses.PART_PRICE
lowest = model(image).choices[0]
hard = torch.nn.functional.one_hot(lowest.parents, 24).mT.float()
of_package = losses.stroke_loss(replace(lowest, attention=hard))
assert abs(stroke_loss(parse.parents[0][DIGIT]) - of_package) < 0.02
"""
RECIPE = """
    dim=32,
    layers=(16, 10),
    epochs=4,
    batch_size=64,
    learning_rate=0.01,
"""
OTHER_RECIPE = """
    dim=16,
    layers=(8, 6),
    epochs=2,
    batch_size=32,
    learning_rate=0.003,
"""

EDITS = [
    Edit("editor.view", "editor.view", proof="assert editor.action.value == 'Keep'"),
    Edit("DIGIT = 3", "DIGIT = 5"),
    Edit("PARENTS = 4", "PARENTS = 6"),
    Edit("ROUNDS = 3", "ROUNDS = 2"),
    Edit("PRICE = 0.9", "PRICE = 3"),
    Edit("PRICE = ", "PRICE = ", proof=ONE_PART_WINS),
    Edit("PRICE = ", "PRICE = ", proof=AGREES),
    Edit("IMAGES = 800", "IMAGES = 64", proof="assert IMAGES == 64"),
    Edit(
        RECIPE,
        OTHER_RECIPE,
        proof="assert mine.config == config and len(curves) == 2",
        at="apn.train(",
    ),
    Edit(
        "strokes=1, rent=0, matches=0",
        "strokes=0, rent=0.1, matches=6",
        proof="assert curves[0]['strokes'] == 0 and 'contrast' not in curves[0]",
        at="apn.train(",
    ),
]
WRONG = {
    "roots_of_tiles": "return roots[0][parts]",
    "read_by_roots": (
        "return torch.stack([labels[chosen == root].mode().values for root in chosen])"
    ),
    "crispness": "return attention.amax(dim=1).mean()",
}
