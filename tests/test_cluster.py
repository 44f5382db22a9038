"""A real `dask scheduler` with two `dask worker` processes."""

import os
import signal
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from distributed import Client
from helpers import alive, descendants, finish, free_port, started, store_in, sweep_command, tiny_run, wait_for

from apn_lab.sweep import executors, sweep

pytestmark = pytest.mark.slow
RUNS = [tiny_run(train=4096, epochs=6, seed=seed) for seed in range(3)]


def weights(folder):
    return [store_in(folder).weights_path(run).read_bytes() for run in RUNS]


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    folder = tmp_path_factory.mktemp("local")
    sweep(RUNS, store_in(folder), executors.LocalExecutor())
    return weights(folder)


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    port, dask = free_port(), [sys.executable, "-m", "dask"]
    address, private = (
        f"tcp://127.0.0.1:{port}",
        ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"],
    )
    with ExitStack() as stack:
        scheduler = stack.enter_context(started([*dask, "scheduler", f"--port={port}", *private], tmp_path / "dask"))
        command = [*dask, "worker", address, "--nthreads=1", "--no-nanny", *private]
        workers = [stack.enter_context(started(command, tmp_path / "dask", cwd=tmp_path)) for _ in range(2)]
        with Client(address, timeout=120, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        monkeypatch.setenv("APN_SCHEDULER", address)
        yield SimpleNamespace(scheduler=scheduler, workers=workers)


def both_have_checkpoints(folder):
    return wait_for(lambda: all(store_in(folder).checkpoint_path(run).exists() for run in RUNS[:2]), "checkpoints")


def test_a_killed_workers_run_resumes_on_the_other(cluster, tmp_path, local):
    with started(sweep_command(tmp_path, RUNS), tmp_path / "log") as command:
        both_have_checkpoints(tmp_path)
        orphans = descendants(cluster.workers[0])
        assert orphans and not descendants(command)
        cluster.workers[0].kill()
        assert command.wait(300) == 0, (tmp_path / "log").read_text()
    assert weights(tmp_path) == local and not alive(orphans)
    assert "resumed from its checkpoint" in (tmp_path / "log").read_text()


def test_with_no_shared_disk_a_lost_run_starts_again(cluster, tmp_path, local, monkeypatch):
    store, executor = store_in(tmp_path), executors.default_executor()
    monkeypatch.setattr(type(store), "prepare", lambda self, run: "a token that no worker finds")
    submit, heard = executor.submit, {}

    def submit_and_kill_midway(job, listen):
        def overhear(message):
            heard.setdefault(job.run["key"], []).append(message["progress"])
            if len(heard) == 2 and all(shares[-1] > 0.1 for shares in heard.values()):
                cluster.workers[0].kill()
            listen(message)

        return submit(job, overhear)

    monkeypatch.setattr(executor, "submit", submit_and_kill_midway)
    assert len(sweep(RUNS, store, executor).trained) == 3
    assert sorted(shares.count(0) for shares in heard.values()) == [1, 1, 2]
    assert weights(tmp_path) == local and not (store.scratch / "checkpoints").exists()


@pytest.mark.parametrize("how", ["SIGINT", "SIGKILL"])
def test_stopping_the_command_stops_its_runs_on_the_cluster(cluster, tmp_path, how):
    endless = [tiny_run(train=4096, epochs=10_000, seed=seed) for seed in range(2)]
    with started(sweep_command(tmp_path, endless), tmp_path / "log") as command:
        wait_for(lambda: all(store_in(tmp_path).checkpoint_path(run).exists() for run in endless), "checkpoints")
        runs = [child for worker in cluster.workers for child in descendants(worker)]
        os.killpg(command.pid, getattr(signal, how))
        assert command.wait(60) != 0 and len(runs) == 2
        wait_for(lambda: not alive(runs), "the runs to stop", seconds=60)


def test_a_failing_run_on_the_cluster_is_named(cluster, tmp_path):
    bad, good = tiny_run(learning_rate=1e30), tiny_run(seed=1)
    status, output = finish(sweep_command(tmp_path, [bad, good]))
    assert status == 1 and f"{bad.key}: the reconstruction loss became NaN" in output, output
    assert store_in(tmp_path).find(good)


def test_a_lost_scheduler_ends_the_command_with_its_address(cluster, tmp_path):
    with started(sweep_command(tmp_path, RUNS), tmp_path / "log") as command:
        both_have_checkpoints(tmp_path)
        cluster.scheduler.kill()
        assert command.wait(180) == 1
    assert f"Error: lost the Dask scheduler at {os.environ['APN_SCHEDULER']}" in (tmp_path / "log").read_text()


def test_an_address_with_no_scheduler_is_named(monkeypatch):
    monkeypatch.setattr("apn_lab.sweep.cluster.CONNECT_SECONDS", 1)
    monkeypatch.setenv("APN_SCHEDULER", address := f"tcp://127.0.0.1:{free_port()}")
    with pytest.raises(ValueError, match=f"no Dask scheduler answers at {address}"):
        executors.default_executor()
