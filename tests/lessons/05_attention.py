from lesson import Edit

EVERY_CONTROL_REDRAWS = """
seen = [bytes(picture.value)]
other_models = [("model", name) for name in list(parses)[1:]]
for name, value in [("example", 99), ("layer", "top"), *other_models, ("apart", True)]:
    controls[name].value = value
    seen.append(bytes(picture.value))
assert all(seen) and len(set(seen)) == 7 and "top nodes of tree on example 99" in caption.value
"""
EDITS = [
    Edit("explorer = ", "explorer = ", EVERY_CONTROL_REDRAWS),
    Edit('MODEL = "original"', 'MODEL = "leaky"'),
    Edit("EXAMPLE = 0", "EXAMPLE = 99"),
    Edit('MODEL = "leaky"', 'MODEL = "tree"'),
]
WRONG = {
    "ink_share": "return (attention * inked[:, None]).mean()",
    "best_three": "return (scores * (scores >= scores.topk(3).values[..., -1:])).softmax(dim=-1)",
}
