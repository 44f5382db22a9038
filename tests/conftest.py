import shutil
import subprocess

import pytest
from helpers import store_in, tiny_run
from hypothesis import settings

from apn_lab.data.digits import Data
from apn_lab.sweep import sweep
from apn_lab.system import paths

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
    """The folder of a real sweep over one tiny run and its controls."""
    folder, run = tmp_path_factory.mktemp("finished"), tiny_run(keep_as="tiny")
    sweep([run, *run.controls], store_in(folder))
    return folder


@pytest.fixture
def store(finished, tmp_path):
    """A copy of that sweep's store, free to be damaged."""
    return store_in(shutil.copytree(finished, tmp_path / "store"))


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """The working tree as it stands, committed to a new repository."""
    folder = tmp_path_factory.mktemp("repository")
    git = ["git", f"--git-dir={folder}", f"--work-tree={paths.ROOT}", "-c", "user.name=test", "-c", "user.email=test"]
    for arguments in (["init", "--quiet"], ["add", "--all"], ["commit", "--quiet", "--message=test"]):
        subprocess.run([*git, *arguments], check=True, cwd=paths.ROOT)
    return folder.as_uri()
