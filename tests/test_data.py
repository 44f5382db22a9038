import gzip
import hashlib
import socket
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from torch.utils.data import DataLoader
from torchvision.datasets import MNIST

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
    everything = data.load_mnist()
    _, validation = data.Data(64, 64).load()
    assert everything.labels[:5].tolist() == [5, 0, 4, 1, 9]
    index = data.split_indices()[1][7]
    assert validation.labels[7] == everything.labels[index]
    assert validation.pixels[7].equal(everything.pixels[index])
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
    path = tmp_path / place
    content = gzip.compress(CONTENT) if place.endswith(".gz") else CONTENT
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
    assert mnist.read(LABELS) == CONTENT
    assert not offline
    assert not cache.exists()


def test_a_split_is_a_dataset(digits):
    images, labels = next(iter(DataLoader(digits[0], 64)))
    assert images.equal(digits[0].images(64))
    assert labels.equal(digits[0].labels[:64])


@pytest.fixture
def mirror(monkeypatch):
    """Call it with a port of this machine, to make that torchvision's only mirror."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return lambda port: monkeypatch.setattr(MNIST, "mirrors", [f"http://127.0.0.1:{port}/"])


def test_a_mirror_that_hangs_is_given_up_and_the_error_says_what_to_do(
    cache, no_checkout, mirror, monkeypatch
):
    monkeypatch.setattr(mnist, "SILENCE", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        mirror(silent.getsockname()[1])
        with pytest.raises(
            mnist.DataError, match="could not be downloaded, so set APN_DATA.*timed out"
        ):
            mnist.read(LABELS)
    assert socket.getdefaulttimeout() is None
    assert not cache.exists()


def test_without_a_checkout_mnist_is_downloaded_and_a_truncated_cache_repaired(
    cache, no_checkout, mirror, monkeypatch
):
    # Our .gz files hold the official bytes, but were packed again, so their checksums differ.
    resources = [
        (path.name, hashlib.md5(path.read_bytes()).hexdigest()) for path in no_checkout.glob("*.gz")
    ]
    monkeypatch.setattr(MNIST, "resources", resources)
    handler = partial(SimpleHTTPRequestHandler, directory=no_checkout)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        mirror(server.server_port)
        assert mnist.read(LABELS) == CONTENT
        (cache / LABELS).write_bytes(CONTENT[:-1])
        with pytest.warns(UserWarning, match=f"{LABELS} is truncated"):
            assert mnist.read(LABELS) == (cache / LABELS).read_bytes() == CONTENT
        server.shutdown()
