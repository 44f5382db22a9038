"""Run Python in an environment that has what a task needs.

    python scripts/run.py EXTRA ARGUMENT...

EXTRA is one of the optional groups in pyproject.toml, or several with commas. The active
environment is used if it meets their lower bounds. Otherwise .venv is made, or completed, from the
pins in constraints.txt.
"""

import hashlib
import os
import platform
import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"


def requirements(extras: list[str]) -> dict[str, str]:
    """The lower bound of each package that these extras need."""
    import tomllib

    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    waiting = [*project["dependencies"], f"{project['name']}[{','.join(extras)}]"]
    bounds = {}
    while waiting:
        name, _, least = waiting.pop().partition(">=")
        if least:
            bounds[name] = least
            continue
        # A line with no bound names more of our own extras, as in apn-core[book,cluster].
        for extra in name.removeprefix(project["name"]).strip("[]").split(","):
            waiting += project["optional-dependencies"][extra]
    return bounds


def numbers_in(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", version)[:3]]


def is_met(name: str, least: str) -> bool:
    try:
        return numbers_in(metadata.version(name)) >= numbers_in(least)
    except metadata.PackageNotFoundError:
        return False


def unmet(bounds: dict[str, str]) -> list[str]:
    """The packages that this interpreter lacks, or has too old."""
    return sorted(name for name, least in bounds.items() if not is_met(name, least))


def install(python: Path, extras: list[str]) -> None:
    print(
        "Installing the pinned packages into .venv. The first time takes a few minutes.", flush=True
    )
    if not (python.exists() and python.with_name("pip").exists()):
        subprocess.run([sys.executable, "-m", "venv", VENV], check=True)
    options = ["--quiet", "--disable-pip-version-check", "-c", "constraints.txt"]
    project = f".[{','.join(extras)}]"
    subprocess.run([python, "-m", "pip", "install", *options, "-e", project], cwd=ROOT, check=True)


def prepare_venv(extras: list[str]) -> Path:
    """.venv's interpreter, once it has these extras."""
    import fcntl

    python = VENV / "bin" / "python"
    # The stamp lists the packages that are there. It is written last, so that an interrupted
    # install is done again, and its name changes with the two files that choose the versions.
    versions = (ROOT / "pyproject.toml").read_bytes() + (ROOT / "constraints.txt").read_bytes()
    stamp = VENV / f"installed-{hashlib.sha256(versions).hexdigest()[:12]}"
    VENV.mkdir(exist_ok=True)
    with (VENV / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        installed = set(stamp.read_text().split()) if stamp.exists() and python.exists() else set()
        needed = set(requirements(extras))
        if needed - installed:
            install(python, extras)
            stamp.write_text("\n".join(sorted(installed | needed)))
    return python


def interpreter_for(extras: list[str]) -> Path:
    """This Python if it has the extras, and else .venv's."""
    lacking = ", ".join(unmet(requirements(extras)))
    if not lacking:
        return Path(sys.executable)
    is_intel_mac = sys.platform == "darwin" and platform.machine() == "x86_64"
    if sys.version_info >= (3, 15) or is_intel_mac:
        sys.exit(
            f"This Python lacks {lacking}, and the pins serve neither Python 3.15 nor Intel Macs."
        )
    if os.name == "nt" or "COLAB_RELEASE_TAG" in os.environ:  # where we cannot make a .venv
        sys.exit(f'This Python lacks {lacking}. Run: pip install -e "{ROOT}[{",".join(extras)}]"')
    try:
        return prepare_venv(extras)
    except subprocess.CalledProcessError:
        sys.exit(
            "Could not set up .venv; the message above says why. "
            "docs/install.md has other ways to install."
        )


def put_first(variable: str, folder: Path) -> None:
    """Put a folder at the front of a search path."""
    rest = os.environ.get(variable)
    os.environ[variable] = f"{folder}{os.pathsep}{rest}" if rest else str(folder)


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(
            f"Python 3.11 or newer is needed, not {platform.python_version()}: "
            "try `make PYTHON=python3.12 ...`"
        )
    python = interpreter_for(sys.argv[1].split(","))
    put_first("PYTHONPATH", ROOT)
    put_first("PATH", python.parent)
    os.execv(python, [str(python), *sys.argv[2:]])


if __name__ == "__main__":
    main()
