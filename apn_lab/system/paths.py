"""Where things live. Nothing here depends on the working directory."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
IN_WHEEL = ROOT / "apn_core" / "shipped"  # where a wheel keeps results/ and data/tomoe
RESULTS = IN_WHEEL if IN_WHEEL.is_dir() else ROOT / "results"
TOMOE = (IN_WHEEL if IN_WHEEL.is_dir() else ROOT / "data") / "tomoe" / "tomoe.tdic"
FIGURES = ROOT / "figures"
NOTEBOOKS = ROOT / "notebooks"
SHIPPED_MNIST = ROOT / "data" / "mnist"


def build() -> Path:
    """The folder for all that is not kept in git: `APN_OUTPUT`, else build/."""
    return Path(os.environ.get("APN_OUTPUT") or ROOT / "build").expanduser().absolute()


def python_path() -> str:
    """A PYTHONPATH under which a child process imports these same packages."""
    return os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))


def cache() -> Path:
    """The folder for downloads, locks and compiled kernels: `APN_CACHE`, else ~/.cache/apn."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "apn"
    return Path(os.environ.get("APN_CACHE") or default).expanduser().absolute()
