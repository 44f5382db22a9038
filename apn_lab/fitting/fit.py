"""Training on your own data: `apn.fit`, and `make train`. It reads, trains, scores and writes, in turn."""

import os
from typing import Any

from apn_core.checks import function
from apn_core.config import Config
from apn_core.grammar.config import GrammarConfig
from apn_lab.fitting.grammars import fit_grammar, grammar_settings
from apn_lab.fitting.images import fit_images, image_settings
from apn_lab.fitting.job import Fit, Job
from apn_lab.system.console import Say, say_now
from apn_lab.system.files import as_path


def fit(
    data: Any,
    config: Config | GrammarConfig | None = None,
    *,
    output: str | os.PathLike[str] | None = None,
    runs: str | os.PathLike[str] = "apn-runs",
    say: Say = say_now,
    label: Any = None,
    scale: Any = None,
    **settings: Any,
) -> Fit:
    """Train an APN on whatever `read_images` takes, with its `label` and `scale`, or gives.

    `settings` are fields of `Config`. They, and the fields that `config` was given, are used as they are; size,
    colour, patches, pixel statistics and epochs otherwise follow from the data. Results go to `output`, or to a folder
    of their own in `runs`. The same call again resumes. docs/data_sets.md describes the inputs and the files.

    With a `grammar_config()`, it learns a grammar from a text file, a folder of InkML or SVG files, or a list of
    sentences, of characters or of such files: see docs/grammar.md.
    """
    if config is not None and not isinstance(config, Config | GrammarConfig):
        raise ValueError(
            f"config must be a Config, not {type(config).__name__}; a folder for results goes in output="
        )
    function("say", say)
    place = as_path("runs", runs) if output in (None, "") else as_path("output", output)
    if place.exists() and not place.is_dir():
        raise ValueError(f"output must be a folder, but {place} is a file")
    job = Job(place, bool(output), say)
    if not isinstance(config, GrammarConfig):
        given = image_settings(config) if config else {}
        return fit_images(data, label, scale, given | settings, job)
    if label is not None or scale is not None:
        raise ValueError("a grammar has no use for label or scale: leave them out")
    return fit_grammar(data, grammar_settings(config) | settings, job)
