from lesson import Edit

EXPLORE = """
assert explorer.images[1].equal(validation[0][0])
explorer.choice.value = "leaky"
assert (explorer.images[3] - explorer.images[1]).square().mean() < 0.005, "one top node is enough"
"""
EDITS = [
    Edit("example=8", "example=0", EXPLORE),
    Edit('MODEL = "original"', 'MODEL = "tuned"'),
    Edit("TOP = [3, 17]", "TOP = [27]"),
    Edit("MIDDLE = [2, 9, 16, 23, 30, 37]", "MIDDLE = [39]"),
    Edit('MODEL = "tuned"', 'MODEL = "leaky"'),
    Edit(
        "[(0, 0), (0, 1), (1, 2)]",
        "[(27, 39)]",
        'assert rows["leaky"].equal(models["leaky"].generate([27], [39]))',
    ),
]
WRONG = {
    "added_by": "return network.generate() - network.generate(top=[node])",
    "best_match": "return (drawings - target).square().sum(dim=(1, 2, 3)).argmin()",
}
ONCE = ["MaskExplorer(", "counted = ", "kept = "]
