"""The settings that only a tree has. They go in `tree_config(tree=...)`."""

from dataclasses import dataclass

from apn_core.settings import Chance, Count, Fraction, Settings, Weight, Whole

# The fields that every tree reads, those that shape its parts, and all that each objective reads.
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
    """The ingredients of a tree. A weight of 0 switches its ingredient off.

    A change to a field that the objective does not use is refused.
    """

    # In each training image. With one, roots learn classes. With more, they tell objects apart.
    objects: Count = 1

    # The network
    context: Whole = 1  # a tile is embedded with this many rings of tiles around it
    depth: Count = 1  # blocks of self-attention among the tiles
    rounds: Whole = 2  # times that children choose again, knowing what each parent has gathered
    kinship: Weight = 8.0  # how strongly a child is drawn to the parent of children like it

    # Weights of the losses
    reconstruction: Weight = 20.0  # the squared error of the image that comes down the tree's edges
    edges: Weight = 0.2  # the down pass must guess the up pass's edges
    strokes: Weight = 1.0  # parts should be few, thin and straight
    branching: Weight = 2.0  # an image should have several parts
    crispness: Weight = 1.0  # the entropy of a tile's choice is first rewarded, and then charged
    variety: Weight = 0.3  # a tile position should have several parents, and each part some use
    contrast: Weight = 1.0  # two views of an image must get similar top activations
    roots: Weight = 1.0  # each part must choose the root of its image's cluster, or of its object
    rent: Weight = 0.0  # what the stroke loss charges for each part in use, however small

    # Training
    warp: Weight = 1.0  # strength of the random distortions
    smudge: Chance = 0.3  # of an erased box, and of a stray stroke
    neighbours: Chance = 0.7  # that an image is contrasted with a near neighbour, once known
    # Above 0, each image is linked to this many that it matches, and roots learn the clusters.
    matches: Whole = 0
    muon_rate: Weight = 0.01  # Muon's learning rate for the weight matrices; 0 leaves them to AdamW

    # More of the network
    # Above 0, tiles read each other by convolutions on this many grids, and `depth` counts the
    # blocks of the upper layers.
    scales: Whole = 0
    # Above 0, the queries take turns. Each claims a child, and all whose cosine to it is higher.
    claim: Fraction = 0.0

    # Stored trees of kanji were trained with these. They open and parse, but cannot be trained.
    pieces: Weight = 0.0
    shapes: Weight = 0.0
    recurrence: Weight = 1.0
    stray: Weight = 1.0

    def check_together(self) -> None:
        unused = [name for name in self.changes() if name not in USES[self.objective]]
        if unused:
            raise ValueError(
                f"the objective {self.objective!r} has no use for {unused}: "
                "leave them at their defaults"
            )

    @property
    def objective(self) -> str:
        """Which recipe of `USES` trains this tree."""
        if self.pieces:
            return "pieces"
        if self.objects > 1:
            return "separation"
        if self.matches:
            return "matching"
        return "contrast"
