"""Run Python in an environment that has what a task needs: `python scripts/run.py EXTRA ARGUMENT...`.

EXTRA is one of the optional groups in pyproject.toml, or several with commas. The active environment is used if it
meets their lower bounds. Otherwise .venv is made, or completed, from the pins in constraints.txt.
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
    waiting, bounds = [*project["dependencies"], f"{project['name']}[{','.join(extras)}]"], {}
    while waiting:
        name, _, least = waiting.pop().partition(">=")
        if least:
            bounds[name] = least
        else:
            groups = name.removeprefix(project["name"]).strip("[]").split(",")
            waiting += [
                line for group in groups for line in project["optional-dependencies"][group]
            ]
    return bounds


def unmet(bounds: dict[str, str]) -> list[str]:
    """The packages that this interpreter lacks, or has too old."""

    def numbers(version: str) -> list[int]:
        return [int(part) for part in re.findall(r"\d+", version)[:3]]

    def meets(name: str) -> bool:
        try:
            return numbers(metadata.version(name)) >= numbers(bounds[name])
        except metadata.PackageNotFoundError:
            return False

    return sorted(name for name in bounds if not meets(name))


def prepare_venv(extras: list[str]) -> Path:
    """.venv's interpreter. A stamp is written last, so an install that was interrupted is done again."""
    import fcntl

    python = VENV / "bin" / "python"
    inputs = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    stamp = (
        VENV / f"installed-{hashlib.sha256(inputs).hexdigest()[:12]}"
    )  # lists the packages that are there
    VENV.mkdir(exist_ok=True)
    with (VENV / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        installed = set(stamp.read_text().split() if stamp.exists() and python.exists() else [])
        if missing := set(requirements(extras)) - installed:
            print(
                "Installing the pinned packages into .venv. The first time takes a few minutes.",
                flush=True,
            )
            if not (python.exists() and python.with_name("pip").exists()):
                subprocess.run([sys.executable, "-m", "venv", VENV], check=True)
            install = ["install", "--quiet", "--disable-pip-version-check", "-c", "constraints.txt"]
            subprocess.run(
                [python, "-m", "pip", *install, "-e", f".[{','.join(extras)}]"],
                cwd=ROOT,
                check=True,
            )
            stamp.write_text("\n".join(sorted(installed | missing)))
    return python


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(
            f"Python 3.11 or newer is needed, not {sys.version.split()[0]}: try `make PYTHON=python3.12 ...`"
        )
    extras, python = sys.argv[1].split(","), Path(sys.executable)
    if lacking := unmet(requirements(extras)):
        if sys.version_info >= (3, 15) or (sys.platform, platform.machine()) == (
            "darwin",
            "x86_64",
        ):
            sys.exit(
                f"This Python lacks {', '.join(lacking)}, and the pins serve neither Python 3.15 nor Intel Macs."
            )
        if (
            os.name == "nt" or "COLAB_RELEASE_TAG" in os.environ
        ):  # no .venv can be made there in this way
            sys.exit(
                f'This Python lacks {", ".join(lacking)}. Run: pip install -e "{ROOT}[{sys.argv[1]}]"'
            )
        try:
            python = prepare_venv(extras)
        except subprocess.CalledProcessError:
            sys.exit(
                "Could not set up .venv; the message above says why. docs/install.md has other ways to install."
            )
    os.environ["PYTHONPATH"] = os.pathsep.join(
        filter(None, [str(ROOT), os.environ.get("PYTHONPATH")])
    )
    os.environ["PATH"] = os.pathsep.join([str(python.parent), os.environ.get("PATH", "")])
    os.execv(python, [str(python), *sys.argv[2:]])


if __name__ == "__main__":
    main()
