"""Executing notebooks with papermill, in this interpreter's environment."""

import json
import sys
import time
from collections.abc import Mapping
from multiprocessing.pool import ThreadPool
from pathlib import Path

import papermill
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from nbformat import NotebookNode

from apn_lab.runs.profiles import Profile
from apn_lab.sweep.launch import count_here
from apn_lab.system import devices, paths
from apn_lab.system.console import duration, say_now
from apn_lab.system.files import write_atomically

MOST_AT_ONCE = 4  # each can take 2 GB


class NotebookError(ValueError):
    """A notebook stopped before its last cell."""


def sources() -> list[Path]:
    """The lessons, in order."""
    return sorted(paths.NOTEBOOKS.glob("[0-9]*.ipynb"))


def folder_of(profile: Profile) -> Path:
    """Where the executed notebooks go."""
    return paths.build() / profile.name / "notebooks"


def own_kernel(environment: Mapping[str, str]) -> type[AsyncKernelManager]:
    """A kernel of this interpreter. The one called "python3" may belong to another environment."""
    command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    variables = {"PYTHONPATH": paths.python_path(), **environment}

    class OwnKernel(AsyncKernelManager):
        kernel_spec = KernelSpec(argv=[*command, "--log-level=CRITICAL"], env=variables)

    return OwnKernel


def why_incomplete(executed: NotebookNode) -> str:
    """Empty for a clean run. papermill itself overlooks a widget's error, and a cell that exits."""
    cells = [cell for cell in executed.cells if cell.cell_type == "code"]
    for cell in cells:
        for output in cell.outputs:
            if output.output_type == "error":
                return f"{output.ename}: {output.evalue}"
    if any(cell.execution_count is None for cell in cells):
        return "some cells did not run"
    return ""


def execute(
    notebook: Path,
    output: Path,
    parameters: dict[str, str],
    environment: Mapping[str, str] | None = None,
) -> None:
    """Run `notebook`. Only a complete run is written to `output`."""
    unknown = sorted(set(parameters) - set(papermill.inspect_notebook(notebook)))
    if unknown:
        raise ValueError(f"{notebook.name} has no parameters called {unknown}")
    try:
        executed = papermill.execute_notebook(
            notebook,
            None,  # or papermill would write a broken run, with every cell marked complete
            parameters,
            progress_bar=False,
            cwd=notebook.parent,
            kernel_manager_class=own_kernel(environment or {}),
        )
    except (papermill.PapermillExecutionError, RuntimeError) as error:
        raise NotebookError(f"{notebook.name} failed: {error}") from None
    cause = why_incomplete(executed)
    if cause:
        raise NotebookError(f"{notebook.name} did not run cleanly to its end ({cause})")
    write_atomically(output, json.dumps(executed, indent=1))


def execute_all(profile: Profile) -> None:
    """Every notebook, one a core. The last ones take longest, so they start first."""
    folder = folder_of(profile)
    environment = devices.ONE_THREAD | {"APN_PUBLISH": "1"}

    def run(notebook: Path) -> str:
        started = time.monotonic()
        execute(notebook, folder / notebook.name, {"PROFILE": profile.name}, environment)
        return f"  {notebook.name}: done in {duration(time.monotonic() - started)}"

    say_now(f"Running {len(sources())} notebooks")
    with ThreadPool(min(count_here(), MOST_AT_ONCE)) as pool:
        for line in pool.imap_unordered(run, reversed(sources())):
            say_now(line)
    say_now(f"Tables: {profile.tables}\nFigures: {profile.figures}\nExecuted notebooks: {folder}")


def are_fresh(profile: Profile) -> bool:
    """Whether every notebook has been run since any notebook, code, record or weights changed."""
    inputs = [*sources(), *paths.ROOT.glob("apn_*/**/*.py")]
    for results in (paths.RESULTS, profile.store.kept):
        inputs += [*results.glob("runs/*"), *results.glob("weights/*")]
    last_change = max(path.stat().st_mtime for path in inputs)
    executed = [folder_of(profile) / path.name for path in sources()]
    return all(path.exists() and path.stat().st_mtime > last_change for path in executed)
