"""The kinds of token that a grammar can read."""

from typing import Any

from apn_core.grammar.strokes import Strokes
from apn_core.grammar.words import Words

PLUGINS: dict[str, Any] = {"words": Words, "strokes": Strokes}
