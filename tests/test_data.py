import gzip
import hashlib
import shutil
import socket
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from torch.utils.data import DataLoader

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


@pytest.fixture
def no_checkout(monkeypatch, tmp_path):
    """As after `pip install`. Gives the place where the checkout's copy was."""
    shipped = paths.SHIPPED_MNIST
    monkeypatch.setattr(paths, "SHIPPED_MNIST", tmp_path / "absent")
    return shipped


def test_a_checkout_uses_its_own_copy_and_downloads_nothing(cache, offline):
    assert mnist.read(LABELS) == CONTENT and not offline and not cache.exists()


def test_a_truncated_cache_is_repaired(cache, no_checkout, monkeypatch):
    monkeypatch.setattr(mnist, "download", lambda folder: shutil.copytree(no_checkout, folder, dirs_exist_ok=True))
    cache.mkdir(parents=True)
    (cache / LABELS).write_bytes(CONTENT[:-1])
    with pytest.warns(UserWarning, match=f"{LABELS} is truncated"):
        assert mnist.read(LABELS) == (cache / LABELS).read_bytes() == CONTENT


def test_with_no_source_at_all_the_error_says_what_to_do(cache, offline, no_checkout):
    with pytest.raises(mnist.DataError, match="set APN_DATA"):
        mnist.read(LABELS)


def test_a_mirror_that_hangs_is_given_up(cache, no_checkout, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = silent.getsockname()[1]
        monkeypatch.setattr(
            mnist, "DOWNLOAD", f"import socket; socket.create_connection(('127.0.0.1', {port})).recv(1)"
        )
        monkeypatch.setattr(mnist, "DOWNLOAD_SECONDS", 3)
        with pytest.raises(mnist.DataError, match="could not be downloaded"):
            mnist.read(LABELS)
        silent.settimeout(30)
        with silent.accept()[0] as caller:
            assert caller.recv(1) == b""  # it did call, and its process is gone


def test_a_split_is_a_dataset(digits):
    images, labels = next(iter(DataLoader(digits[0], 64)))
    assert images.equal(digits[0].images(64)) and labels.equal(digits[0].labels[:64])


def test_without_a_checkout_mnist_is_downloaded(cache, monkeypatch, tmp_path):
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
