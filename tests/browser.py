"""Driving the widgets in JupyterLab in Chromium. Run as a script, it writes results/redraw.json."""

import json
import os
import shutil
import socket
import statistics
import sys
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import nbformat
import torch
from helpers import free_port, started, wait_for

from apn_lab.system import devices, paths
from apn_lab.system.files import write_atomically

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
ATTENTION_EXPLORER = next(
    cell.source
    for cell in nbformat.read(paths.NOTEBOOKS / "05_attention.ipynb", 4).cells
    if "def explore" in cell.source
)
CELL = f"""
import ipywidgets as widgets
import torch
import apn_core as apn
from apn_lab.show import plots
from apn_lab.widgets import image_widgets
from apn_lab.widgets.mask_explorer import MaskExplorer
from apn_lab.widgets.node_sheet import NodeSheet
from apn_lab.widgets.upload import Uploader
from apn_lab.extras.digit_trees.editor import SubtreeEditor
shown = ("original", "leaky", "tuned", "tree")
models = {{name: apn.load(name).requires_grad_(False) for name in shown}}
digits = apn.Data(32, 2000).load()[1]
images = digits.images(10)
parses = {{name: model(images) for name, model in models.items()}}
from apn_lab.widgets.live_trees import PenPad, SentenceBox
from apn_lab.data import kanji
templates = {{text: kanji.find(text).lines for text in "休明森"}}
display(PenPad(templates=templates).view.add_class("pad"))
display(SentenceBox().view.add_class("sentence"))
display(Uploader().view.add_class("upload"))
display(MaskExplorer(models, digits, example=8).view.add_class("masks"))
display(SubtreeEditor(apn.load("tree"), images).view.add_class("editor"))
{ATTENTION_EXPLORER}.add_class("attention")
"""
# Milliseconds from a click to the new caption, which is sent after the pictures.
TIMED_CLICK = """button => new Promise(done => {
    const start = performance.now();
    const caption = document.querySelector(".apn-status .widget-html-content");
    new MutationObserver(() => done(performance.now() - start)).observe(caption, {childList: true});
    button.click();
})"""


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def chromium_page():
    from playwright.sync_api import sync_playwright

    chromium = (
        os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    )
    assert chromium, "install Chromium, or give its path in CHROMIUM"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        page = browser.new_page(viewport={"width": 1400, "height": 3400})
        page.set_default_timeout(120_000)
        yield page
        browser.close()


@contextmanager
def widgets_page(folder, python=sys.executable, large_uploads=True):
    """A page that shows the widgets, served by the JupyterLab of `python`, by default set up as
    `make lab` does.
    """
    kernelspec = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook = nbformat.v4.new_notebook(
        cells=[nbformat.v4.new_code_cell(CELL)], metadata={"kernelspec": kernelspec}
    )
    nbformat.write(notebook, folder / "widgets.ipynb")
    port, token = free_port(), uuid.uuid4().hex
    command = [
        python,
        "-m",
        "jupyterlab",
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        f"--port={port}",
    ]
    command += [
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    command += ["--LabApp.extension_manager=readonly"]
    command += [f"--config={paths.ROOT / 'scripts' / 'jupyter_lab.json'}"] * large_uploads
    private = {f"JUPYTER_{name}_DIR": str(folder / name) for name in ("CONFIG", "DATA", "RUNTIME")}
    environment = os.environ | private | {"JUPYTER_TOKEN": token, "PYTHONPATH": paths.python_path()}
    with started(command, folder / "log", cwd=folder, env=environment), chromium_page() as page:
        wait_for(lambda: listening(port), "JupyterLab")
        page.goto(f"http://127.0.0.1:{port}/lab/tree/widgets.ipynb?token={token}")
        page.get_by_text("| Idle").wait_for()
        page.locator(".jp-CodeCell .jp-InputArea-editor").first.click()
        page.keyboard.press("Shift+Enter")
        page.locator(".attention img").first.wait_for()
        yield page


def choose_model(page, name):
    """Switch the mask explorer to another model, and wait until the last one's controls go."""
    before = page.locator(".masks .apn-top").element_handle()
    page.locator(".masks").get_by_role("button", name=name).click()
    before.wait_for_element_state("hidden")


if __name__ == "__main__":
    timings = {"device": devices.describe(torch.device("cpu"))}
    with tempfile.TemporaryDirectory() as folder, widgets_page(Path(folder)) as page:
        for name in ("tuned", "tree", "original"):
            choose_model(page, name)
            page.wait_for_timeout(3000)
            toggles = page.locator(".masks .apn-middle .widget-toggle-button")
            times = [
                toggles.nth(node).evaluate(TIMED_CLICK) for node in range(1, toggles.count(), 2)
            ]
            timings[name] = {
                "clicks": len(times),
                "median_ms": statistics.median(times),
                "slowest_ms": max(times),
            }
    write_atomically(paths.RESULTS / "redraw.json", json.dumps(timings) + "\n")
    print(json.dumps(timings))
