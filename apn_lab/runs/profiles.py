"""Profiles: where the notebooks read their records, and where their tables and figures go."""

import os
from dataclasses import dataclass
from pathlib import Path

from apn_lab.runs.store import Store
from apn_lab.system import paths

NAMES = ("full", "quick")


@dataclass(frozen=True)
class Profile:
    name: str
    store: Store
    tables: Path
    figures: Path


def profile(name: str | None = None, publish: bool | None = None) -> Profile:
    """The profile called `name`, else the one in `APN_PROFILE`, else "full".

    "quick" starts with no records, and "full" reads those in results/. Both write to build/, or
    to `APN_OUTPUT`. With `publish`, "full" writes to results/ and figures/ in place of build/.
    `make reproduce` asks its notebooks for that through `APN_PUBLISH`.
    """
    name = name or os.environ.get("APN_PROFILE") or "full"
    if name not in NAMES:
        raise ValueError(f"the profile must be one of {NAMES}, not {name!r}")
    if publish is None:
        publish = os.environ.get("APN_PUBLISH") == "1"

    folder = paths.build() / name
    shipped = Store(paths.RESULTS, folder / "scratch") if name == "full" else None
    if shipped and publish and not os.environ.get("APN_OUTPUT"):
        return Profile(name, shipped, paths.RESULTS / "tables", paths.FIGURES)
    store = Store(folder / "results", folder / "scratch", shipped)
    return Profile(name, store, store.kept / "tables", folder / "figures")
