"""Widgets that take a file from the reader's computer, in Jupyter or on Colab. Display their `view`."""

import html
import sys
from collections.abc import Callable

import ipywidgets as widgets
import torch

from apn_core.grammar.model import Grammar
from apn_lab.inputs.photos.loading import load_image
from apn_lab.parsing.parse_tree import model_of, parse_tree
from apn_lab.parsing.token_parsing import grammar_of
from apn_lab.system import weights
from apn_lab.widgets.image_widgets import png, screen

LIMIT = (
    "Jupyter drops a file of over 10 MB before it gets here, unless <code>make lab</code> started it. "
    "If nothing happens, press Start again and choose a smaller copy, or use the file's path in a cell."
)


class FileButton:
    """Calls `receive` with the bytes and the name of each file that is uploaded. It waits only once it is pressed."""

    def __init__(
        self, receive: Callable[[bytes, str], object], description: str = "File", accept: str = ""
    ) -> None:
        self.receive, self.description, self.accept = receive, description, accept
        if "google.colab" in sys.modules:  # where FileUpload drops files of 1 MB or more
            self.button, self.dialogue = (
                widgets.Button(description=description, icon="upload"),
                widgets.Output(),
            )
            self.button.on_click(self._ask_colab)
            self.view = widgets.VBox([self.button, self.dialogue])
        else:
            self.again, self.controls = widgets.Button(description="Start again"), widgets.HBox()
            self.again.on_click(self._start)
            self.view = widgets.VBox(
                [self.controls, widgets.HTML(LIMIT, layout={"max_width": "760px"})]
            )
            self._start()

    def _ask_colab(self, _: widgets.Button) -> None:
        from google.colab import files

        self.dialogue.clear_output()
        with self.dialogue:
            for name, content in files.upload().items():
                self.receive(content, name)

    def _start(self, _: widgets.Button | None = None) -> None:
        """With a new button, because one whose file was dropped waits for ever."""
        self.button = widgets.FileUpload(accept=self.accept, description=self.description)
        self.button.observe(self._uploaded, "value")
        self.controls.children = [self.button, self.again]

    def _uploaded(self, change: dict) -> None:
        files = change["new"]  # a dict by name in ipywidgets 7, and a tuple in 8
        for name, file in (
            files.items() if isinstance(files, dict) else ((file["name"], file) for file in files)
        ):
            self.receive(bytes(file["content"]), name)


class Uploader:
    """Shows an uploaded picture's tree, the picture as `model` gets it, and its reconstruction.

    A model that is not a tree gets the last two alone. A grammar gets the first, and takes InkML and SVG too.
    """

    def __init__(self, model: weights.Model | str = "tree") -> None:
        self.model = model_of(model)
        if is_grammar := isinstance(self.model, Grammar):
            grammar_of(self.model, "strokes")
        self.seen, self.redrawn, self.status, self.pictures = (
            screen(),
            screen(),
            widgets.HTML(),
            widgets.VBox(),
        )
        self.tree = widgets.Image(
            format="png", layout={"max_width": "100%", "align_self": "flex-start"}
        )
        captioned = {"What the model saw": self.seen, "Its reconstruction": self.redrawn}
        self.panels = widgets.HBox(
            [widgets.VBox([widgets.Label(text), shown]) for text, shown in captioned.items()]
        )
        self.chooser = FileButton(
            self.show, "Picture", "image/*,.inkml" if is_grammar else "image/*"
        )
        self.view = widgets.VBox([self.chooser.view, self.status, self.pictures])
        self.say(f"Choose a picture of {'one kanji' if is_grammar else 'what you wrote'}.")

    def say(self, text: str, *pictures: widgets.Widget) -> None:
        self.pictures.children, self.pictures.layout.display = (
            pictures,
            "flex" if pictures else "none",
        )
        self.status.value = html.escape(text)

    @torch.no_grad()
    def show(self, content: bytes, name: str) -> None:
        """Take the bytes of a file. What is wrong with a bad one is shown, not raised."""
        self.say(f"Reading {name}")
        said, shown = name, []
        try:
            tree = None
            if self.model.config.network != "thesis":
                tree = parse_tree(content, self.model, name=name)
                self.tree.value, said, shown = tree.to_png(), f"{name}: {tree}", [self.tree]
            if not (
                isinstance(self.model, Grammar)
                or tree
                and tree.root.kind in ("number", "line", "page")
            ):
                image = load_image(content, name, self.model.config)
                self.seen.value, self.redrawn.value = (
                    png(image),
                    png(self.model(image[None]).reconstruction[0]),
                )
                shown.append(self.panels)
        except ValueError as error:
            said, shown = str(error), []
        self.say(said, *shown)
