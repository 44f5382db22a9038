"""Run pytest with the oldest versions that pyproject.toml allows.

    python scripts/lowest.py PYTEST_ARGUMENT...

Those versions go into a temporary folder, which comes first on the path. torch and torchvision
stay as they are: their lower bounds are Colab's versions, which tests/test_colab.py installs.
Not every old version has a wheel for a new Python, so use 3.11 or 3.12.
"""

import os
import subprocess
import sys
import tempfile

from scripts.run import ROOT, requirements

TESTED_AS_ON_COLAB = ("torch", "torchvision")


def oldest_pins() -> list[str]:
    bounds = requirements(["training"])
    return [f"{name}=={least}" for name, least in bounds.items() if name not in TESTED_AS_ON_COLAB]


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        options = ["--quiet", "--disable-pip-version-check", "--no-warn-conflicts", "--no-compile"]
        install = [sys.executable, "-m", "pip", "install", *options, "--target", folder]
        subprocess.run([*install, *oldest_pins()], check=True)
        environment = os.environ | {"PYTHONPATH": os.pathsep.join([folder, str(ROOT)])}
        pytest = [sys.executable, "-m", "pytest", *sys.argv[1:]]
        return subprocess.call(pytest, env=environment, cwd=ROOT)


if __name__ == "__main__":
    sys.exit(main())
