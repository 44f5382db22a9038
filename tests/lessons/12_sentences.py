from lesson import Edit

VERB_LAST = 'assert any(sentence.tokens[-1] == "chased" for sentence in seen)'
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
    Edit(".live(write_from", ".live(write_from", EVERY_CONTROL_REDRAWS),
]
LESS_LIKELY = """\
def log_probability(sentence):
    return model.up(model.tokens.encode(sentence.split())[None]).item()
return min(first, second, key=log_probability)"""
WRONG = {
    "likelier": LESS_LIKELY,
    "halves": "return {(start, (start + end) // 2), ((start + end) // 2, end)}",
}
