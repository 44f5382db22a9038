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

from apn_lab.runs.profiles import Profile
from apn_lab.sweep.launch import requested_workers
from apn_lab.system import devices, paths
from apn_lab.system.console import duration, say_now
from apn_lab.system.files import write_atomically

MOST_AT_ONCE = 4  # each can take 2 GB


def sources() -> list[Path]:
    return sorted(paths.NOTEBOOKS.glob("[0-9]*.ipynb"))


def folder_of(profile: Profile) -> Path:
    """Where the executed notebooks go."""
    return paths.build() / profile.name / "notebooks"


class NotebookError(ValueError):
    """A notebook stopped before its last cell."""


def execute(
    notebook: Path,
    output: Path,
    parameters: dict[str, str],
    environment: Mapping[str, str] | None = None,
) -> None:
    """Run `notebook`. Only a complete run is written to `output`, because papermill marks a broken one complete."""
    if unknown := sorted(set(parameters) - set(papermill.inspect_notebook(notebook))):
        raise ValueError(f"{notebook.name} has no parameters called {unknown}")
    command = [
        sys.executable,
        "-m",
        "ipykernel_launcher",
        "-f",
        "{connection_file}",
        "--log-level=CRITICAL",
    ]

    class OwnKernel(
        AsyncKernelManager
    ):  # the one called "python3" may belong to another environment
        kernel_spec = KernelSpec(
            argv=command, env={"PYTHONPATH": paths.python_path(), **(environment or {})}
        )

    try:
        executed = papermill.execute_notebook(
            notebook,
            None,
            parameters,
            progress_bar=False,
            cwd=notebook.parent,
            kernel_manager_class=OwnKernel,
        )
    except (papermill.PapermillExecutionError, RuntimeError) as error:
        raise NotebookError(f"{notebook.name} failed: {error}") from None
    cells = [cell for cell in executed.cells if cell.cell_type == "code"]
    errors = [shown for cell in cells for shown in cell.outputs if shown.output_type == "error"]
    if errors or any(cell.execution_count is None for cell in cells):
        cause = f"{errors[0].ename}: {errors[0].evalue}" if errors else "some cells did not run"
        raise NotebookError(f"{notebook.name} did not run cleanly to its end ({cause})")
    write_atomically(output, json.dumps(executed, indent=1))


def execute_all(profile: Profile) -> None:
    """Every notebook, one a core. The last ones take longest, so they start first."""

    def run(notebook: Path) -> str:
        started, environment = time.monotonic(), devices.ONE_THREAD | {"APN_PUBLISH": "1"}
        execute(
            notebook, folder_of(profile) / notebook.name, {"PROFILE": profile.name}, environment
        )
        return f"  {notebook.name}: done in {duration(time.monotonic() - started)}"

    say_now(f"Running {len(sources())} notebooks")
    with ThreadPool(min(len(devices.worker_devices(requested_workers())), MOST_AT_ONCE)) as pool:
        for line in pool.imap_unordered(run, reversed(sources())):
            say_now(line)
    say_now(
        f"Tables: {profile.tables}\nFigures: {profile.figures}\nExecuted notebooks: {folder_of(profile)}"
    )


def are_fresh(profile: Profile) -> bool:
    """Whether every notebook has been run since any notebook, code, record or weights last changed."""
    results = [
        path for place in (paths.RESULTS, profile.store.kept) for path in place.glob("[rw]*/*")
    ]
    latest = max(
        path.stat().st_mtime for path in [*sources(), *paths.ROOT.glob("apn_*/**/*.py"), *results]
    )
    executed = [folder_of(profile) / path.name for path in sources()]
    return all(path.exists() and path.stat().st_mtime > latest for path in executed)
