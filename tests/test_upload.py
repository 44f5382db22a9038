"""The upload widgets, in Jupyter and on a mock of Colab."""

import sys
from types import SimpleNamespace
from unittest.mock import Mock

import disguises
import ipywidgets as widgets
import pytest
from helpers import tiny
from PIL import Image
from test_pictures import encoded

import apn_core as apn
from apn_lab.widgets.upload import FileButton, Uploader


@pytest.fixture
def colab_upload(monkeypatch):
    """Stands for `google.colab.files.upload`, which waits and then returns the files by name."""
    upload = Mock(return_value={})
    monkeypatch.setitem(
        sys.modules, "google.colab", SimpleNamespace(files=SimpleNamespace(upload=upload))
    )
    return upload


def test_colabs_uploader_opens_only_on_a_click_so_that_run_all_goes_on(colab_upload):
    receive = Mock()
    chooser = FileButton(receive)
    assert not colab_upload.called and not isinstance(chooser.button, widgets.FileUpload)
    chooser.button.click()  # and the reader cancels
    assert colab_upload.call_count == 1 and not receive.called
    colab_upload.return_value = {"a.zip": b"a", "b.zip": b"b"}
    chooser.button.click()
    assert [call.args for call in receive.call_args_list] == [(b"a", "a.zip"), (b"b", "b.zip")]


def test_a_large_photo_is_read_on_colab(colab_upload, digits):
    content = encoded(disguises.photo(digits[1].pixels[0, 0].numpy(), (900, 700), 400), "BMP")
    colab_upload.return_value, uploader = {"large.bmp": content}, Uploader()
    uploader.chooser.button.click()
    assert (
        len(content) > 2**20 and f"large.bmp: Reads {digits[1].labels[0]}" in uploader.status.value
    )
    assert uploader.pictures.children == (uploader.tree, uploader.panels)


@pytest.mark.parametrize(
    "value",
    [{"a.txt": {"content": b"a"}}, ({"name": "a.txt", "content": memoryview(b"a")},)],
    ids=["ipywidgets 7", "ipywidgets 8"],
)
def test_jupyters_uploader_hands_over_bytes_and_a_name(value):
    receive = Mock()
    chooser = FileButton(receive)
    chooser.again.click()
    chooser.controls.children[0].notify_change({"type": "change", "name": "value", "new": value})
    receive.assert_called_once_with(b"a", "a.txt")


def test_the_uploader_shows_a_tree_and_never_an_old_one(digits):
    uploader, content = Uploader(), encoded(disguises.photo(digits[1].pixels[0, 0].numpy()), "JPEG")
    uploader.show(content, "photo.jpg")
    assert (
        f"Reads {digits[1].labels[0]}" in uploader.status.value
        and uploader.tree in uploader.pictures.children
    )
    uploader.show(content[:2000], "half.jpg")
    assert "truncated" in uploader.status.value and not uploader.pictures.children


def test_the_uploader_shows_names_and_faults_as_text(digits):
    uploader = Uploader(apn.APN(tiny()))
    uploader.show(encoded(Image.fromarray(digits[1].pixels[0, 0].numpy())), "<b>.png")
    assert uploader.status.value == "&lt;b&gt;.png" and uploader.pictures.layout.display == "flex"
    uploader.show(b"words", "<i>.png")
    assert (
        uploader.status.value.startswith("&lt;i&gt;.png is not")
        and uploader.pictures.layout.display == "none"
    )


def test_a_grammar_takes_pen_strokes_too():
    uploader = Uploader("pen")
    uploader.show(b"<ink><trace>0 5, 10 5</trace><trace>5 0, 5 10</trace></ink>", "ten.inkml")
    assert uploader.status.value.startswith("ten.inkml: (q") and uploader.pictures.children == (
        uploader.tree,
    )
