"""Every setting that decides what a grammar is and how it is trained."""

from dataclasses import asdict, dataclass, replace
from typing import Annotated, Any

from apn_core.checks import whole
from apn_core.settings import (
    Chance,
    Count,
    Positive,
    Settings,
    Weight,
    Whole,
    number,
    one_of,
    sides,
)

LONGEST = 64  # tokens in one input: the chart's work grows with the cube of their number
LONGEST_SIDE = 16  # tiles along a picture's side: the work grows with the fifth power of that
CUSTOM = "custom"  # `tokens`, in the config of a grammar with a user's own kind of token

# What each kind of token changes in the defaults of `GrammarConfig`.
TEXT_RECIPE = {
    "members": 8,
    "inner": 32,
    "leaves": 48,
    "categories": 12,
    "epochs": 3,
    "batch_size": 32,
    "learning_rate": 5e-3,
    "teachers": 1.0,
}
TILE_RECIPE: dict[str, Any] = {"members": 8, "inner": 32, "leaves": 128, "epochs": 4}
TILE_RECIPE |= {"batch_size": 32, "learning_rate": 0.5}
RECIPES: dict[str, dict[str, Any]] = {
    "strokes": {"members": 3, "inner": 384, "leaves": 48, "epochs": 12, "learning_rate": 0.02},
    "words": TEXT_RECIPE | {"lean": 0.4},
    "symbols": TEXT_RECIPE,
    "tiles": TILE_RECIPE,
    CUSTOM: {"members": 4, "inner": 16, "leaves": 16, "learning_rate": 0.01},
}

SEQUENCES = ("words", "symbols", "strokes", CUSTOM)
OF_TILES = (
    "image_size",
    "channels",
    "patch",
    "levels",
    "patterns",
    "even_cuts",
    "clustered",
    "prior",
    "subject",
)

# Settings that only some kinds of token use.
USED_BY = {
    **dict.fromkeys(OF_TILES, ("tiles",)),
    "dim": SEQUENCES,
    "gradient_clip": SEQUENCES,
    "vocabulary": ("words", "symbols"),
    "categories": ("words", "symbols"),
    "lean": ("words", "symbols", CUSTOM),
    "teachers": ("words", "symbols"),
    "jitter": ("strokes",),
    "anneal": ("strokes",),
}


def kind_of_token(name: str, value: Any) -> str:
    """Check that `RECIPES` has this kind of token."""
    return one_of(*RECIPES)(name, value)


@dataclass(frozen=True)
class GrammarConfig(Settings):
    """A grammar and its training recipe.

    A bad value raises `ValueError`, as does one that this kind of token would not use.
    """

    tokens: Annotated[str, kind_of_token] = "words"
    # Grammars that learn side by side, each with its own queries. Their posteriors are averaged.
    members: Count = 1
    inner: Count = 128  # a member's queries that have two children (nonterminals)
    leaves: Count = 128  # and those that emit one token (preterminals)
    dim: Count = 64
    vocabulary: Count = 5000
    # Trees label their phrases with at most so many queries, and their words with twice as many:
    # see categories.py. With 0, every query of every member is a label. Training does not use it.
    categories: Whole = 0
    # How much the grammar starts out to favour phrases as right children, or below 0 as left ones.
    # The members have from 0.5 to 1.5 times this.
    lean: Annotated[float, number] = 0.0
    seed: Whole = 0

    epochs: Whole = 5
    batch_size: Count = 16
    learning_rate: Positive = 2e-3
    gradient_clip: Positive = 3.0
    # How strongly training favours the spans that simpler learners take for phrases: see
    # apn_lab/train/teachers. With 0 the code length is the whole loss.
    teachers: Weight = 0.0
    jitter: Weight = 0.7  # how much training bends and shifts the strokes
    # The share of training over which the strokes' Gaussians get their full say.
    anneal: Weight = 0.6

    # Pictures. A size is (height, width) in pixels, and one number stands for a square.
    image_size: Annotated[tuple[int, int], sides] = (28, 28)
    channels: Count = 1
    patch: Annotated[tuple[int, int], sides] = (4, 4)  # a tile's size
    # The greys that the grammar tells apart: see pictures/tiles.py.
    levels: Annotated[int, lambda name, value: whole(name, value, least=2)] = 32
    # Patterns of those greys, from which a leaf picks one for each quarter of its tile.
    patterns: Count = 96
    # How much a query starts out to favour a cut through the middle of its longer side.
    even_cuts: Weight = 30.0
    # The first share of training, in which each image's top node is that of its k-means cluster.
    clustered: Chance = 0.7
    # How often each choice seems to have been made evenly, on top of its count in all the images.
    # It keeps a rule that training never used from being ruled out.
    prior: Positive = 4.0
    # What `parse_tree` looks for in a file. It takes "pictures" whole.
    subject: Annotated[str, one_of("pictures", "digits", "characters")] = "pictures"

    # These two are not fields.
    network = "grammar"
    given = frozenset[str]()  # the settings passed to `grammar_config`, which `fit` leaves alone

    @property
    def grid(self) -> tuple[int, int]:
        """The rows and columns of tiles in a picture."""
        return self.image_size[0] // self.patch[0], self.image_size[1] // self.patch[1]

    def check_together(self) -> None:
        if self.tokens != "tiles":
            return
        rows, columns = self.grid
        if any(side % tile for side, tile in zip(self.image_size, self.patch, strict=True)):
            raise ValueError(f"tiles of {self.patch} do not fill an image of {self.image_size}")
        if max(rows, columns) > LONGEST_SIDE or rows * columns < 2:
            raise ValueError(
                f"a grid needs 2 or more tiles, and at most {LONGEST_SIDE} along a side, "
                f"not {rows}x{columns}: change patch or image_size"
            )
        if self.levels > 256:
            raise ValueError(f"an 8-bit pixel has at most 256 levels, not {self.levels}")
        if self.learning_rate >= 1:
            raise ValueError("for tiles, learning_rate is a share of the counts: keep it below 1")
        if self.subject != "pictures" and self.channels != 1:
            raise ValueError(f"{self.subject} are grey, so channels must be 1")
        if self.subject == "digits" and self.image_size != (28, 28):
            raise ValueError("digits are brought to MNIST's form, so image_size must be 28")

    def uses(self, name: str) -> bool:
        return name not in USED_BY or self.tokens in USED_BY[name]

    def to_dict(self) -> dict[str, Any]:
        """Every field that this kind of token uses. Files name some only when they are on."""
        values = {name: value for name, value in asdict(self).items() if self.uses(name)}
        if not self.teachers:
            values.pop("teachers", None)
        if not self.categories:
            values.pop("categories", None)
        return values


def grammar_config(**changes: Any) -> GrammarConfig:
    """The recipe for a kind of token, with `changes`.

    The default, tokens="words", is the recipe of the shipped model "english", and "strokes" is
    that of "pen". "symbols" reads any strings exactly as they are given, and "tiles" pictures.
    """
    tokens = str(changes.get("tokens", "words"))
    recipe = RECIPES.get(tokens, {})  # the config itself refuses an unknown kind
    config = GrammarConfig.from_dict(recipe | changes)
    object.__setattr__(config, "given", frozenset(changes))
    return config


def for_custom_tokens(config: GrammarConfig) -> GrammarConfig:
    """`config` for a user's own tokens, without what its recipe set for another kind of token."""
    recipe = RECIPES[config.tokens]
    changes: dict[str, Any] = {"tokens": CUSTOM}
    for name in USED_BY:
        if name not in config.given and getattr(config, name) == recipe.get(name):
            changes[name] = getattr(GrammarConfig, name)
    return replace(config, **changes)
