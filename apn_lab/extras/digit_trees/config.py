"""The config of a digit tree. It brings its own layers and losses to `APN`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

from torch import Tensor

from apn_core.checks import instance
from apn_core.config import Config
from apn_core.losses import reconstruction_loss
from apn_core.parse import Parse, Routing
from apn_lab.extras.digit_trees.network.losses import shape_losses
from apn_lab.extras.digit_trees.network.model import TreeLayers, TreeParse
from apn_lab.extras.digit_trees.options import USES, Tree

# The fields of `Config` that a tree reads. It refuses a change to any other.
SHARED_FIELDS = (
    "dim",
    "layers",
    "seed",
    "image_size",
    "channels",
    "patch",
    "pixel_mean",
    "pixel_std",
    "heads",
    "expansion",
    "epochs",
    "batch_size",
    "learning_rate",
    "weight_decay",
    "gradient_clip",
    "ink",
)


def tree_options(name: str, value: Any) -> Tree:
    """Check the field `tree`, which is a `Tree` or a dict of its fields."""
    if isinstance(value, Tree):
        return value
    if isinstance(value, Mapping):
        return Tree.from_dict(value)
    raise ValueError(f"{name} must be a Tree or a dict of its fields, not {value!r}")


def tree_layers(config: "TreeConfig", routing: Routing | None) -> TreeLayers:
    """The layers that `APN` builds for a tree's config."""
    return TreeLayers(config, config.tree, routing)


def tree_losses(parse: Parse, images: Tensor, config: "TreeConfig") -> dict[str, Tensor]:
    """The weighted losses that need one view of each image. `TreeObjective` has the others too."""
    reconstruction_loss(parse.reconstruction, images, config)  # which refuses wrong shapes
    parse = instance("the parse of a tree's config", parse, TreeParse)
    terms = shape_losses(parse.layers, parse.top, parse.choices, images.to(parse.top))
    used = [name for name in terms if name in USES[config.objective]]
    return {name: getattr(config.tree, name) * terms[name] for name in used}


@dataclass(frozen=True)
class TreeConfig(Config):
    """A `Config` with the options of a tree. `tree_config` gives the shipped recipe."""

    tree: Annotated[Tree, tree_options] = Tree()

    network: ClassVar[str] = "tree"
    own_layers = staticmethod(tree_layers)
    own_losses = staticmethod(tree_losses)

    def check_together(self) -> None:
        super().check_together()
        layers = self.layers
        if len(layers) < 2 or layers[0] < 2 or layers[-1] < self.tree.objects:
            raise ValueError(
                f"a tree needs layers of 2 or more parts, then a root for each object, not {layers}"
            )
        if self.tree.pieces and (len(layers) != 3 or self.channels != 1):
            raise ValueError(
                "a tree of pieces needs one channel, and layers of strokes, parts, components"
            )

    def uses(self, name: str) -> bool:
        return name == "tree" or name in SHARED_FIELDS

    def changes(self) -> dict[str, Any]:
        """As for any config, but `tree` is always there, since it makes this config a tree's."""
        return super().changes() | {"tree": self.tree.changes()}

    @property
    def objective(self) -> str:
        return self.tree.objective

    @property
    def subject(self) -> str:
        return "characters" if self.tree.pieces else super().subject


def tree_config(**changes: Any) -> TreeConfig:
    """The recipe of the shipped model "tree", with `changes` to its fields."""
    recipe = {
        "layers": (24, 10),
        "epochs": 6,
        "batch_size": 128,
        "learning_rate": 3e-3,
        "gradient_clip": 2.0,
    }
    return TreeConfig.from_dict(recipe | changes)
