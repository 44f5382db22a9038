"""Where things live. Nothing here depends on the working directory."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
IN_WHEEL = ROOT / "apn_core" / "shipped"  # where a wheel keeps results/ and data/tomoe
if IN_WHEEL.is_dir():
    RESULTS = IN_WHEEL
    TOMOE = IN_WHEEL / "tomoe" / "tomoe.tdic"
else:
    RESULTS = ROOT / "results"
    TOMOE = ROOT / "data" / "tomoe" / "tomoe.tdic"
FIGURES = ROOT / "figures"
NOTEBOOKS = ROOT / "notebooks"
SHIPPED_MNIST = ROOT / "data" / "mnist"


def build() -> Path:
    """The folder for all that is not kept in git: `APN_OUTPUT`, else build/."""
    return Path(os.environ.get("APN_OUTPUT") or ROOT / "build").expanduser().absolute()


def python_path() -> str:
    """A PYTHONPATH under which a child process imports these same packages."""
    rest = os.environ.get("PYTHONPATH")
    return f"{ROOT}{os.pathsep}{rest}" if rest else str(ROOT)


def cache() -> Path:
    """The folder for downloads and locks: `APN_CACHE`, else ~/.cache/apn."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "apn"
    return Path(os.environ.get("APN_CACHE") or default).expanduser().absolute()
