"""Real commands, really interrupted."""

import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from helpers import alive, descendants, finish, started, store_in, sweep_command, tiny_run, wait_for
from test_notebooks import notebook_of

from apn_lab.train import checkpoints

pytestmark = pytest.mark.slow
RUNS = [tiny_run(train=4096, epochs=6, seed=seed, constraints="all") for seed in range(3)]


@pytest.fixture(autouse=True)
def two_workers(monkeypatch):
    monkeypatch.setenv("APN_WORKERS", "2")


def results(folder):
    store = store_in(folder)
    return [(store.weights_path(run).read_bytes(), store.record(run)["scores"]) for run in RUNS]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    status, output = finish(sweep_command(folder, RUNS))
    assert status == 0, output
    return results(folder)


def training(process):
    return [child for child in alive(descendants(process)) if "apn_lab.runs.worker" in child.cmdline()]


def ctrl_c(process):
    os.killpg(process.pid, signal.SIGINT)
    return 130, "Interrupted"


def kill_the_command(process):
    process.kill()
    return -signal.SIGKILL, ""


def kill_everything(process):
    os.killpg(process.pid, signal.SIGKILL)
    return -signal.SIGKILL, ""


def kill_the_workers(process):
    for worker in training(process):
        worker.kill()
    return 1, f"{RUNS[0].key}: its process ended with status -9"


def fill_the_disk(process):
    """From now on a write fails part of the way through, as it does on a full disk."""
    for each in (psutil.Process(process.pid), *training(process)):
        each.rlimit(psutil.RLIMIT_FSIZE, (20_000, 20_000))
    return 1, "could not write"


@pytest.mark.parametrize("interrupt", [ctrl_c, kill_the_command, kill_everything, kill_the_workers, fill_the_disk])
def test_the_same_command_resumes_to_the_same_weights(tmp_path, unbroken, interrupt):
    command, log, checkpoint = (
        sweep_command(tmp_path, RUNS),
        tmp_path / "log",
        store_in(tmp_path).checkpoint_path(RUNS[0]),
    )
    with started(command, log) as process:
        wait_for(checkpoint.exists, "a checkpoint")
        workers = training(process)
        status, message = interrupt(process)
        assert process.wait(180) == status and message in log.read_text(), log.read_text()
        assert workers and wait_for(lambda: not alive(workers), "the workers to exit", seconds=20)
    assert "Traceback" not in log.read_text()
    kept = checkpoints.read(checkpoint)[1]["curves"]
    assert 0 < len(kept) < 6

    status, output = finish(command)
    assert status == 0 and f"{RUNS[0].key}: resumed from its checkpoint" in output, output
    assert store_in(tmp_path).record(RUNS[0])["curves"][: len(kept)] == kept  # with their timings, so not done again
    assert results(tmp_path) == unbroken
    assert not list(tmp_path.rglob("*.partial"))


def test_kills_at_many_moments_add_up_to_an_unbroken_run(tmp_path, unbroken):
    store, command = store_in(tmp_path), sweep_command(tmp_path, RUNS)
    checkpoint = store.checkpoint_path(RUNS[0])

    def scoring():
        with suppress(FileNotFoundError):  # there is no checkpoint before the first epoch, or after the record
            return len(checkpoints.read(checkpoint)[1]["curves"]) == 6
        return store.record_path(RUNS[0]).exists()

    moments = {
        "start-up": checkpoint.with_suffix(".marker").exists,
        "a write": lambda: list(tmp_path.rglob("*.safetensors*")),
        "scoring": scoring,
        "saving": store.weights_path(RUNS[0]).exists,
    }
    for name, reached in moments.items():
        with started(command, tmp_path / "log"):
            wait_for(reached, name)
    assert finish(command)[0] == 0 and results(tmp_path) == unbroken


def test_a_damaged_checkpoint_is_named_and_redone(tmp_path, unbroken):
    checkpoint = store_in(tmp_path).checkpoint_path(RUNS[0])
    with started(sweep_command(tmp_path, RUNS), tmp_path / "log"):
        wait_for(checkpoint.exists, "a checkpoint")
    checkpoint.write_bytes(checkpoint.read_bytes()[:5000])
    status, output = finish(sweep_command(tmp_path, RUNS))
    assert status == 0 and f"{checkpoint} is truncated" in output, output
    assert results(tmp_path) == unbroken


def test_two_commands_at_once_share_the_runs(tmp_path, unbroken):
    command, logs = sweep_command(tmp_path, RUNS), [tmp_path / "first", tmp_path / "second"]
    with started(command, logs[0]) as first, started(command, logs[1]) as second:
        assert (first.wait(300), second.wait(300)) == (0, 0)
    texts = [log.read_text() for log in logs]
    assert all(": started" in text for text in texts)
    assert ["".join(texts).count(f"{run.key}: started") for run in RUNS] == [1, 1, 1]
    assert results(tmp_path) == unbroken


def test_a_failing_run_is_named_and_the_command_exits_non_zero(tmp_path):
    bad, good = tiny_run(learning_rate=1e30), [tiny_run(seed=1), tiny_run(seed=2)]
    status, output = finish(sweep_command(tmp_path, [bad, *good]))
    assert status == 1 and f"2 trained, 1 failed\n  {bad.key}: " in output
    assert all(store_in(tmp_path).find(run) for run in good)


@pytest.mark.parametrize("interrupt", [ctrl_c, kill_the_command])
def test_an_interrupted_notebook_leaves_no_kernel_no_worker_and_no_output(tmp_path, interrupt):
    run = tiny_run(train=4096, epochs=10_000)
    cell = f"""
import sys; sys.path.insert(0, {str(Path(__file__).parent)!r})
from helpers import *
from apn_lab.sweep import sweep
sweep([Run.from_dict({run.to_dict()})], store_in({str(tmp_path)!r}))"""
    script = "import sys, pathlib, apn_lab.paper.notebooks as n; n.execute(*map(pathlib.Path, sys.argv[1:]), {})"
    command = [sys.executable, "-c", script, notebook_of(tmp_path, cell, "pass"), tmp_path / "out.ipynb"]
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
