"""Widgets for a grammar: write a character, or type a sentence. Display their `view`."""

import html
import io
from pathlib import Path
from typing import Any

import anywidget
import ipywidgets as widgets
import traitlets
from PIL import Image

from apn_core.grammar.model import Grammar
from apn_lab.inputs.ink import pen_files
from apn_lab.parsing.models import grammar_of
from apn_lab.parsing.parse_tree import parse_tree
from apn_lab.parsing.sentence_parser import parse_sentence, typed_text
from apn_lab.parsing.token_figures import in_unit_square
from apn_lab.parsing.trees import TokenTree
from apn_lab.system.devices import one_thread

PICTURE = {"max_width": "100%", "align_self": "flex-start", "object_fit": "contain"}
CANVAS_MIDDLE = 140  # in pixels
DRAWING_SIZE = 230  # of a character that the canvas starts with
MOST_SENTENCES = 8  # whose trees are drawn at once


class Canvas(anywidget.AnyWidget):
    """A square to write in. `strokes` holds the points, with y down."""

    _esm = Path(__file__).with_name("canvas.js").read_text("utf-8")
    strokes: traitlets.List = traitlets.List().tag(sync=True)


class LiveTree:
    """Shows the trees of an entry, and keeps them. What is wrong with one is shown, not raised."""

    def __init__(self, model: Grammar, prompt: str) -> None:
        self.model = model
        self.prompt = prompt
        self.trees: list[TokenTree] = []
        self.picture = widgets.Image(format="png", layout=PICTURE)
        self.status = widgets.HTML()

    @property
    def tree(self) -> TokenTree | None:
        """The entry's tree, or that of its first sentence."""
        return self.trees[0] if self.trees else None

    def parse(self, entry: Any) -> list[TokenTree]:
        return [parse_tree(entry, self.model)]

    @one_thread()
    def show(self, entry: Any) -> None:
        try:
            self.trees = self.parse(entry) if entry else []
            messages = [tree.summary() for tree in self.trees] or [self.prompt]
        except ValueError as error:
            self.trees = []
            messages = [str(error)]
        if self.trees:
            self.picture.value = stacked_png(self.trees)
        self.picture.layout.display = "block" if self.trees else "none"
        self.status.value = "<br>".join(html.escape(message) for message in messages)


def stacked_png(trees: list[TokenTree]) -> bytes:
    """The figures of the trees, one under the other."""
    if len(trees) == 1:
        return trees[0].to_png()
    figures = [Image.open(io.BytesIO(tree.to_png())) for tree in trees]
    width = max(figure.width for figure in figures)
    height = sum(figure.height for figure in figures)
    page = Image.new("RGB", (width, height), "white")
    top = 0
    for figure in figures:
        page.paste(figure, (0, top))
        top += figure.height
    content = io.BytesIO()
    page.save(content, "PNG")
    return content.getvalue()


class PenPad(LiveTree):
    """A canvas whose tree is drawn again after each stroke. It starts with any `strokes`."""

    def __init__(self, model: Grammar | str = "pen", strokes: Any = None) -> None:
        super().__init__(grammar_of(model, "strokes"), "Write a character, one stroke at a time.")
        self.canvas = Canvas(layout={"min_width": "284px"})
        if strokes is not None:
            centred = in_unit_square(pen_files.read(strokes, "the input"))  # with y up
            scale = (DRAWING_SIZE, -DRAWING_SIZE)
            self.canvas.strokes = [(CANVAS_MIDDLE + stroke * scale).tolist() for stroke in centred]
        self.canvas.observe(lambda change: self.show(change["new"]), "strokes")

        self.undo = widgets.Button(description="Undo", layout={"width": "137px"})
        self.undo.on_click(lambda _: self.keep_strokes(self.canvas.strokes[:-1]))
        self.clear = widgets.Button(description="Clear", layout={"width": "137px"})
        self.clear.on_click(lambda _: self.keep_strokes([]))

        buttons = widgets.HBox([self.undo, self.clear])
        controls = widgets.VBox([self.canvas, buttons], layout={"min_width": "292px"})
        side_by_side = widgets.HBox([controls, widgets.Box([self.picture])])
        self.view = widgets.VBox([side_by_side, self.status])
        self.show(self.canvas.strokes)

    def keep_strokes(self, strokes: list[Any]) -> None:
        self.canvas.strokes = strokes


class SentenceBox(LiveTree):
    """A line of text. On Enter, a tree is drawn for each of its sentences."""

    def __init__(
        self, model: Grammar | str = "english", sentence: str = "The dog chased a cat."
    ) -> None:
        super().__init__(grammar_of(model, "words", "symbols"), "Type a sentence, and press Enter.")
        self.text = widgets.Text(
            sentence, placeholder=self.prompt, continuous_update=False, layout={"width": "95%"}
        )
        self.text.observe(lambda change: self.show(change["new"]), "value")
        self.view = widgets.VBox([self.text, self.picture, self.status])
        self.show(sentence)

    def parse(self, entry: str) -> list[TokenTree]:
        sentences = typed_text(entry, self.model.config.tokens, "the text")
        if len(sentences) > MOST_SENTENCES:
            raise ValueError(
                f"the text holds {len(sentences)} sentences: type at most {MOST_SENTENCES}"
            )
        return [parse_sentence(sentence, self.model, "the sentence") for sentence in sentences]
