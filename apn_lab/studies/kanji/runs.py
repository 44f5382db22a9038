"""The runs behind the tables of kanji."""

from apn_core.config import kanji_config
from apn_lab.runs.run import SEEDS, Run

# For each ingredient, the field of `Tree` that switches it off at 0.
ABLATIONS = {
    "recurrence": "recurrence",
    "claims": "claim",
    "convolutions": "scales",
    "straying pieces": "stray",
    "warps and pens": "warp",
    "shape loss": "shapes",
    "reconstruction loss": "reconstruction",
}


def finals() -> list[Run]:
    """Seed 0 is shipped because it is the first, whatever its scores."""
    return [Run(kanji_config(seed=seed), keep_as=None if seed else "kanji", study="kanji-final") for seed in SEEDS]


def ablations() -> dict[str, Run]:
    """Seed 0 without each ingredient, at full length. They never see the test set."""
    return {name: finals()[0].without(field, "kanji") for name, field in ABLATIONS.items()}


def runs() -> list[Run]:
    """Every run, and the controls of seed 0."""
    return [*finals(), *finals()[0].controls, *ablations().values()]
