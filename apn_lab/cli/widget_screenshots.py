"""Still pictures of widgets: JupyterLab draws them from the state that their notebooks saved, and Chromium shoots."""

import base64
import io
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import nbformat
from nbformat.sign import NotebookNotary
from PIL import Image, ImageOps

from apn_lab.system.console import say_now
from apn_lab.system.files import write_atomically

VIEW, STATE = (f"application/vnd.jupyter.widget-{part}+json" for part in ("view", "state"))
BROWSERS = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
SCALE = 2  # pixels of a picture to one of the page
DRAWN = ".jp-Cell-outputArea > * > .jp-OutputArea-output:has(> *):not(:has(.jupyter-widgets-error-widget))"
CLEAN = ".jupyter-widgets-disconnected::before, .Toastify { display: none !important }"  # marks of no kernel, and news
NO_STILL = "Run the notebook to see this widget."


def listening(address: tuple[str, int]) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(address) == 0


@contextmanager
def jupyter_lab(notebook: nbformat.NotebookNode, folder: Path) -> Iterator[str]:
    """The address of `notebook` in a JupyterLab that keeps to `folder`, and asks nothing of the network."""
    write_atomically(folder / "stills.ipynb", nbformat.writes(notebook))
    NotebookNotary(data_dir=str(folder)).sign(
        nbformat.read(folder / "stills.ipynb", 4)
    )  # else no widget is drawn
    tracker = (
        folder / "lab/user-settings/@jupyterlab/notebook-extension/tracker.jupyterlab-settings"
    )
    write_atomically(
        tracker, '{"windowingMode": "none"}'
    )  # draw the cells that are out of sight too
    with socket.create_server(("127.0.0.1", 0)) as free:
        address, token = free.getsockname(), secrets.token_hex()
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root"]
    command += [f"--ip={address[0]}", f"--port={address[1]}", "--LabApp.extension_manager=readonly"]
    command += [
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    private = {f"JUPYTER_{name}_DIR": str(folder) for name in ("CONFIG", "DATA", "RUNTIME")} | {
        "JUPYTER_TOKEN": token
    }
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(
            command, cwd=folder, env=os.environ | private, stdout=log, stderr=log
        ) as server,
    ):
        try:
            while not listening(address):
                if server.poll() is not None:
                    raise OSError(f"JupyterLab did not start:\n{(folder / 'log').read_text()}")
                time.sleep(0.2)
            yield f"http://{address[0]}:{address[1]}/doc/tree/stills.ipynb?token={token}"
        finally:
            server.terminate()


def photograph(
    views: list[nbformat.NotebookNode], state: dict, browser: str
) -> Iterator[Image.Image]:
    from playwright.sync_api import sync_playwright

    cells = [
        nbformat.v4.new_code_cell(outputs=[nbformat.v4.new_output("display_data", it.data)])
        for it in views
    ]
    saved = {STATE: {"version_major": 2, "version_minor": 0, "state": state}}
    kernel = {"name": "python3", "display_name": "Python 3"}
    notebook = nbformat.v4.new_notebook(
        cells=cells, metadata={"widgets": saved, "kernelspec": kernel}
    )
    with (
        tempfile.TemporaryDirectory() as folder,
        jupyter_lab(notebook, Path(folder)) as url,
        sync_playwright() as play,
    ):
        chromium = play.chromium.launch(executable_path=browser, args=OFFLINE)
        page = chromium.new_page(
            viewport={"width": 1200, "height": 2000}, device_scale_factor=SCALE
        )
        page.set_default_timeout(120_000)
        page.goto(url)
        page.add_style_tag(content=CLEAN)
        page.locator(DRAWN).nth(len(views) - 1).wait_for()
        page.wait_for_timeout(
            2000
        )  # a widget draws its children after itself, and says nothing when they are done
        page.wait_for_function(
            "[...document.images].every(it => it.complete) && document.fonts.status == 'loaded'"
        )
        for output in page.locator(DRAWN).all():
            picture = Image.open(io.BytesIO(output.screenshot())).convert("RGB")
            yield ImageOps.expand(
                picture.crop(ImageOps.invert(picture).getbbox()), 4 * SCALE, "white"
            )


def replace_widgets(notebooks: list[nbformat.NotebookNode]) -> None:
    """Put a picture in place of each widget in these executed notebooks, or a note if there is no browser."""
    outputs = [
        output
        for notebook in notebooks
        for cell in notebook.cells
        for output in cell.get("outputs", [])
    ]
    views = [output for output in outputs if VIEW in output.get("data", {})]
    state: dict[str, dict] = {}
    for notebook in notebooks:
        state |= notebook.metadata.pop("widgets", {}).get(STATE, {}).get("state", {})
    if any(view.data[VIEW]["model_id"] not in state for view in views):
        raise ValueError("a notebook did not save the state of its widgets: it must run to its end")
    browser = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, BROWSERS)), None)
    if views and not browser:
        say_now(
            "The widgets get no pictures: install Chromium or Chrome, or give its path in CHROMIUM."
        )
    pictures = list(photograph(views, state, browser)) if views and browser else []
    for view in views:
        view.data = {"text/html": f"<em>{NO_STILL}</em>"}
    for view, picture in zip(views, pictures, strict=False):
        picture.save(content := io.BytesIO(), "PNG")
        source = f"data:image/png;base64,{base64.b64encode(content.getvalue()).decode()}"
        image = f'<img alt="A widget" width="{picture.width // SCALE}" src="{source}">'
        caption = "<figcaption>A still picture. Run the notebook to use this widget.</figcaption>"
        view.data = {"text/html": f'<figure class="still"><div>{image}</div>{caption}</figure>'}
