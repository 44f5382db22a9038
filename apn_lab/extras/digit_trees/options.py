"""The settings that only a tree has. They go in `tree_config(tree=...)`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from apn_core.settings import Chance, Count, Fraction, Settings, Weight, Whole

# The fields that every tree reads, and those that each objective reads beside them.
ALWAYS = (
    "context",
    "depth",
    "rounds",
    "kinship",
    "scales",
    "claim",
    "muon_rate",
    "reconstruction",
    "edges",
)
PARTS = (*ALWAYS, "strokes", "rent", "branching", "crispness", "variety", "roots")
USES = {
    "contrast": (*PARTS, "contrast", "neighbours", "warp", "smudge"),
    "matching": (*PARTS, "matches", "warp", "smudge"),
    "separation": (*PARTS, "objects"),
    "pieces": (*ALWAYS, "pieces", "shapes", "recurrence", "stray", "warp"),
}


@dataclass(frozen=True)
class Tree(Settings):
    """A weight of 0 switches its ingredient off. A field that the objective does not use is refused."""

    objects: Count = (
        1  # in each training image. With one, roots learn classes; with more, to tell objects apart
    )

    # The network
    context: Whole = 1  # a tile is embedded with this many rings of tiles around it
    depth: Count = 1  # blocks of self-attention among the tiles
    rounds: Whole = 2  # times that children choose again, knowing what each parent has gathered
    kinship: Weight = 8.0  # how strongly a child is drawn to the parent of children like it

    # Weights of the losses
    reconstruction: Weight = 20.0  # the squared error of the image that comes down the tree's edges
    edges: Weight = 0.2  # the down pass must guess the up pass's edges
    strokes: Weight = 1.0  # parts should be few, thin and straight
    branching: Weight = (
        2.0  # an image should have at least 3.5 parts, counted as the exponential of an entropy
    )
    crispness: Weight = 1.0  # the entropy of a tile's choice is first rewarded, and then charged
    variety: Weight = (
        0.3  # each tile position should have several parents across a batch, and each part some use
    )
    contrast: Weight = 1.0  # two views of an image must get similar top activations
    roots: Weight = (
        1.0  # all parts choose the root of their image's cluster, or each object a root of its own
    )
    rent: Weight = 0.0  # what the stroke loss charges for each part in use, however small

    # Training
    warp: Weight = 1.0  # strength of the random distortions
    smudge: Chance = 0.3  # of an erased box, and of a stray stroke
    neighbours: Chance = (
        0.7  # that an image is contrasted with a near neighbour, once those are known
    )
    matches: Whole = 0  # above 0, roots learn the clusters of a graph that links each image to so many that it matches
    muon_rate: Weight = 0.01  # Muon's learning rate for the weight matrices; 0 leaves them to AdamW

    # More of the network
    scales: Whole = 0  # tiles read each other by convolutions on this many grids, and `depth` goes to the upper layers
    claim: Fraction = 0.0  # queries take turns, and each claims the children whose cosine to its find is above this

    # Stored trees of kanji were trained with these. They open and parse, but cannot be trained
    pieces: Weight = 0.0
    shapes: Weight = 0.0
    recurrence: Weight = 1.0
    stray: Weight = 1.0

    def check_together(self) -> None:
        if unused := [name for name in self.changes() if name not in USES[self.objective]]:
            raise ValueError(
                f"the objective {self.objective!r} has no use for {unused}: leave them at their defaults"
            )

    @property
    def objective(self) -> str:
        """Which recipe of `USES` trains this tree."""
        if self.pieces:
            return "pieces"
        return "separation" if self.objects > 1 else "matching" if self.matches else "contrast"

    @classmethod
    def of(cls, value: Any) -> "Tree":
        """`value` itself, or the options that a mapping spells out."""
        if not isinstance(value, cls | Mapping):
            raise ValueError(f"tree must be a Tree or a dict of its fields, not {value!r}")
        return cls.from_dict(value) if isinstance(value, Mapping) else value
