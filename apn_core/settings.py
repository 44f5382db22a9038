"""What the configs share. Each is a frozen dataclass, and the type of each field carries the check of its value."""

import math
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, fields
from functools import partial
from numbers import Real
from typing import Annotated, Any, Self

from apn_core.checks import instance, whole


def number(
    name: str, value: Any, wanted: str = "a finite number", holds: Callable = math.isfinite
) -> float:
    if (
        isinstance(value, bool)
        or not isinstance(value, Real)
        or not (math.isfinite(value) and holds(value))
    ):
        raise ValueError(f"{name} must be {wanted}, not {value!r}")
    return float(value)


def one_of(*choices: str) -> Callable[[str, Any], str]:
    def check(name: str, value: Any) -> str:
        if not isinstance(value, str) or value not in choices:
            raise ValueError(f"{name} must be one of {choices}, not {value!r}")
        return value

    return check


Count = Annotated[int, whole]
Whole = Annotated[int, partial(whole, least=0)]
Weight = Annotated[float, partial(number, wanted="a number of at least 0", holds=lambda x: x >= 0)]
Positive = Annotated[float, partial(number, wanted="a number above 0", holds=lambda x: x > 0)]
Chance = Annotated[
    float, partial(number, wanted="a chance, from 0 to 1", holds=lambda x: 0 <= x <= 1)
]
Fraction = Annotated[
    float, partial(number, wanted="at least 0 and below 1", holds=lambda x: 0 <= x < 1)
]
Switch = Annotated[bool, partial(instance, kind=bool)]


@dataclass(frozen=True)
class Settings:
    """A bad value raises `ValueError`, as does one that would have no effect."""

    def __post_init__(self) -> None:
        for field in fields(
            self
        ):  # a check returns its value in one spelling, so that equal configs hash as equal
            if (value := getattr(self, field.name)) is not field.default:
                for check in getattr(field.type, "__metadata__", ()):
                    object.__setattr__(self, field.name, check(field.name, value))
        self.check_together()
        if unused := [name for name in self.changes() if not self.uses(name)]:
            raise ValueError(
                f"beside its other settings, this config has no use for {unused}: leave them out"
            )

    def check_together(self) -> None:
        """The rules that join several fields."""

    def uses(self, name: str) -> bool:
        """Whether a field has any effect."""
        return True

    def to_dict(self) -> dict[str, Any]:
        """Every field."""
        return asdict(self)

    def changes(self) -> dict[str, Any]:
        """The fields that are not at their defaults."""
        return {
            name: value
            for name, value in asdict(self).items()
            if value != getattr(type(self), name)
        }

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """Fields that are absent take their defaults."""
        if unknown := sorted(set(values) - {field.name for field in fields(cls)}):
            raise ValueError(
                f"unknown config fields {unknown}: misspelt, or from a newer apn_core?"
            )
        return cls(**values)
