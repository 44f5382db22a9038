"""A researcher's own routing, class and loss, held as they were when they were given."""

import copy
import inspect
import io
import pickle
import sys
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, NamedTuple

import cloudpickle

from apn_core.checks import function
from apn_core.config import Config
from apn_core.contexts import seeded
from apn_core.grammar.config import GrammarConfig
from apn_core.grammar.model import Grammar
from apn_core.model import APN
from apn_lab.runs.code_digest import CodeDigest, is_library
from apn_lab.system import weights

ROLES = ("routing", "model_class", "extra_loss")  # the keywords of `Run` and of `fit`
CachedFunction = type(cache(len))

Code = dict[str, Any]  # functions and classes, by role


class Part(NamedTuple):
    """All that a record says of one function or class."""

    role: str
    name: str
    sha256: str


class Snapshotter(cloudpickle.Pickler):
    """Pickles a user's code so that it loads as a copy, which owes nothing to the original."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CachedFunction) and not is_library(value.__module__):
            return cache, (value.__wrapped__,)  # cloudpickle would hold only its name
        recipe = super().reducer_override(value)
        if recipe is NotImplemented or recipe[0].__name__ != "_make_skeleton_class":
            return recipe
        # With a tracking id, loading would find the user's class and overwrite its methods.
        make, (*arguments, _tracking_id, extra), *rest = recipe
        return make, (*arguments, None, extra), *rest


def snapshot_of(code: Code, module_names: set[str]) -> bytes:
    """A pickle that holds the code of these modules, so that a worker needs none of their files."""
    names = module_names - cloudpickle.list_registry_pickle_by_value()
    modules = [sys.modules[name] for name in names if name in sys.modules]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        file = io.BytesIO()
        Snapshotter(file).dump(code)
        return file.getvalue()
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def without_arguments(part: Any) -> Any:
    """The function or class inside a `partial`, or else `part` itself."""
    return part.func if isinstance(part, partial) else part


def check_code(code: Code, config: Config | GrammarConfig) -> None:
    """Refuse whatever a network of this config cannot use."""
    is_grammar = isinstance(config, GrammarConfig)
    for role, part in code.items():
        function(role, part)
        if is_grammar and role != "model_class":
            raise ValueError(
                f"a grammar takes no {role}: subclass Grammar, and give that as model_class"
            )
    if "model_class" not in code:
        return

    base = Grammar if is_grammar else APN
    kind = without_arguments(code["model_class"])
    if not isinstance(kind, type) or not issubclass(kind, base):
        raise ValueError(
            f"model_class must be a subclass of {base.__name__}, "
            f"and not a model or anything else, such as this {type(kind).__name__}"
        )
    keywords = {"routing": code["routing"]} if "routing" in code else {}
    try:
        inspect.signature(code["model_class"]).bind(config, **keywords)
    except (TypeError, ValueError) as error:
        call = f"{kind.__name__}({', '.join(['config', *keywords])})"
        raise ValueError(
            f"model_class is called as {call}, which fails: {error}. "
            "functools.partial can add arguments"
        ) from None


@dataclass(frozen=True)
class Variant:
    """What a user adds to a config's recipe. Two are equal if they compute the same.

    One that was read from a record has only its `parts`, and so cannot build or train a model.
    """

    parts: tuple[Part, ...] = ()
    originals: Code = field(default_factory=dict, compare=False, repr=False)
    # A loop or a later notebook cell may change a value that the originals read. This keeps it.
    snapshot: bytes = field(default=b"", compare=False, repr=False)

    @classmethod
    def from_code(cls, code: Code, config: Config | GrammarConfig) -> "Variant":
        """The variant with this code. A role may be None, for the usual."""
        code = {role: code[role] for role in ROLES if code.get(role) is not None}
        if not code:
            return cls()
        check_code(code, config)
        parts = []
        modules: set[str] = set()
        try:
            for role, part in code.items():
                digest = CodeDigest()
                inner = without_arguments(part)
                name = getattr(inner, "__name__", type(inner).__name__)
                parts.append(Part(role, name, digest(part)))
                modules |= digest.modules
            return cls(tuple(parts), code, snapshot_of(code, modules))
        except (pickle.PicklingError, RuntimeError, TypeError, ValueError) as error:
            raise ValueError(
                f"the {' or '.join(code)} uses a value that cannot be copied ({error}). "
                "Make that value inside the function, or do without it"
            ) from error

    @classmethod
    def from_dict(cls, values: dict[str, dict[str, str]]) -> "Variant":
        return cls(tuple(Part(role, **values[role]) for role in ROLES if role in values))

    def to_dict(self) -> dict[str, dict[str, str]]:
        return {part.role: {"name": part.name, "sha256": part.sha256} for part in self.parts}

    def __bool__(self) -> bool:
        return bool(self.parts)

    def __str__(self) -> str:
        return ", ".join(f"{part.role}={part.name}" for part in self.parts)

    def __getstate__(self) -> dict[str, Any]:
        """Another process gets the snapshot alone."""
        return vars(self) | {"originals": {}}

    def without_loss(self) -> "Variant":
        """The parts that make the network, which are all that an untrained twin needs."""
        parts = tuple(part for part in self.parts if part.role != "extra_loss")
        originals = {role: part for role, part in self.originals.items() if role != "extra_loss"}
        return replace(self, parts=parts, originals=originals)

    def is_unchanged(self) -> bool:
        """Whether the originals are at hand, and still compute what they did."""
        digests = [CodeDigest()(original) for original in self.originals.values()]
        return digests == [part.sha256 for part in self.parts]

    def code(self) -> Code:
        """The functions and the class. A part that has weights of its own comes as a new copy."""
        if self.is_unchanged():
            return copy.deepcopy(self.originals)
        if not self.snapshot:
            raise ValueError(f"a record holds no code: make the Run again, with {self}")
        code = pickle.loads(self.snapshot)  # which `from_code` made, and no file
        return {part.role: code[part.role] for part in self.parts}

    def build(self, config: Config | GrammarConfig) -> tuple[weights.Model, Any]:
        """The untrained model, and the extra loss or None."""
        code = self.code()
        extra_loss = code.pop("extra_loss", None)
        if "model_class" not in code:
            return weights.new(config, **code), extra_loss
        model_class = code.pop("model_class")
        with seeded(config.seed):  # so that any weights which the class adds follow the seed too
            return model_class(config, **code), extra_loss

    def network(self, config: Config | GrammarConfig) -> weights.Model:
        """The untrained model."""
        model, _ = self.without_loss().build(config)
        return model
