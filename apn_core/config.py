"""Every setting that decides what a model is and how it is trained."""

import math
from dataclasses import asdict, dataclass
from typing import Annotated, Any

from apn_core.settings import Count, Fraction, Positive, Settings, Switch, Weight, Whole, number, one_of
from apn_core.tree.options import Tree
from apn_core.values import whole

# These are stored only when they are on.
LATER = ("post_norm", "dropout", "scale_queries", "leaky_middle", "leaky_bottom", "by_head", "sparse_top")
THESIS_ONLY = ("constraints", "stride", "positions", "sharpness", "shared_weights", "leaky", "start", *LATER)
FROM_DATA = ("epochs", "channels", "image_size", "patch", "pixel_mean", "pixel_std")  # `fit` chooses those not given
ORIGINAL_SPARSITY = 0.01
sparsity_reading, symmetry_reading = one_of("reweighted", "literal"), one_of("literal", "normalised")


class Default(int):
    """A default that is not the same object as the same number given by a caller."""


def sizes(name: str, value: Any) -> tuple[int, ...]:
    if not isinstance(value, tuple | list) or not value:
        raise ValueError(f"{name} must list one or more sizes, such as (40, 28), not {value!r}")
    return tuple(whole(f"each size in {name}", size) for size in value)


def sides(name: str, value: Any) -> tuple[int, ...]:
    if len(both := value if isinstance(value, tuple | list) else (value, value)) != 2:
        raise ValueError(f"{name} must be one number or (height, width), not {value!r}")
    return sizes(name, both)


@dataclass(frozen=True)
class Config(Settings):
    """A model and its training recipe. The defaults are the tuned recipe; `original_config` gives the thesis's.

    A size is (height, width); one number stands for a square. A bad value raises `ValueError`, as does
    one that this network would not use.
    """

    dim: Count = 64
    layers: Annotated[tuple[int, ...], sizes] = (40, 28)  # learned queries in each layer, bottom first
    constraints: Annotated[str, one_of("none", "sparsity", "symmetry", "all")] = "none"
    seed: Whole = 0

    # Images and patches (4.1, 4.2)
    image_size: Annotated[tuple[int, int], sides] = (28, 28)
    channels: Count = Default(1)
    patch: Annotated[tuple[int, int], sides] = (4, 4)  # (1, width) gives rows and (height, 1) columns
    stride: Annotated[tuple[int, int] | None, sides] = None  # None is the patch size; less makes patches overlap
    positions: Annotated[str, one_of("index", "row-column")] = "index"
    pixel_mean: Annotated[float, number] = 0.1307  # the model standardises pixels with these two: MNIST's
    pixel_std: Positive = 0.3081

    # Translation (4.3, 4.4.1)
    heads: Count = 4
    expansion: Count = 2  # width of the feed-forward blocks, in multiples of dim
    sharpness: Positive = 3.0  # scale of the cross-attention's scores at initialisation
    shared_weights: Switch = True  # the same translations run up and down
    leaky: Switch = False  # the down pass takes the up pass's activations as its queries

    # Constraints (4.4.2, 4.4.3)
    sparsity: Annotated[str, sparsity_reading] = "reweighted"
    symmetry: Annotated[str, symmetry_reading] = "literal"
    sparsity_weight: Weight = 1.0
    symmetry_weight: Weight = 1.0

    # Training (4.6)
    epochs: Whole = Default(5)
    batch_size: Count = 32
    learning_rate: Positive = 5e-4
    weight_decay: Weight = 0.01
    gradient_clip: Positive = 1.0
    start: Annotated[str, one_of("sharp", "tutorial")] = "sharp"  # ours, or the transformer tutorial's initialisation

    # Beyond the thesis: see `tree_config`
    tree: Annotated[Tree | None, lambda name, value: Tree.of(value)] = None

    # More readings of the text: see `original_config`
    post_norm: Switch = False  # layer norms follow each residual sum, as in the first transformer
    dropout: Fraction = 0.0  # on embeddings, attention weights, hidden layers and residual branches
    scale_queries: Switch = False  # multiply learned queries by √dim, as a transformer does its target's words
    leaky_middle: Switch = False  # as `leaky`, but the patches' queries are still their positions alone
    leaky_bottom: Switch = False  # as `leaky`, but for the patches' queries alone
    by_head: Switch = False  # the constraints act on each head's attention, and not on their mean
    sparse_top: Switch = False  # sparsity acts on the top layer's attention alone, which is what Figure 6.4 shows

    def check_together(self) -> None:
        if self.stride == self.patch:
            object.__setattr__(self, "stride", None)
        if self.dim % self.heads:
            raise ValueError(f"dim ({self.dim}) must be a multiple of heads ({self.heads})")
        for side, patch, step in zip(self.image_size, self.patch, self.step, strict=True):
            if not step <= patch <= side or (side - patch) % step:
                raise ValueError(f"patch {self.patch} at stride {self.step} does not cover images of {self.image_size}")
        if self.tree and (len(self.layers) < 2 or self.layers[0] < 2 or self.layers[-1] < self.tree.objects):
            raise ValueError(f"a tree needs layers of 2 or more parts, then a root for each object, not {self.layers}")
        if self.tree and self.tree.pieces and (len(self.layers), self.channels) != (3, 1):
            raise ValueError("a tree of pieces needs one channel, and layers of strokes, parts, components")

    def uses(self, name: str) -> bool:
        """Whether a field has any effect. All rows of the original recipe share one sparsity weight, so that passes."""
        if self.tree:
            return name not in THESIS_ONLY and not name.startswith(("sparsity", "symmetry"))
        original = self.start == "tutorial" and self.sparsity_weight == ORIGINAL_SPARSITY
        return {
            "sharpness": self.start == "sharp",
            "leaky_middle": len(self.layers) > 1 and not self.leaky,
            "leaky_bottom": len(self.layers) > 1 and not self.leaky and not self.leaky_middle,
            "sparse_top": len(self.layers) > 1 and (self.constraints in ("sparsity", "all") or self.post_norm),
            "symmetry_weight": self.constraints in ("symmetry", "all"),
            "sparsity_weight": self.constraints in ("sparsity", "all") or original,
        }.get(name, True)

    @property
    def objective(self) -> str:
        """What training minimises: "reconstruction", under any constraints, or one of a tree's objectives."""
        return self.tree.objective if self.tree else "reconstruction"

    @property
    def step(self) -> tuple[int, int]:
        """Pixels from one patch to the next, down and across."""
        return self.stride or self.patch

    @property
    def grid(self) -> tuple[int, int]:
        """How many rows and columns of patches an image has."""
        rows, columns = ((self.image_size[i] - self.patch[i]) // self.step[i] + 1 for i in range(2))
        return rows, columns

    @property
    def patches(self) -> int:
        """How many patches an image has."""
        return math.prod(self.grid)

    @property
    def patch_values(self) -> int:
        return self.channels * math.prod(self.patch)

    @property
    def layers_name(self) -> str:
        """The layer sizes as the thesis spells them, such as 40x28."""
        return "x".join(map(str, self.layers))

    def to_dict(self) -> dict[str, Any]:
        """Every field, but for a `tree` and those of `LATER` while they are off."""
        return {name: value for name, value in asdict(self).items() if value or name not in ("tree", *LATER)}

    def given(self) -> dict[str, Any]:
        """`changes`, and the fields of `FROM_DATA` that the caller set to their default values."""
        explicit = [name for name in FROM_DATA if getattr(self, name) is not getattr(Config, name)]
        return self.changes() | {name: getattr(self, name) for name in explicit}


def original_config(**changes: Any) -> Config:
    """Our reconstruction of the recipe behind the thesis's results, with `changes`. docs/original.md derives it."""
    recipe: dict[str, Any] = {"start": "tutorial", "post_norm": True, "heads": 8, "dropout": 0.1, "scale_queries": True}
    recipe |= {"pixel_mean": 0.0, "pixel_std": 1.0, "by_head": True, "sparsity_weight": ORIGINAL_SPARSITY, "epochs": 3}
    return Config.from_dict(recipe | changes)


def tree_config(**changes: Any) -> Config:
    """The recipe of the shipped model "tree", with `changes` to fields of `Config`."""
    recipe: dict[str, Any] = {"layers": (24, 10), "epochs": 6, "batch_size": 128, "learning_rate": 3e-3}
    return Config.from_dict(recipe | {"gradient_clip": 2.0, "tree": Tree()} | changes)
