from lesson import Edit

VERB_LAST = 'assert any(one.tokens[-1] == "chased" for one in seen)'
EVERY_CONTROL_REDRAWS = """
_seen = [samples.value]
for _name, _value in [("seed", 999), ("query", list(tops)[1])]:
    controls[_name].value = _value
    _seen.append(samples.value)
assert all(_seen) and len(set(_seen)) == 3
"""
EDITS = [
    Edit(
        'SENTENCE = "She saw the man with a telescope."', 'SENTENCE = "Time flies like an arrow."'
    ),
    Edit('"Verb NP", "Verb NP"', '"NP Verb", "NP Verb"', proof=VERB_LAST),
    Edit("members=6", "members=1", proof="assert len(learner.queries) == 12 + 16"),
    Edit("lean=0.2", "lean=0"),
    Edit("screens.live(", "screens.live(", EVERY_CONTROL_REDRAWS),
]
WRONG = {
    "likelier": "return min(first, second, key=lambda it: model.up(model.tokens.encode(it.split())[None]).item())",
    "halves": "return {(start, (start + end) // 2), ((start + end) // 2, end)}",
}
