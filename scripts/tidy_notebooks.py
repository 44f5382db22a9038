"""Give every notebook, or each one named, the set-up cell and its metadata, and strip outputs."""

import re
import subprocess
import sys
from pathlib import Path

import nbformat

ROOT = Path(__file__).resolve().parents[1]
TRAINS = re.compile(r"\b(apn\.train|apn\.fit|best_device)\(")  # these use a GPU where there is one


def tidy(path: Path) -> None:
    notebook = nbformat.read(path, as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    if not code or not code[0].source.startswith("# Set-up."):
        sys.exit(
            f"The first code cell of {path.name} must be its set-up cell, starting with '# Set-up.'"
        )
    code[0].source = (ROOT / "scripts" / "setup_cell.py").read_text(encoding="utf-8").rstrip()
    # The first entry folds the cell on Colab, and the second in JupyterLab.
    code[0].metadata = {"cellView": "form", "jupyter": {"source_hidden": True}}
    notebook.metadata.pop("accelerator", None)
    if any(TRAINS.search(cell.source) for cell in code):
        notebook.metadata.accelerator = "GPU"
    nbformat.write(notebook, path)


if __name__ == "__main__":
    files = [Path(name) for name in sys.argv[1:]] or sorted((ROOT / "notebooks").glob("*.ipynb"))
    for file in files:
        tidy(file)
    subprocess.run([sys.executable, "-m", "nbstripout", *files], check=True)
