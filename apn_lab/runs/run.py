"""A run: everything that decides one result, and the key that stands for it."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import torch

from apn_core.config import Config
from apn_core.grammar.config import GrammarConfig
from apn_lab import names
from apn_lab.data.digits import Data
from apn_lab.system.stored_configs import from_stored, to_stored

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
    """One model to train and score, or one control to score."""

    config: Any  # a `Config` or a `GrammarConfig`
    data: Data = field(default_factory=Data)
    pixels: bool = False  # a control with no network: probes on raw pixels, or a study's rules
    keep_as: str | None = field(default=None, compare=False)  # ship the weights under this name
    study: str = ""  # for other inputs or scores than the thesis's: a key of a study's `STUDIES`

    def __post_init__(self) -> None:
        if not self.study:
            object.__setattr__(self, "study", names.DEFAULT_STUDIES.get(self.config.network, ""))

    @property
    def is_grammar(self) -> bool:
        return isinstance(self.config, GrammarConfig)

    @classmethod
    def on_pixels(cls, data: Data, seed: int = 0, study: str = "") -> "Run":
        """The control that scores raw pixels."""
        return cls(Config(seed=seed, epochs=0), data, pixels=True, study=study)

    def changed(self, **changes: Any) -> "Run":
        """This run with other config fields. Its weights are not kept."""
        return Run(replace(self.config, **changes), self.data, study=self.study)

    @property
    def twin(self) -> "Run":
        """The same network at the same start, untrained. Runs that differ in training share one."""
        kind = type(self.config)
        defaults = {name: getattr(kind, name) for name in TRAINING_ONLY if hasattr(kind, name)}
        return self.changed(epochs=0, **defaults)

    @property
    def controls(self) -> "tuple[Run, Run]":
        """What stands beside this run's scores: its twin, and raw pixels or the study's rules."""
        if self.is_grammar:
            bare = GrammarConfig(self.config.tokens, seed=self.config.seed, epochs=0)
            return self.twin, Run(bare, self.data, pixels=True, study=self.study)
        return self.twin, Run.on_pixels(self.data, self.config.seed, self.study)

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

    @cached_property
    def key(self) -> str:
        """A readable name, and a digest of all that decides the result.

        Fields at their defaults stay out of the digest, so that a new field keeps old keys.
        """
        changes = self.config.changes()
        changes.pop("ink", None)  # it decides no result
        identity = [RECIPE_VERSION, changes, asdict(self.data), self.pixels]
        name = f"{self.model_name}-s{self.config.seed}"
        if self.study:
            identity.append(self.study)
            name = f"{self.study}-{name}"
        digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
        return f"{name}-{digest[:10]}"

    @property
    def cost(self) -> float:
        """Work in arbitrary units, good enough to order runs and to guess the time left."""
        config = self.config
        if self.is_grammar:
            return (config.epochs + 0.1) * self.data.train * 10 * config.inner**2
        # The middle layers are passed twice, going up and going down.
        tokens = 0 if self.pixels else config.patches + 2 * sum(config.layers) - config.layers[-1]
        an_image = tokens * (config.dim + 60) ** 2
        training = config.epochs * self.data.train * an_image
        scoring = (self.data.train + self.data.validation) * (an_image / 4 + 6e5)
        return training + scoring

    def to_dict(self) -> dict[str, Any]:
        """The fields by which a record describes this run."""
        values = {
            "key": self.key,
            "config": to_stored(self.config),
            "data": asdict(self.data),
            "pixels": self.pixels,
        }
        if self.study:
            values["study"] = self.study
        return values

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "Run":
        """The run that a record describes. Its key must be the one that this code gives it."""
        config = from_stored(values["config"])
        run = cls(config, Data(**values["data"]), values["pixels"], study=values.get("study", ""))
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
