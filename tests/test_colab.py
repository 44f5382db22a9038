"""The notebooks in a new environment with Colab's package versions (August 2026), cloned from a local git URL.

google.colab is a stand-in. COLAB_PYTHON names the interpreter: Colab's is 3.13.
They run on the quick profile, trained from nothing once and kept on a stand-in for Drive.
"""

import os
import shutil
import subprocess
import sys

import nbformat
import numpy as np
import pytest
from browser import widgets_page
from helpers import finish
from test_browser import use_the_widgets

from apn_lab.system import paths

pytestmark = pytest.mark.slow
COLAB = ["torch==2.11.*", "torchvision==0.26.*", "numpy==2.1.*", "pandas==2.2.*", "ipywidgets==7.7.1"]
FRONT_END = ["jupyterlab==3.5.3", "jupyterlab_widgets<2", "ipykernel<7", "papermill"]  # these can show ipywidgets 7
GOOGLE_COLAB = """
import os, sys, types
drive = types.SimpleNamespace(mount=lambda folder: os.makedirs(folder + "/MyDrive", exist_ok=True))
sys.modules["google.colab"] = types.SimpleNamespace(drive=drive)
"""


def clean_environment():
    """Without bytecode, every process would compile torch afresh."""
    dropped = ("PYTHONPATH", "APN_OUTPUT", "PYTHONDONTWRITEBYTECODE")
    return {name: value for name, value in os.environ.items() if name not in dropped} | {"APN_PROFILE": "quick"}


def pip(python, *arguments):
    status, output = finish([python, "-m", "pip", *arguments], env=clean_environment(), cwd=python.parent)
    assert status == 0, output


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("colab")
    subprocess.run([os.environ.get("COLAB_PYTHON") or sys.executable, "-m", "venv", folder], check=True)
    pip(folder / "bin" / "python", "install", "--quiet", "--no-compile", *COLAB, *FRONT_END)
    yield folder / "bin" / "python"
    shutil.rmtree(folder)  # several gigabytes


def run_as_on_colab(python, name, folder, repository, drive=False):
    notebook = nbformat.read(paths.NOTEBOOKS / name, 4)
    setup = next(cell for cell in notebook.cells if cell.cell_type == "code")
    lines = setup.source.replace("KEEP_ON_DRIVE = False", f"KEEP_ON_DRIVE = {drive}").splitlines()
    setup.source = "\n".join(f"REPOSITORY = {repository!r}" if x.startswith("REPOSITORY =") else x for x in lines)
    notebook.cells.insert(0, nbformat.v4.new_code_cell(GOOGLE_COLAB))
    notebook.cells.append(nbformat.v4.new_code_cell(f"assert sys.executable == {str(python)!r}"))
    nbformat.write(notebook, folder / name)
    environment = clean_environment() | {"PATH": f"{python.parent}{os.pathsep}{os.environ['PATH']}"}
    return finish([python, "-m", "papermill", name, "executed.ipynb"], cwd=folder, env=environment)


@pytest.fixture(scope="module")
def with_drive(tmp_path_factory):
    return tmp_path_factory.mktemp("with_drive")


def installed(python):
    """Each package with its version."""
    return {path.name for path in python.parents[1].glob("lib/*/site-packages/*.dist-info")}


@pytest.mark.parametrize("name", sorted(path.name for path in paths.NOTEBOOKS.glob("*.ipynb")))
def test_each_notebook_sets_itself_up_and_upgrades_nothing(python, repository, with_drive, tmp_path, name):
    before, on_drive = installed(python), not name.startswith("01")
    folder = with_drive if on_drive else tmp_path
    status, output = run_as_on_colab(python, name, folder, repository, on_drive)
    assert status == 0, output
    assert any(package.startswith("torch-2.11.") for package in before) and before <= installed(python)
    executed = nbformat.read(folder / "executed.ipynb", 4)
    shown = [shown for cell in executed.cells for shown in cell.get("outputs", [])]
    assert any("image/png" in it.get("data", {}) for it in shown) and all(it.output_type != "error" for it in shown)
    assert (folder / "apn/build/quick/figures").exists() != on_drive
    assert not name.startswith("03") or (folder / "drive/MyDrive/apn/quick/results/tables/table_6_1.csv").exists()


def test_training_starts_with_the_packages_that_colab_has(python, repository, tmp_path):
    subprocess.run(["git", "clone", "--quiet", repository, tmp_path / "apn"], check=True)
    pip(python, "install", "--quiet", "-e", f"{tmp_path / 'apn'}[notebooks]")
    (tmp_path / "papermill.py").write_text("raise ImportError")  # only this test's front end brings it
    np.save(tmp_path / "images.npy", np.random.RandomState(0).rand(40, 8, 8))
    command = ["make", "-C", "apn", "train", f"PYTHON={python}", f"DATA={tmp_path / 'images.npy'}", "SET=epochs=1"]
    environment = clean_environment() | {"COLAB_RELEASE_TAG": "test", "PYTHONPATH": str(tmp_path)}
    status, output = finish([*command, f"OUT={tmp_path / 'out'}"], cwd=tmp_path, env=environment)
    assert status == 0 and (tmp_path / "out" / "weights.safetensors").exists(), output
    assert not (tmp_path / "apn" / ".venv").exists()


def test_an_empty_address_is_explained(python, tmp_path):
    status, output = run_as_on_colab(python, "01_data.ipynb", tmp_path, "")
    assert status != 0 and "ValueError: Set REPOSITORY" in output


def test_the_widgets_work_in_ipywidgets_7(python, repository, tmp_path):
    address = repository.replace("file://", "file://localhost")  # pip 23 refuses a URL that has no host
    pip(python, "install", "--quiet", f"apn-core[notebooks] @ git+{address}")
    assert "ipywidgets-7.7.1.dist-info" in installed(python)
    with widgets_page(tmp_path, python) as page:
        try:
            use_the_widgets(page)
        finally:
            page.screenshot(path=tmp_path / "page.png")
