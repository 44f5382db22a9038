"""Real commands, really interrupted."""

import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from helpers import (
    alive,
    descendants,
    finish,
    started,
    store_in,
    sweep_command,
    tiny_run,
    wait_for,
    workers_of,
)
from test_notebooks import notebook_of

from apn_lab.sweep import launch
from apn_lab.system.files import write_atomically
from apn_lab.train import checkpoints

pytestmark = pytest.mark.slow
# It has enough epochs to be interrupted again and again.
RUN = tiny_run(train=1024, epochs=25, constraints="all")


def ctrl_c(process):
    os.killpg(process.pid, signal.SIGINT)
    return 130, "Interrupted"


def kill_the_command(process):
    process.kill()
    return -signal.SIGKILL, ""


def kill_everything(process):
    """In the middle of a write, if one can be caught."""
    folder = store_in(process.args[2]).checkpoint_path(RUN).parent
    any(list(folder.glob("*.partial")) or time.sleep(0.001) for _ in range(500))
    os.killpg(process.pid, signal.SIGKILL)
    return -signal.SIGKILL, ""


def kill_the_worker(process):
    workers_of(process)[0].kill()
    return 1, "SIGKILL(-9)"


def fill_the_disk(process):
    """From now on a write fails part of the way through, as it does on a full disk."""
    for each in (psutil.Process(process.pid), *workers_of(process)):
        each.rlimit(psutil.RLIMIT_FSIZE, (20_000, 20_000))
    return 1, "could not write"


def test_a_run_interrupted_in_every_way_ends_as_an_unbroken_one(tmp_path):
    store, command = store_in(tmp_path), sweep_command(tmp_path, [RUN])
    checkpoint = store.checkpoint_path(RUN)

    def curves():
        with suppress(OSError, ValueError):
            return checkpoints.read(checkpoint)[1]["curves"]
        return []

    with started(command, tmp_path / "start-up") as process:
        workers = wait_for(lambda: workers_of(process), "a worker")
        process.kill()
        wait_for(lambda: not alive(workers), "a worker that was starting to exit", seconds=60)

    write_atomically(checkpoint, "damaged")
    kept = []
    for interrupt in (ctrl_c, kill_the_command, kill_everything, kill_the_worker, fill_the_disk):
        log = tmp_path / interrupt.__name__
        with started(command, log) as process:
            wait_for(lambda kept=kept: len(curves()) > len(kept), "another epoch")
            workers = workers_of(process)
            status, message = interrupt(process)
            assert process.wait(180) == status and message in log.read_text(), log.read_text()
            assert workers and wait_for(
                lambda workers=workers: not alive(workers), "the worker to exit", seconds=20
            )
        assert "Traceback" not in log.read_text()
        assert (
            f"{RUN.key}: resumed from its checkpoint" if kept else f"again: {checkpoint}"
        ) in log.read_text()
        assert curves()[: len(kept)] == kept  # with their timings, so not done again
        kept = curves()
    assert len(kept) < RUN.config.epochs

    moments = {
        "scoring": lambda: len(curves()) == RUN.config.epochs,
        "saving": store.weights_path(RUN).exists,
    }
    for name, reached in moments.items():
        with started(command, tmp_path / "log"):
            wait_for(lambda reached=reached: reached() or store.find(RUN), name)
    status, output = finish(command)
    assert status == 0, output
    record, content = launch.make(RUN)
    assert (
        store.weights_path(RUN).read_bytes() == content
        and store.record(RUN)["scores"] == record["scores"]
    )
    assert store.record(RUN)["curves"][: len(kept)] == kept and not list(
        checkpoint.parent.glob("*.partial")
    )


def test_a_run_that_is_killed_or_fails_is_named_and_the_others_finish(tmp_path, monkeypatch):
    monkeypatch.setenv("APN_WORKERS", "2")
    endless, good, bad = (
        tiny_run(epochs=100_000),
        tiny_run(seed=1),
        tiny_run(learning_rate=1e30, seed=2),
    )
    log = tmp_path / "log"
    with started(sweep_command(tmp_path, [endless, good, bad]), log) as process:
        wait_for(lambda: f"{bad.key} FAILED" in log.read_text(), "the other runs")
        kill_the_worker(process)
        assert process.wait(180) == 1
    assert (
        f"1 trained, 2 failed\n  {bad.key}: the reconstruction loss became NaN" in log.read_text()
    )
    assert f"{endless.key} FAILED" in log.read_text() and store_in(tmp_path).find(good)


@pytest.mark.parametrize("interrupt", [ctrl_c, kill_the_command])
def test_an_interrupted_notebook_leaves_no_kernel_no_worker_and_no_output(tmp_path, interrupt):
    run = tiny_run(train=4096, epochs=10_000)
    cell = f"""
import sys; sys.path.insert(0, {str(Path(__file__).parent)!r})
from helpers import *
from apn_lab.sweep import sweep
sweep([Run.from_dict({run.to_dict()})], store_in({str(tmp_path)!r}))"""
    script = (
        "import sys, pathlib, apn_lab.cli.notebooks as notebooks\n"
        "notebooks.execute(*map(pathlib.Path, sys.argv[1:]), {})"
    )
    command = [
        sys.executable,
        "-c",
        script,
        notebook_of(tmp_path, cell, "pass"),
        tmp_path / "out.ipynb",
    ]
    with started(command, tmp_path / "log") as process:
        wait_for(store_in(tmp_path).checkpoint_path(run).exists, "a checkpoint")
        children = descendants(process)
        interrupt(process)
        assert process.wait(60) != 0 and len(children) >= 2
        try:
            wait_for(lambda: not alive(children), "the kernel and its worker to exit", seconds=30)
        finally:
            for child in alive(children):
                child.kill()
    assert not (tmp_path / "out.ipynb").exists()
    assert "KeyboardInterrupt" in (tmp_path / "log").read_text() or interrupt is not ctrl_c
