"""A run: everything that decides one result, and the key that stands for it. A study gives it images and scores."""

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

# Raise this when the same config would train or score differently. tests/test_recipe.py enforces it.
RECIPE_VERSION = 1
SEEDS = (0, 1, 2)

# These leave the weights at initialisation and the up pass as they are.
TRAINING_ONLY = (
    *(
        "constraints",
        "sparsity",
        "symmetry",
        "sparsity_weight",
        "symmetry_weight",
        "by_head",
        "sparse_top",
    ),
    *("batch_size", "learning_rate", "weight_decay", "gradient_clip"),
)


@dataclass(frozen=True)
class Study:
    """What a run trains on, and what scores its model. A model of None stands for the controls with no network."""

    pixels: Any  # uint8 images, or a grammar's lists of words or strokes
    validation: Any  # the same, for the curve
    score: Callable[[Any, torch.device], dict[str, float]]
    shipped: str = ""  # the name of a model that is scored in place of one that the run trains


@dataclass(frozen=True)
class Run:
    config: Any  # a `Config` or a `GrammarConfig`
    data: Data = field(default_factory=Data)
    pixels: bool = False  # a control with no network: the same probes on raw pixels and on PCA, or a study's rules
    keep_as: str | None = field(default=None, compare=False)  # ship the weights under this name
    study: str = ""  # other images or scores than the thesis's: a name in `catalogue.STUDIES`

    def __post_init__(self) -> None:
        if not self.study:
            object.__setattr__(self, "study", names.DEFAULT_STUDIES.get(self.config.network, ""))

    @property
    def is_grammar(self) -> bool:
        return isinstance(self.config, GrammarConfig)

    @classmethod
    def on_pixels(cls, data: Data, seed: int = 0, study: str = "") -> "Run":
        return cls(Config(seed=seed, epochs=0), data, pixels=True, study=study)

    def changed(self, **changes: Any) -> "Run":
        """This run with other config fields. Its weights are not kept."""
        return Run(replace(self.config, **changes), self.data, study=self.study)

    @property
    def twin(self) -> "Run":
        """The same network at the same initialisation, untrained. Runs that differ only in training share one."""
        kind = type(self.config)
        return self.changed(
            epochs=0, **{name: getattr(kind, name) for name in TRAINING_ONLY if hasattr(kind, name)}
        )

    @property
    def controls(self) -> "tuple[Run, Run]":
        """What stands beside this run's scores: its twin, and raw pixels or the rules under the same seed."""
        if self.is_grammar:
            bare = GrammarConfig(self.config.tokens, seed=self.config.seed, epochs=0)
            return self.twin, Run(bare, self.data, pixels=True, study=self.study)
        return self.twin, Run.on_pixels(self.data, self.config.seed, self.study)

    @cached_property
    def key(self) -> str:
        """A readable name and a digest. Fields at their defaults are left out, so a new field keeps old keys."""
        config, study = self.config, [self.study] if self.study else []
        changes = config.changes()
        if self.is_grammar:
            name = (
                "rules"
                if self.pixels
                else f"q{config.inner}-{'grammar' if config.epochs else 'untrained'}"
            )
        else:
            changes.pop("ink", None)  # it decides no result
            kind = config.constraints if config.network == "thesis" else config.network
            kind = kind if config.epochs else "untrained"
            name = "pixels" if self.pixels else f"d{config.dim}-{config.layers_name}-{kind}"
        identity = json.dumps(
            [RECIPE_VERSION, changes, asdict(self.data), self.pixels, *study], sort_keys=True
        )
        return "-".join(
            [*study, name, f"s{config.seed}", hashlib.sha256(identity.encode()).hexdigest()[:10]]
        )

    @property
    def cost(self) -> float:
        """Work in arbitrary units, good enough to order runs and to guess the time left."""
        config = self.config
        if self.is_grammar:
            return (config.epochs + 0.1) * self.data.train * 10 * config.inner**2
        tokens = 0 if self.pixels else config.patches + 2 * sum(config.layers) - config.layers[-1]
        an_image = tokens * (config.dim + 60) ** 2
        scoring = (self.data.train + self.data.validation) * (an_image / 4 + 6e5)
        return config.epochs * self.data.train * an_image + scoring

    def to_dict(self) -> dict[str, Any]:
        values = {
            "key": self.key,
            "config": to_stored(self.config),
            "data": asdict(self.data),
            "pixels": self.pixels,
        }
        return values | ({"study": self.study} if self.study else {})

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "Run":
        """The run that a record or a job describes. Its key must be the one that this code would give it."""
        config, data = from_stored(values["config"]), Data(**values["data"])
        run = cls(config, data, values["pixels"], study=values.get("study", ""))
        if run.key != values["key"]:
            raise ValueError(
                f"the key {values['key']} does not fit its settings, which give {run.key} here"
            )
        return run


def with_controls(runs: list[Run]) -> list[Run]:
    """`runs`, their untrained twins, and the raw-pixel control of each seed, each once."""
    return list(
        dict.fromkeys(
            runs + [control for run in runs if run.config.epochs for control in run.controls]
        )
    )
