"""Every setting that decides what a grammar is and how it is trained."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any

from apn_core.settings import Count, Positive, Settings, Weight, Whole, one_of

LONGEST = 64  # tokens in one input: the chart's work grows with the cube of their number
RECIPES: dict[str, dict[str, Any]] = {  # what each kind of token changes in the defaults
    "strokes": {"members": 3, "inner": 384, "leaves": 48, "epochs": 12, "learning_rate": 0.02},
    "words": {
        "members": 10,
        "inner": 32,
        "leaves": 48,
        "lean": 0.35,
        "epochs": 3,
        "learning_rate": 4e-3,
    },
}
# Settings that one kind of token alone uses.
ONLY = {"vocabulary": "words", "lean": "words", "jitter": "strokes", "anneal": "strokes"}


@dataclass(frozen=True)
class GrammarConfig(Settings):
    """A grammar and its training recipe. A bad value raises `ValueError`, as does one that it would not use."""

    tokens: Annotated[str, one_of(*RECIPES)] = "words"
    members: Count = 1  # grammars that learn side by side, each with its own queries. Their posteriors are averaged
    inner: Count = 128  # a member's queries that have two children
    leaves: Count = 128  # and those that emit one token
    dim: Count = 64
    vocabulary: Count = 5000
    lean: Weight = 0.0  # how much the members start out to favour deep right children: from 0.5 to 1.5 times this
    seed: Whole = 0

    epochs: Whole = 5
    batch_size: Count = 16
    learning_rate: Positive = 2e-3
    gradient_clip: Positive = 3.0
    jitter: Weight = 0.7  # how much training bends and shifts the strokes
    anneal: Weight = (
        0.6  # the share of training over which the strokes' Gaussians get their full say
    )

    network = "grammar"
    given = frozenset[
        str
    ]()  # no field: the settings that `grammar_config` was passed, which `fit` leaves alone

    def uses(self, name: str) -> bool:
        return ONLY.get(name, self.tokens) == self.tokens

    def to_dict(self) -> dict[str, Any]:
        """Every field that this kind of token uses."""
        return {name: value for name, value in asdict(self).items() if self.uses(name)}


def grammar_config(**changes: Any) -> GrammarConfig:
    """The recipe of the shipped model "english", or with tokens="strokes" that of "pen", with `changes`."""
    config = GrammarConfig.from_dict(RECIPES.get(str(changes.get("tokens", "words")), {}) | changes)
    object.__setattr__(config, "given", frozenset(changes))
    return config
