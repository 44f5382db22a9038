from lesson import Edit

PICKER = """
before = both.value
box.value = "国"
assert both.value != before and "train" in status.value
before, styles.value = both.value, "distorted"
assert both.value != before
box.value = "no kanji"
assert status.value.startswith("Give one")
another.click()
assert "validation" in status.value
"""
EDITS = [
    Edit('widgets.Text("撫"', 'widgets.Text("休"', proof=PICKER),
    Edit(
        'kanji.find("休")',
        'kanji.find("明")',
        proof='assert "Components: 2" in uploader.status.value',
    ),
    Edit('TEXT = "撫"', 'TEXT = "鬱"'),
    Edit('STYLE = "clean"', 'STYLE = "handwriting-like"'),
    Edit("STEPS = 200", "STEPS = 10", proof="assert len(losses) == 10"),
    Edit("LEARNING_RATE = 5e-3", "LEARNING_RATE = 1e-4"),
]
WRONG = {
    "guess_strokes": "return sum(lines != 2 for _, lines in graph.degree) / 2",
    "by_corner": "return np.argsort([line.sum() for line in lines])",
}
ONCE = ["traced = [", "orders = {"]
