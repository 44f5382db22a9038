"""Executing notebooks with papermill, in this interpreter's environment."""

import json
import sys
from collections.abc import Mapping
from pathlib import Path

import papermill
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager

from apn_core.files import write_atomically
from apn_lab.system import paths


class NotebookError(ValueError):
    """A notebook stopped before its last cell."""


def execute(
    notebook: Path, output: Path, parameters: dict[str, str], environment: Mapping[str, str] | None = None
) -> None:
    """Run `notebook`. Only a complete run is written to `output`, because papermill marks a broken one complete."""
    if unknown := sorted(set(parameters) - set(papermill.inspect_notebook(notebook))):
        raise ValueError(f"{notebook.name} has no parameters called {unknown}")
    command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}", "--log-level=CRITICAL"]

    class OwnKernel(AsyncKernelManager):  # the one called "python3" may belong to another environment
        kernel_spec = KernelSpec(argv=command, env={"PYTHONPATH": paths.python_path(), **(environment or {})})

    try:
        executed = papermill.execute_notebook(
            notebook, None, parameters, progress_bar=False, cwd=notebook.parent, kernel_manager_class=OwnKernel
        )
    except (papermill.PapermillExecutionError, RuntimeError) as error:
        raise NotebookError(f"{notebook.name} failed: {error}") from None
    cells = [cell for cell in executed.cells if cell.cell_type == "code"]
    errors = [shown for cell in cells for shown in cell.outputs if shown.output_type == "error"]
    if errors or any(cell.execution_count is None for cell in cells):
        cause = f"{errors[0].ename}: {errors[0].evalue}" if errors else "some cells did not run"
        raise NotebookError(f"{notebook.name} did not run cleanly to its end ({cause})")
    write_atomically(output, json.dumps(executed, indent=1))
