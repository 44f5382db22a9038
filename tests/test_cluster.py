"""A real `dask scheduler` and `dask worker`."""

import os
import signal
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import psutil
import pytest
from distributed import Client
from helpers import (
    alive,
    free_port,
    started,
    store_in,
    sweep_command,
    tiny_run,
    wait_for,
    workers_of,
)

from apn_lab.sweep import launch, sweep
from apn_lab.train import checkpoints

pytestmark = pytest.mark.slow
ENDLESS = tiny_run(epochs=100_000)


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    """One worker, under a nanny that replaces it if it dies."""
    port, dask = free_port(), [sys.executable, "-m", "dask"]
    address = f"tcp://127.0.0.1:{port}"
    private = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
    with ExitStack() as stack:
        scheduler = stack.enter_context(
            started([*dask, "scheduler", f"--port={port}", *private], tmp_path / "dask")
        )
        command = [*dask, "worker", address, "--nthreads=1", *private]
        nanny = stack.enter_context(started(command, tmp_path / "dask", cwd=tmp_path))
        with Client(address, timeout=120, set_as_default=False) as client:
            client.wait_for_workers(1, timeout=120)
        monkeypatch.setenv("APN_SCHEDULER", address)
        yield SimpleNamespace(scheduler=scheduler, nanny=nanny, address=address)


def test_a_lost_workers_run_resumes_on_another_and_a_failing_run_is_named(cluster, tmp_path):
    run, bad, store = (
        tiny_run(train=1024, epochs=6),
        tiny_run(learning_rate=1e30, seed=1),
        store_in(tmp_path),
    )
    log = tmp_path / "log"
    with started(sweep_command(tmp_path, [run, bad]), log) as command:
        wait_for(store.checkpoint_path(run).exists, "a checkpoint")
        (orphan,) = workers_of(cluster.nanny)
        kept = checkpoints.read(store.checkpoint_path(run))[1]["curves"]
        assert not workers_of(command) and not store.find(run)
        psutil.Process(orphan.ppid()).kill()
        assert command.wait(300) == 1
    assert (
        f"1 trained, 1 failed\n  {bad.key}: the reconstruction loss became NaN" in log.read_text()
    ), log.read_text()
    assert store.record(run)["curves"][: len(kept)] == kept  # with their timings, so not done again
    assert store.weights_path(run).read_bytes() == launch.make(run)[1] and not alive([orphan])


def test_stopping_the_command_or_its_scheduler_stops_the_runs(cluster, tmp_path):
    stops = {
        130: lambda command: os.killpg(command.pid, signal.SIGINT),
        -signal.SIGKILL: lambda command: command.kill(),
        1: lambda command: cluster.scheduler.kill(),
    }
    for status, stop in stops.items():
        log = tmp_path / "log"
        with started(sweep_command(tmp_path, [ENDLESS]), log) as command:
            runs = wait_for(lambda: workers_of(cluster.nanny), "a run")
            stop(command)
            assert command.wait(180) == status, log.read_text()
            wait_for(lambda runs=runs: not alive(runs), "the run to stop", seconds=60)
    assert f"Error: lost the Dask scheduler at {cluster.address}" in log.read_text()


def test_an_address_with_no_scheduler_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr(launch, "CONNECT_SECONDS", 1)
    address = f"tcp://127.0.0.1:{free_port()}"
    monkeypatch.setenv("APN_SCHEDULER", address)
    with pytest.raises(ValueError, match=f"no Dask scheduler answers at {address}"):
        sweep([ENDLESS], store_in(tmp_path))
