"""Executing notebooks with papermill, in this interpreter's environment."""

import json
import os
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import papermill

from apn_core.lab import paths
from apn_core.lab.files import write_atomically

KERNEL = "apn-companion"


class NotebookError(RuntimeError):
    """A notebook stopped before its last cell."""


def execute(notebook: Path, output: Path, parameters: dict[str, str]) -> None:
    """Run `notebook`. Only a complete run is written to `output`, because papermill marks a broken one complete."""
    if unknown := sorted(set(parameters) - set(papermill.inspect_notebook(notebook))):
        raise ValueError(f"{notebook.name} has no parameters called {unknown}")
    with tempfile.TemporaryDirectory() as folder:
        # A kernel of our own, since "python3" may belong to another environment.
        command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}", "--log-level=CRITICAL"]
        kernel = {"argv": command, "display_name": "Python 3", "language": "python"}
        write_atomically(Path(folder, "kernels", KERNEL, "kernel.json"), json.dumps(kernel))
        try:
            with patch.dict(os.environ, JUPYTER_PATH=folder, PYTHONPATH=paths.python_path()):
                executed = papermill.execute_notebook(
                    notebook, None, parameters, kernel_name=KERNEL, progress_bar=False, cwd=notebook.parent
                )
        except (papermill.PapermillExecutionError, RuntimeError) as error:
            raise NotebookError(f"{notebook.name} failed: {error}") from None
    cells = [cell for cell in executed.cells if cell.cell_type == "code"]
    errors = [shown for cell in cells for shown in cell.outputs if shown.output_type == "error"]
    if errors or any(cell.execution_count is None for cell in cells):
        cause = f"{errors[0].ename}: {errors[0].evalue}" if errors else "some cells did not run"
        raise NotebookError(f"{notebook.name} did not run cleanly to its end ({cause})")
    executed.metadata.kernelspec.name = "python3"
    write_atomically(output, json.dumps(executed, indent=1))
