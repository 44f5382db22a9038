"""A glyph: one digit or mark on a page, with what is known of it."""

from dataclasses import dataclass, field

import numpy as np

from apn_lab.extras.pages.proofreader import CLASSES, SIGN
from apn_lab.inputs.photos.blots import Blot
from apn_lab.inputs.photos.framing import ModelImage
from apn_lab.parsing.picture_nodes import Parents


@dataclass(eq=False)
class Glyph:
    """Its text is "?" until it is named, and "" for a speck. A small mark has no image."""

    blot: Blot
    text: str = "?"
    seen: ModelImage | None = None  # in MNIST's form
    chances: np.ndarray = field(default_factory=lambda: np.ones(CLASSES))  # by the proofreader
    parents: Parents = ()  # by the APN
    factors: list[tuple[float, str]] = field(default_factory=list)  # of confidence, with causes

    def weaken(self, factor: float, cause: str) -> None:
        """Multiply the confidence by a factor from 0 to 1, and remember why."""
        self.factors.append((float(factor), cause))

    @property
    def confidence(self) -> float:
        return float(np.prod([factor for factor, _ in self.factors]))

    @property
    def digit_chance(self) -> float:
        """The proofreader's probability of the likeliest digit."""
        return self.chances[:SIGN].max()
