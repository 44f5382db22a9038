from lesson import Edit

ONE_TREE = "assert ours < theirs - 1"
EVERY_CONTROL_REDRAWS = """
_seen = [bytes(samples.value)]
for _name, _value in [("seed", 999), ("query", list(tops)[1])]:
    controls[_name].value = _value
    _seen.append(bytes(samples.value))
assert all(_seen) and len(set(_seen)) == 3
"""
EDITS = [
    Edit('TEXT = "椋"', 'TEXT = "国"'),
    Edit("sum(cuts)", "cuts[0]", proof=ONE_TREE),
    Edit("epochs=8", "epochs=2", proof="assert list(stages) == [0, 1, 2]"),
    Edit("inner=128", "inner=8", proof="assert len(small.queries) == 8 + 32"),
    Edit(
        "PenPad(model,", "PenPad(small,", proof='assert PenPad(small, kanji.find("休").lines).tree'
    ),
    Edit(".live(draw_from", ".live(draw_from", EVERY_CONTROL_REDRAWS),
]
WRONG = {
    "count_trees": "return 1 if n == 1 else sum(count_trees(k) for k in range(1, n))",
    "groups": "return {frozenset(child.tokens) for child in tree.children if child.children}",
    "mirrored": "return [stroke[::-1] for stroke in strokes]",
}
ONCE = ["seen = [example.lines", "watched = ["]
