from lesson import Edit

# Each setting is changed in a run of its own, on few images, and must give a curve like no other.
SETTINGS = [
    Edit('"learning_rate": 0.001', '"learning_rate": 0.03'),
    Edit('"batch_size": 32', '"batch_size": 24'),
    Edit('"constraints": "none"', '"constraints": "sparsity"'),
    Edit('"constraints": "sparsity"', '"constraints": "all"'),
    Edit('"seed": 0', '"seed": 1'),
    Edit('"patch": 4', '"patch": 7'),
    Edit('"dim": 32', '"dim": 16'),
    Edit('"heads": 4', '"heads": 1'),
    Edit('"layers": (28, 10)', '"layers": (28, 14, 10)'),
    Edit('"epochs": 1', '"epochs": 2'),
]
EDITS = [
    Edit("keys.mT / queries.shape[-1] ** 0.5", "keys.mT", "assert not agrees", at="agrees = "),
    Edit("width = 2 * dim", "width = 3 * dim", "assert FeedForward(2).out.in_features == 6"),
    Edit(
        '"train_size": 4096',
        '"train_size": 96',
        "assert curve.index[-1] == 2 * 96 and len(copies) == 3",
    ),
    Edit(
        '"epochs": 3',
        '"epochs": 1',
        f"assert len({{line.iloc[-1] for _, line in history}}) == {len(SETTINGS) + 1}",
    ),
    *SETTINGS,
    Edit("NODE = 0", "NODE = 5"),
]
WRONG = {
    "entropy": "return -(attention * attention.log()).sum(dim=-1).mean()",
    "between": "return network.redraw((1 - share) * first + share * second)",
}
