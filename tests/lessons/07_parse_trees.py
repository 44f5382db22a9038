from lesson import Edit

CUTS_MOVE = """
before, *_, after = snapshots.values()
assert mine.config.inner == 2 and len(views) == 8 * CHARACTERS and not before.allclose(after)
"""
JOIN_AGREES = """
pair = apn.Grammar(apn.grammar_config(tokens="tiles", image_size=(1, 2), patch=1, members=1))
scores = pair.chart_scores(torch.tensor([[[[0, 255]]]], dtype=torch.uint8))
inside = join(*scores.rules[:2, 0], *scores.leaves[0, 0, :, 0].exp())
assert torch.allclose((scores.root[0] @ inside).log(), pair.mean_of_chart(scores))
"""

EDITS = [
    Edit("def with_cuts(", "def with_cuts(", proof=JOIN_AGREES),
    Edit("CHARACTERS = 600", "CHARACTERS = 100", proof=CUTS_MOVE),
    Edit("inner=24", "inner=2", proof="assert mine.config.inner == 2"),
    Edit("even_cuts=10", "even_cuts=0", proof="assert mine.config.even_cuts == 0"),
    Edit('TEXT = "借指孟振"', 'TEXT = "国近"', proof="assert len(trees) == 2"),
    Edit("SIZE = (3, 3)", "SIZE = (7, 3)", proof="assert model.drawings(queries).shape[2] == 28"),
    Edit("DIGIT = 5", "DIGIT = 0", proof="assert root.query in model.queries_of()"),
    Edit("hidden[14:] = True", "hidden[:, 14:] = True"),
    Edit("DATA = None", "DATA = train.pixels[:60]", proof="assert result.model.config.inner == 8"),
    Edit("editor.view", "editor.view", proof="assert editor.action.value == 'Keep'"),
]
BASE = "if height == width == 1:\n    return 1\n"
ACROSS = "sum(count_trees(height, k) * count_trees(height, width - k) for k in range(1, width))"
DOWN = "sum(count_trees(k, width) * count_trees(height - k, width) for k in range(1, height))"
WRONG = {
    "count_trees": [
        f"{BASE}return {ACROSS} + {DOWN}".replace(") * count", ") + count"),
        f"{BASE}return {ACROSS} if width > 1 else {DOWN}",
        f"{BASE}return max({ACROSS}, {DOWN})",
    ],
    "join": [
        "return first @ left + second @ right",
        "return (left @ first) * (right @ second)",
        "return (first * second) @ (left * right)",
        "return (first @ right) * (second @ left)",
    ],
}
RIGHT = {
    "count_trees": f"return {ACROSS} + {DOWN} or 1",
    "join": "return torch.einsum('ab,ac,b,c->a', first, second, left, right)",
}
LEGIBLE = True
ONCE = ["progress=watch", "apn.fit(", "apn.parse_trees("]
