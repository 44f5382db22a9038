"""Widgets for a grammar: write a character, or type a sentence. Display their `view`."""

import html
from pathlib import Path
from typing import Any

import anywidget
import ipywidgets as widgets
import traitlets

from apn_core.grammar.model import Grammar
from apn_lab.parsing.token_parsing import grammar_of, parse_tokens
from apn_lab.parsing.token_trees import TokenTree, in_unit_square
from apn_lab.widgets.image_widgets import one_thread

PICTURE = {"max_width": "100%", "align_self": "flex-start", "object_fit": "contain"}


class Canvas(anywidget.AnyWidget):
    _esm = Path(__file__).with_name("canvas.js").read_text("utf-8")
    strokes: traitlets.List = traitlets.List().tag(sync=True)


class Pad:
    """Shows the tree of an entry, and keeps it in `tree`. What is wrong with an entry is shown, not raised."""

    def __init__(self, model: Grammar | str, tokens: str, prompt: str) -> None:
        self.model, self.prompt = grammar_of(model, tokens), prompt
        self.tree: TokenTree | None = None
        self.picture, self.status = widgets.Image(format="png", layout=PICTURE), widgets.HTML()

    @one_thread()
    def show(self, entry: Any) -> None:
        try:
            self.tree = parse_tokens(entry, self.model) if entry else None
            said = str(self.tree or self.prompt)
        except ValueError as error:
            self.tree, said = None, str(error)
        if self.tree:
            self.picture.value = self.tree.to_png()
        self.picture.layout.display, self.status.value = (
            "block" if self.tree else "none",
            html.escape(said),
        )


class PenPad(Pad):
    """A canvas whose tree is drawn again after each stroke. It starts with any `strokes`."""

    def __init__(self, model: Grammar | str = "pen", strokes: Any = None) -> None:
        super().__init__(model, "strokes", "Write a character, one stroke at a time.")
        self.canvas = Canvas(layout={"min_width": "284px"})
        if strokes is not None:
            fitted = in_unit_square(parse_tokens(strokes, self.model).tokens)
            self.canvas.strokes = [(140 + stroke * (230, -230)).tolist() for stroke in fitted]
        self.undo, self.clear = (
            widgets.Button(description=it, layout={"width": "137px"}) for it in ("Undo", "Clear")
        )
        self.undo.on_click(lambda _: setattr(self.canvas, "strokes", self.canvas.strokes[:-1]))
        self.clear.on_click(lambda _: setattr(self.canvas, "strokes", []))
        self.canvas.observe(lambda change: self.show(change["new"]), "strokes")
        controls = widgets.VBox(
            [self.canvas, widgets.HBox([self.undo, self.clear])], layout={"min_width": "292px"}
        )
        self.view = widgets.VBox(
            [widgets.HBox([controls, widgets.Box([self.picture])]), self.status]
        )
        self.show(self.canvas.strokes)


class SentenceBox(Pad):
    """A line of text, whose tree is drawn on Enter."""

    def __init__(
        self, model: Grammar | str = "english", sentence: str = "The dog chased a cat."
    ) -> None:
        super().__init__(model, "words", "Type a sentence, and press Enter.")
        self.text = widgets.Text(
            sentence, placeholder=self.prompt, continuous_update=False, layout={"width": "95%"}
        )
        self.text.observe(lambda change: self.show(change["new"]), "value")
        self.view = widgets.VBox([self.text, self.picture, self.status])
        self.show(sentence)
