from lesson import Edit

UNTRAINED_TUNED = """
assert network.config == models["tuned"].config
assert not network.embedding.equal(models["tuned"].embedding)
assert accuracy["the features"] > 70
"""
EDITS = [
    Edit("train=4096", "train=2048", "assert len(seen) == 2048", at="MODEL = "),
    Edit('MODEL = "original"', 'MODEL = "tuned"', UNTRAINED_TUNED),
    Edit("TRAINED = True", "TRAINED = False", UNTRAINED_TUNED),
    Edit(
        'FEATURES = "attention"',
        'FEATURES = "top"',
        "assert seen.shape[1] == 28 * network.config.dim",
    ),
]
WRONG = {
    "scrambled": "return images.flatten(1) @ torch.randn(784, 784)",
    "nearest_mean": "return labels[torch.cdist(unseen, seen).argmin(dim=1)]",
}
ONCE = ["MODEL = ", "METHODS = ", "table_6_1 = ", "table_6_2 = ", "recorded = "]
