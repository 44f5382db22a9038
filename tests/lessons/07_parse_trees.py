from lesson import Edit

AGREES = """
from apn_lab.extras.digit_trees.network import losses
from dataclasses import replace

PRICE, lowest = losses.PART_PRICE, model(image).choices[0]
hard = torch.nn.functional.one_hot(lowest.parents, 24).mT.float()
assert abs(stroke_loss(parse.parents[0][DIGIT]) - losses.stroke_loss(replace(lowest, attention=hard))) < 0.02
"""
RECIPE = "tree=tree, dim=32, layers=(16, 10), epochs=4, batch_size=64, learning_rate=0.01"
OTHER_RECIPE = "tree=tree, dim=16, layers=(8, 6), epochs=2, batch_size=32, learning_rate=0.003"

EDITS = [
    Edit("editor.view", "editor.view", proof="assert editor.action.value == 'Keep'"),
    Edit("ROUNDS = 3", "ROUNDS = 5"),
    Edit(", 4, 3", ", 6, 3"),
    Edit(", 3\n\nimage", ", 2\n\nimage"),
    Edit("PRICE = 0.9", "PRICE = 3"),
    Edit(
        "PRICE = ",
        "PRICE = ",
        proof="assert min(groupings, key=lambda it: stroke_loss(groupings[it])) == 'one part'",
    ),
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
    "read_by_roots": "return torch.stack([labels[chosen == root].mode().values for root in chosen])",
    "crispness": "return attention.amax(dim=1).mean()",
}
