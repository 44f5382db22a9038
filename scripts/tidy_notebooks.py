"""Copy scripts/setup_cell.py into the first code cell of every notebook, and strip all outputs."""

import subprocess
import sys
from pathlib import Path

import nbformat

ROOT = Path(__file__).resolve().parents[1]


def main() -> None:
    setup = (ROOT / "scripts" / "setup_cell.py").read_text(encoding="utf-8").rstrip()
    files = sorted((ROOT / "notebooks").glob("*.ipynb"))
    for path in files:
        notebook = nbformat.read(path, as_version=4)
        first = next((cell for cell in notebook.cells if cell.cell_type == "code"), None)
        if first is None or not first.source.startswith("# Set-up."):
            sys.exit(f"The first code cell of {path.name} must be its set-up cell, starting with '# Set-up.'")
        first.source = setup
        nbformat.write(notebook, path)
    subprocess.run([sys.executable, "-m", "nbstripout", *files], check=True)


if __name__ == "__main__":
    main()
