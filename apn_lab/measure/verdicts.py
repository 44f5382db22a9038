"""From numbers to verdicts, as docs/claims.md lays down."""

from dataclasses import dataclass

import pandas as pd

REPRODUCED, NOT_REPRODUCED, INCONCLUSIVE, WAITING = (
    "reproduced",
    "not reproduced",
    "inconclusive",
    "awaits runs",
)
CELL_MARGIN = 2.0  # points


@dataclass(frozen=True)
class Finding:
    measured: str
    verdict: str

    def noting(self, remark: str) -> "Finding":
        """The same verdict, with a remark that helps to read it. An unfinished finding takes none."""
        return (
            self
            if self.verdict == WAITING
            else Finding(f"{self.measured} ({remark})", self.verdict)
        )


def fact(holds: bool, measured: str) -> Finding:
    """A finding that no seed can change."""
    return Finding(measured, REPRODUCED if holds else NOT_REPRODUCED)


def above(values: pd.Series, limit: float, what: str) -> Finding:
    """Whether the mean of `values` is above `limit`. There is a value for each planned seed or row, NaN if not run."""
    return _compare(values, limit, what, 1)


def below(values: pd.Series, limit: float, what: str) -> Finding:
    """The opposite of `above`."""
    return _compare(values, limit, what, -1)


def _compare(values: pd.Series, limit: float, what: str, sign: int) -> Finding:
    known, unit = values.dropna(), "seeds" if values.index.name == "seed" else "rows"
    if known.empty:
        return Finding(f"0 of {len(values)} {unit}", WAITING)
    mean, error = known.mean(), known.sem()
    shown = f"{what} {mean:.3g}" + (f", standard error {error:.2g}" if len(known) > 1 else "")
    if len(known) < len(values):
        return Finding(f"{shown} ({len(known)} of {len(values)} {unit})", WAITING)
    if not abs(mean - limit) >= 2 * error:
        return Finding(shown, INCONCLUSIVE)
    return fact(sign * (mean - limit) > 0, shown)


def cell(mean: float, published_mean: float, published_std: float) -> str:
    """The verdict on one published cell, given the mean of all our seeds. Their spread has no say."""
    if abs(mean - published_mean) <= max(CELL_MARGIN, published_std):
        return REPRODUCED
    return f"{NOT_REPRODUCED}: ours is {'higher' if mean > published_mean else 'lower'}"
