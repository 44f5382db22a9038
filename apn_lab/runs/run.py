"""A run: everything that decides one result, and the key that stands for it."""

import hashlib
import json
import re
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import torch

from apn_core.config import Config
from apn_core.grammar.config import GrammarConfig
from apn_core.parse import Routing
from apn_lab import names
from apn_lab.data.digits import Data
from apn_lab.runs import own_data
from apn_lab.runs.own_data import OwnData
from apn_lab.runs.variant import ROLES, Variant
from apn_lab.system.stored_configs import from_stored, to_stored
from apn_lab.train.loop import ExtraLoss

# Raise this when the same config would train or score differently: see tests/test_recipe.py.
RECIPE_VERSION = 1
SEEDS = (0, 1, 2)

# These settings change neither the weights at initialisation nor the up pass.
TRAINING_ONLY = (
    "constraints",
    "sparsity",
    "symmetry",
    "sparsity_weight",
    "symmetry_weight",
    "by_head",
    "sparse_top",
    "batch_size",
    "learning_rate",
    "weight_decay",
    "gradient_clip",
)
BATCHED_LIKE_THE_RUN = ("original",)  # the studies whose probe takes a run's batch size


def recipe_study(config: Config | GrammarConfig) -> str:
    """The study whose probe goes with a config's recipe."""
    is_original = isinstance(config, Config) and config.post_norm
    return "original" if is_original else ""


@dataclass(frozen=True)
class Study:
    """What a run trains on, and what scores its model."""

    pixels: Any  # uint8 images, or a grammar's lists of words or strokes
    validation: Any  # the same, for the curve
    # From a model and a device to scores. The model is None for the control with no network.
    score: Callable[[Any, torch.device], dict[str, float]]
    shipped: str = ""  # the name of a model that is scored in place of one that the run trains
    # Like `score`, but only what the thesis's tables report. `make reproduce` always measures it.
    table_scores: Callable[[Any, torch.device], dict[str, float]] | None = None


@dataclass(frozen=True)
class Run:
    """One model to train and score, or one control to score.

    `data` is a part of MNIST, or labelled images: whatever `read_images` takes or gives. What the
    config leaves open then follows from them, as in `fit`. `routing`, `model_class` and
    `extra_loss` are a researcher's own: see docs/sweeps.md.
    """

    config: Any  # a `Config` or a `GrammarConfig`
    data: Any = field(default_factory=Data)  # once the run is made, a `Data` or an `OwnData`
    pixels: bool = False  # a control with no network: probes on raw pixels, or a study's rules
    keep_as: str | None = field(default=None, compare=False)  # ship the weights under this name
    study: str = ""  # for other inputs or scores than the thesis's: a key of a study's `STUDIES`
    _: KW_ONLY
    routing: Routing | None = field(default=None, compare=False)
    model_class: Callable[..., Any] | None = field(default=None, compare=False)
    extra_loss: ExtraLoss | None = field(default=None, compare=False)
    # Those three as they were when they were given. It stands for them in the key and in workers.
    variant: Variant = field(default=Variant(), repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.config, Config | GrammarConfig):
            raise ValueError(
                f"config must be a Config, not {type(self.config).__name__}; "
                "a class of your own goes in model_class="
            )
        code = {role: getattr(self, role) for role in ROLES if getattr(self, role) is not None}
        if code != self.variant.originals:
            object.__setattr__(self, "variant", Variant.from_code(code, self.config))
        if self.variant and self.pixels:
            raise ValueError(f"the control with no network has no use for {self.variant}")
        if not isinstance(self.data, Data):
            self.take_own_data()
        if self.keep_as and (self.variant or isinstance(self.data, OwnData)):
            raise ValueError(
                "weights kept by name cannot be told from those of other code or data: "
                "leave keep_as out, and use apn.save(store.model(run), path)"
            )
        if not self.study:
            object.__setattr__(self, "study", self.usual_study())

    def take_own_data(self) -> None:
        """Read a user's images, unless that is done, and check that the run can use them."""
        if self.is_grammar:
            raise ValueError("a grammar's run takes only its study's data: for yours, use apn.fit")
        if self.study not in ("", own_data.STUDY):
            raise ValueError(f"the study {self.study!r} has its own images: leave study out")
        if not isinstance(self.data, OwnData):
            config, data = names.find(names.OWN_IMAGES).prepare(self.config, self.data)
            object.__setattr__(self, "config", config)
            object.__setattr__(self, "data", data)
        if self.data.splits and not self.pixels:
            shape = tuple(self.data.splits[0].pixels.shape[1:])
            if shape != (self.config.channels, *self.config.image_size):
                raise ValueError(
                    f"this config does not take images of shape {shape}: "
                    "give Run the images themselves, and it will scale them"
                )

    def usual_study(self) -> str:
        """The study of a run that names none."""
        if isinstance(self.data, OwnData):
            return own_data.STUDY
        if self.config.network in names.DEFAULT_STUDIES:
            return names.DEFAULT_STUDIES[self.config.network]
        # A plain run of any recipe has the tuned probe, as its key and its records say.
        return recipe_study(self.config) if self.variant else ""

    def __getstate__(self) -> dict[str, Any]:
        """Another process gets the user's code through `variant` alone."""
        return vars(self) | dict.fromkeys(ROLES)

    @property
    def is_grammar(self) -> bool:
        return isinstance(self.config, GrammarConfig)

    @classmethod
    def on_pixels(cls, data: Data | OwnData, seed: int = 0, study: str = "") -> "Run":
        """The control that scores raw pixels."""
        return cls(Config(seed=seed, epochs=0), data, pixels=True, study=study)

    def changed(self, **changes: Any) -> "Run":
        """This run with other config fields. Its weights are not kept."""
        return replace(self, config=replace(self.config, **changes), pixels=False, keep_as=None)

    @property
    def twin(self) -> "Run":
        """The same network at the same start, untrained. Runs that differ in training share one."""
        kind = type(self.config)
        defaults = {name: getattr(kind, name) for name in TRAINING_ONLY if hasattr(kind, name)}
        untrained = self.changed(epochs=0, **defaults | self.probe_settings)
        return replace(untrained, extra_loss=None, variant=self.variant.without_loss())

    @property
    def probe_settings(self) -> dict[str, int]:
        """The settings of training that this run's probe follows, and so its controls must too."""
        if self.study in BATCHED_LIKE_THE_RUN:
            return {"batch_size": self.config.batch_size}
        return {}

    @property
    def controls(self) -> "tuple[Run, Run]":
        """What stands beside this run's scores: its twin, and raw pixels or the study's rules."""
        if self.is_grammar:
            bare = GrammarConfig(self.config.tokens, seed=self.config.seed, epochs=0)
            return self.twin, Run(bare, self.data, pixels=True, study=self.study)
        no_network = Config.from_dict({"seed": self.config.seed, "epochs": 0} | self.probe_settings)
        return self.twin, Run(no_network, self.data, pixels=True, study=self.study)

    @property
    def model_name(self) -> str:
        """A few words for the model, such as d32-40x28-sparsity."""
        config = self.config
        if self.pixels:
            return "rules" if self.is_grammar else "pixels"
        size = f"q{config.inner}" if self.is_grammar else f"d{config.dim}-{config.layers_name}"
        if not config.epochs:
            return f"{size}-untrained"
        if config.network == "thesis":
            return f"{size}-{config.constraints}"
        return f"{size}-{config.network}"

    @property
    def data_fields(self) -> dict[str, Any]:
        """What a key and a record hold of the data, which is never the images themselves."""
        return {each.name: getattr(self.data, each.name) for each in fields(self.data) if each.repr}

    @cached_property
    def key(self) -> str:
        """A readable name, and a digest of all that decides the result.

        Fields at their defaults stay out of the digest, so that a new field keeps old keys.
        """
        changes = self.config.changes()
        changes.pop("ink", None)  # it decides no result
        identity = [RECIPE_VERSION, changes, self.data_fields, self.pixels]
        name = self.model_name
        if self.variant:
            identity.append(self.variant.to_dict())
            for part in self.variant.parts:
                name += "-" + re.sub(r"[^A-Za-z0-9_]", "", part.name)[:20]
        name += f"-s{self.config.seed}"
        if self.study:
            identity.append(self.study)
            name = f"{self.study}-{name}"
        digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
        return f"{name}-{digest[:10]}"

    @property
    def tokens(self) -> int:
        """How many tokens an image makes. The middle layers count twice, going up and down."""
        config = self.config
        return 0 if self.pixels else config.patches + 2 * sum(config.layers) - config.layers[-1]

    @property
    def cost(self) -> float:
        """Work in arbitrary units, good enough to order runs and to guess the time left."""
        config = self.config
        if self.is_grammar:
            return (config.epochs + 0.1) * self.data.train * 10 * config.inner**2
        wider_feed_forward = (config.expansion - Config.expansion) * config.dim**2 / 4
        an_image = self.tokens * config.depth * ((config.dim + 60) ** 2 + wider_feed_forward)
        training = config.epochs * self.data.train * an_image
        scoring = (self.data.train + self.data.validation) * (an_image / 4 + 6e5)
        return training + scoring

    def to_dict(self) -> dict[str, Any]:
        """The fields by which a record describes this run."""
        values = {
            "key": self.key,
            "config": to_stored(self.config),
            "data": self.data_fields,
            "pixels": self.pixels,
        }
        if self.study:
            values["study"] = self.study
        if self.variant:
            values["variant"] = self.variant.to_dict()
        return values

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "Run":
        """The run that a record describes. Its key must be the one that this code gives it."""
        config = from_stored(values["config"])
        data_class = OwnData if "sha256" in values["data"] else Data
        data = data_class(**values["data"])
        variant = Variant.from_dict(values.get("variant", {}))
        run = cls(config, data, values["pixels"], study=values.get("study", ""), variant=variant)
        if run.key != values["key"]:
            raise ValueError(
                f"the key {values['key']} does not fit its settings, which give {run.key} here"
            )
        return run


def with_controls(runs: list[Run]) -> list[Run]:
    """`runs`, their untrained twins, and the raw-pixel control of each seed, each once."""
    controls: list[Run] = []
    for run in runs:
        if run.config.epochs:
            controls.extend(run.controls)
    return list(dict.fromkeys(runs + controls))
