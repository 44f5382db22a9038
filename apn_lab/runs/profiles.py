"""Profiles: where the notebooks read their records, and where their tables and figures go."""

import os
from dataclasses import dataclass, replace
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

    "full" reads the records in results/, and writes to build/ or `APN_OUTPUT`. Only with `publish`, or `APN_PUBLISH`
    as `make reproduce` sets it, and no `APN_OUTPUT`, does it write to results/ and figures/.
    """
    name = name or os.environ.get("APN_PROFILE") or "full"
    if name not in NAMES:
        raise ValueError(f"the profile must be one of {NAMES}, not {name!r}")
    folder = paths.build() / name
    store, shipped = (
        Store(folder / "results", folder / "scratch"),
        Store(paths.RESULTS, folder / "scratch"),
    )
    if name == "full":
        if (
            os.environ.get("APN_PUBLISH") == "1" if publish is None else publish
        ) and not os.environ.get("APN_OUTPUT"):
            return Profile(name, shipped, paths.RESULTS / "tables", paths.FIGURES)
        store = replace(store, shipped=shipped)
    return Profile(name, store, store.kept / "tables", folder / "figures")
