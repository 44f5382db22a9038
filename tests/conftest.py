import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import store_in, tiny_run
from hypothesis import settings

from apn_lab.data.digits import Data
from apn_lab.sweep import launch
from apn_lab.system import paths, processes

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def digits():
    return Data(512, 128).load()


@pytest.fixture(scope="session")
def images(digits):
    return digits[1].images(6)


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """The folder of a store with one tiny run and its controls."""
    folder, run = tmp_path_factory.mktemp("finished"), tiny_run(keep_as="tiny")
    for each in (run, *run.controls):
        store_in(folder).save(each, *launch.make(each))
    return folder


@pytest.fixture
def no_processes(monkeypatch):
    """Sweeps make their runs in this process, one at a time, which saves seconds a run."""
    monkeypatch.setenv("APN_WORKERS", "1")
    monkeypatch.setattr(processes, "workers", lambda count, environment: ThreadPoolExecutor(1))
    monkeypatch.setattr(launch, "tuned", lambda job: job())


@pytest.fixture
def store(finished, tmp_path):
    """A copy of that store, free to be damaged."""
    return store_in(shutil.copytree(finished, tmp_path / "store"))


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """The working tree as it stands, committed to a new repository."""
    folder = tmp_path_factory.mktemp("repository")
    git = [
        "git",
        f"--git-dir={folder}",
        f"--work-tree={paths.ROOT}",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test",
    ]
    for arguments in (
        ["init", "--quiet"],
        ["add", "--all"],
        ["commit", "--quiet", "--message=test"],
    ):
        subprocess.run([*git, *arguments], check=True, cwd=paths.ROOT)
    return folder.as_uri()
