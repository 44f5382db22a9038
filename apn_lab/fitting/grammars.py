"""Fitting a grammar to a user's sentences, symbols or strokes."""

import hashlib
import os
from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd

from apn_core.grammar.config import GrammarConfig, grammar_config
from apn_core.grammar.words import spelling
from apn_lab.fitting import outputs
from apn_lab.fitting.job import Fit, Job, divided
from apn_lab.inputs.corpus import read_corpus
from apn_lab.system.files import write_atomically
from apn_lab.train.grammar_objective import code_length

GRAMMAR_STEPS, GRAMMAR_EPOCHS = 1000, 40  # the same for a grammar
FEW_SENTENCES = {
    "learning_rate": 0.012,
    "lean": 0.22,
}  # or few steps never leave the right-branching start
FEW_WORDS = 200  # a vocabulary of up to this size also keeps words that occur only once


def grammar_settings(config: GrammarConfig) -> dict[str, Any]:
    """What a config was given. Its words are only the default kind of token."""
    recipe = grammar_config(tokens=config.tokens).to_dict() | {"tokens": "words"}
    return {
        name: it
        for name, it in config.to_dict().items()
        if name in config.given or it != recipe[name]
    }


def choose_grammar(tokens: str, inputs: list[list[Any]], settings: dict[str, Any]) -> GrammarConfig:
    """`settings`, and for each field that they leave open, the shipped recipe's value or what suits few inputs."""
    recipe = grammar_config(**settings | {"tokens": tokens})
    size = max(16, round(sum(map(len, inputs)) ** 0.5))
    steps = sum(-(-count // recipe.batch_size) for count in Counter(map(len, inputs)).values())
    chosen: dict[str, Any] = {"inner": min(recipe.inner, size), "leaves": min(recipe.leaves, size)}
    epochs = min(GRAMMAR_EPOCHS, GRAMMAR_STEPS // steps)
    if tokens == "words":
        counts = Counter(spelling(word) for one in inputs for word in one)
        kept = max(sum(count > 1 for count in counts.values()), min(len(counts), FEW_WORDS))
        chosen["vocabulary"] = min(
            recipe.vocabulary, kept + kept // 20 + 2
        )  # with room for the looks of rarer words
        epochs = min(
            epochs, 4 * counts.total() // len(counts)
        )  # words that seldom recur are soon learnt by heart
        chosen |= FEW_SENTENCES if steps < GRAMMAR_STEPS else {}
    chosen["epochs"] = max(recipe.epochs, epochs)
    return grammar_config(**chosen | settings | {"tokens": tokens})


def fit_grammar(data: Any, settings: dict[str, Any], job: Job) -> Fit:
    corpus = read_corpus(data, tokens=settings.get("tokens"))
    say = job.say
    settings["tokens"] = corpus.tokens
    found = corpus.inputs | corpus.left_out
    left_out = corpus.left_out
    names = list(corpus.inputs)
    inputs = [
        [it for it in found[name] if corpus.tokens != "words" or spelling(it)] for name in names
    ]
    for note in corpus.notes:
        say(note)
    if reasons := list(left_out.values()):
        say(
            f"{len(reasons)} of {len(found)} are left out, as inputs.csv lists; first, {reasons[0]}"
        )

    parts = divided(
        pd.DataFrame(
            {"split": [corpus.splits[it] for it in names], "label": ""}
        ),
        "inputs",
    )
    seen, held_out = ([inputs[number] for number in part.tolist()] for part in parts)
    splits = (
        dict.fromkeys(found, "training")
        | {names[number]: "held out" for number in parts[1].tolist()}
        | left_out
    )
    config, digest = (
        choose_grammar(corpus.tokens, seen, settings),
        hashlib.sha256(repr(splits).encode()),
    )
    for one in inputs:
        digest.update(
            repr([token if isinstance(token, str) else token.tolist() for token in one]).encode()
        )

    name = Path(data).stem if isinstance(data, str | os.PathLike) else corpus.tokens
    with job.trained(config, seen, held_out, name, inputs=digest.hexdigest()) as (made, twin):
        bits, control = code_length(made.model, held_out), code_length(twin, held_out)
        made.errors.update(bits=bits, untrained_bits=control)
        say(f"Held-out code length {bits:.2f} bits a token; untrained it is {control:.2f}")
        outputs.write_curves(made.folder, made.curves, "bits", control)
        lines = "".join(
            f"{outputs.as_text(name)},{outputs.as_text(split)}\n" for name, split in splits.items()
        )
        write_atomically(
            made.folder / "inputs.csv", f"input,split\n{lines}".encode(errors="backslashreplace")
        )
    return made
