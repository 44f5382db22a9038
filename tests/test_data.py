import gzip
import hashlib
import shutil
import socket
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from apn_lab.data import digits as data
from apn_lab.data import mnist
from apn_lab.system import paths

LABELS = "t10k-labels-idx1-ubyte"
CONTENT = gzip.decompress((paths.SHIPPED_MNIST / f"{LABELS}.gz").read_bytes())


@pytest.fixture
def cache(monkeypatch, tmp_path):
    """No APN_DATA and an empty cache."""
    monkeypatch.delenv("APN_DATA")
    monkeypatch.setenv("APN_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "mnist"


@pytest.fixture
def offline(monkeypatch):
    attempts = []
    monkeypatch.setattr(mnist, "download", attempts.append)
    return attempts


def test_the_split_is_fixed_and_disjoint():
    train, validation = data.split_indices()
    assert (len(train), len(validation)) == (42_000, 18_000)
    assert sorted(train.tolist() + validation.tolist()) == list(range(60_000))
    assert hashlib.sha256(train.numpy().tobytes()).hexdigest()[:12] == "df30ba51778f"


def test_images_keep_their_labels():
    everything, (_, validation) = data.load_mnist(), data.Data(64, 64).load()
    assert everything.labels[:5].tolist() == [5, 0, 4, 1, 9]
    index = data.split_indices()[1][7]
    assert validation.labels[7] == everything.labels[index] and validation.pixels[7].equal(everything.pixels[index])
    assert (validation.images().min(), validation.images().max()) == (0, 1)


@pytest.mark.parametrize("sizes", [(42_001, 64), (64, 0), (64.5, 64)])
def test_an_impossible_subset_is_refused(sizes):
    with pytest.raises(ValueError, match="train|validation"):
        data.Data(*sizes)


@pytest.mark.parametrize("place", [LABELS, f"{LABELS}.gz", f"MNIST/raw/{LABELS}"])
def test_apn_data_is_read_and_its_damage_is_named_but_left(monkeypatch, tmp_path, place):
    monkeypatch.setenv("APN_DATA", str(tmp_path))
    with pytest.raises(mnist.DataError, match=f"APN_DATA.*{LABELS}"):
        mnist.read(LABELS)
    path, content = tmp_path / place, gzip.compress(CONTENT) if place.endswith(".gz") else CONTENT
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    assert mnist.read(LABELS) == CONTENT
    path.write_bytes(content[:1000])
    with pytest.raises(mnist.DataError, match=f"{place} is truncated"):
        mnist.read(LABELS)
    assert path.read_bytes() == content[:1000]


def test_offline_the_shipped_files_fill_the_cache_once(cache, offline):
    assert mnist.read(LABELS) == mnist.read(LABELS) == CONTENT
    assert {path.name for path in cache.iterdir()} == set(mnist.MD5) and len(offline) == 1


def test_a_truncated_cache_is_repaired(cache, offline):
    cache.mkdir(parents=True)
    (cache / LABELS).write_bytes(CONTENT[:-1])
    with pytest.warns(UserWarning, match=f"{LABELS} is truncated"):
        assert mnist.read(LABELS) == (cache / LABELS).read_bytes() == CONTENT


def test_with_no_source_at_all_the_error_says_what_to_do(cache, offline, monkeypatch, tmp_path):
    monkeypatch.setattr(paths, "SHIPPED_MNIST", tmp_path)
    with pytest.raises(mnist.DataError, match="set APN_DATA"):
        mnist.read(LABELS)


def test_a_mirror_that_hangs_is_given_up(cache, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setattr(mnist, "MIRRORS", [f"http://127.0.0.1:{silent.getsockname()[1]}/"])
        monkeypatch.setattr(mnist, "DOWNLOAD_SECONDS", 5)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        assert mnist.read(LABELS) == CONTENT


def test_a_download_comes_before_the_shipped_files(cache, monkeypatch, tmp_path):
    served = shutil.copytree(paths.SHIPPED_MNIST, tmp_path / "mirror")
    # Our .gz files hold the official bytes, but were packed again, so torchvision needs their own checksums.
    resources = [(path.name, hashlib.md5(path.read_bytes()).hexdigest()) for path in served.glob("*.gz")]
    script = mnist.DOWNLOAD.replace("MNIST.mirrors =", f"MNIST.resources = {resources}\nMNIST.mirrors =")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setattr(mnist, "DOWNLOAD", script)
        monkeypatch.setattr(mnist, "MIRRORS", [f"http://127.0.0.1:{server.server_port}/"])
        monkeypatch.setattr(paths, "SHIPPED_MNIST", tmp_path / "absent")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        assert mnist.read(LABELS) == CONTENT
        server.shutdown()
