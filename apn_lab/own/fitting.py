"""Training on your own data: `apn.fit`, and `make train`. It reads, trains, scores and writes, in turn."""

import hashlib
import json
import os
import re
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import pandas as pd
import torch

from apn_core.config import FROM_DATA, Config
from apn_core.grammar.config import GrammarConfig, grammar_config
from apn_core.grammar.words import spelling
from apn_core.values import function
from apn_lab.data.pixel_file import PixelFile
from apn_lab.measure import measures
from apn_lab.own import outputs, pictures, sources, words
from apn_lab.own.corpora import Corpus
from apn_lab.own.loading import knows_ink
from apn_lab.studies.catalogue import train
from apn_lab.system import weights
from apn_lab.system.console import Say, say_now
from apn_lab.system.files import as_path, write_atomically
from apn_lab.train.grammar_objective import code_length
from apn_lab.train.training import Curves, DivergedError, enough_memory, fingerprint

LONGEST_SIDE = 128  # larger pictures are scaled down to this, unless image_size is given
PATCHES_A_SIDE = 8
STEPS, MOST_EPOCHS = 1500, 200  # a small set gets more epochs, until it has had this many updates
HELD_OUT = 0.2
GRAMMAR_STEPS, GRAMMAR_EPOCHS = 1000, 40  # the same for a grammar
FEW_SENTENCES = {"learning_rate": 0.012, "lean": 0.22}  # or few steps never leave the right-branching start
FEW_WORDS = 200  # a vocabulary of up to this size also keeps words that occur only once


@dataclass(frozen=True)
class Fit:
    """What `fit` made. All of it is in `folder` too."""

    model: Any  # an APN or a Grammar
    folder: Path
    curves: Curves
    errors: dict[str, float] = field(default_factory=dict)  # on held-out inputs, with controls: errors.csv
    probes: list[dict[str, Any]] = field(default_factory=list)  # the lines of probes.csv; empty without labels


def settings_of(config: Config | GrammarConfig) -> dict[str, Any]:
    """What a config was given. A grammar's words are only its default, and shipped pixel statistics are MNIST's."""
    if isinstance(config, GrammarConfig):
        recipe = grammar_config(tokens=config.tokens).to_dict() | {"tokens": "words"}
        return {name: it for name, it in config.to_dict().items() if name in config.given or it != recipe[name]}
    given = config.given() | {"layers": config.layers}
    shipped = knows_ink(config) and (config.post_norm or given.keys() >= set(FROM_DATA))
    return {name: value for name, value in given.items() if not (shipped and name.startswith("pixel_"))}


def choose_config(shape: pictures.Shape, settings: dict[str, Any]) -> Config:
    """`settings`, and for each field that they leave open, what suits pictures of this shape."""
    channels, *size = pictures.within(shape, LONGEST_SIDE)
    chosen: dict[str, Any] = {"layers": (28, 10), "channels": channels, "image_size": size}
    if "patch" not in settings:
        sides = np.array(Config(image_size=settings.get("image_size", size), patch=(1, 1)).image_size)
        steps = -(-sides // PATCHES_A_SIDE)
        if settings.get("tree"):  # its patches cannot overlap, so the picture is scaled to whole ones
            chosen |= {"patch": steps.tolist(), "image_size": (sides - sides % steps).tolist()}
        else:  # where a step does not divide a side, the patches overlap by the remainder and so cover it exactly
            chosen |= {"stride": steps.tolist(), "patch": (steps + sides % steps).tolist()}
    return Config.from_dict(chosen | settings)


def choose_grammar(tokens: str, inputs: list[list[Any]], settings: dict[str, Any]) -> GrammarConfig:
    """`settings`, and for each field that they leave open, the shipped recipe's value or what suits few inputs."""
    recipe = grammar_config(**settings | {"tokens": tokens})
    size = max(16, round(sum(map(len, inputs)) ** 0.5))
    steps = sum(-(-count // recipe.batch_size) for count in Counter(map(len, inputs)).values())
    chosen: dict[str, Any] = {"inner": min(recipe.inner, size), "leaves": min(recipe.leaves, size)}
    epochs = min(GRAMMAR_EPOCHS, GRAMMAR_STEPS // steps)
    if tokens == "words":
        counts = Counter(spelling(word) for one in inputs for word in one)
        kept = max(sum(count > 1 for count in counts.values()), min(len(counts), FEW_WORDS))
        chosen["vocabulary"] = min(recipe.vocabulary, kept + kept // 20 + 2)  # with room for the looks of rarer words
        epochs = min(epochs, 4 * counts.total() // len(counts))  # words that seldom recur are soon learnt by heart
        chosen |= FEW_SENTENCES if steps < GRAMMAR_STEPS else {}
    chosen["epochs"] = max(recipe.epochs, epochs)
    return grammar_config(**chosen | settings | {"tokens": tokens})


def divided(rows: pd.DataFrame, what: str = "images") -> tuple[torch.Tensor, torch.Tensor]:
    """The training and held-out rows, shuffled. A random fifth is held out unless the data marks some to score on."""
    if len(rows) < 2:
        raise ValueError(f"training needs at least 2 {what}, one of them to hold out, but there are {len(rows)}")
    order = np.random.RandomState(0).permutation(len(rows))
    held, labelled = np.array(rows.split == "held out")[order], np.array(rows.label != "")[order]
    held &= not held.all()
    if not held.any() or (labelled.any() and not labelled[held].any() and sum(~held) > 1):
        held[np.flatnonzero(~held)[: max(1, round(HELD_OUT * sum(~held)))]] = True
    return torch.from_numpy(order[~held]).long(), torch.from_numpy(order[held]).long()


def measured(config: Config, pixels: PixelFile) -> dict[str, Any]:
    """The pixels' own mean and deviation, and enough epochs for their number."""
    counts = sum(np.bincount(chunk.numpy().ravel(), minlength=256) for chunk in pixels.split(measures.BATCH))
    if np.count_nonzero(counts) < 2:
        raise ValueError("the training images are blank: every pixel has the same value")
    levels = np.arange(256) / 255
    mean, steps = np.average(levels, weights=counts), -(-len(pixels) // config.batch_size)
    deviation = np.average((levels - mean) ** 2, weights=counts) ** 0.5
    return {"pixel_mean": mean, "pixel_std": deviation, "epochs": min(MOST_EPOCHS, max(config.epochs, STEPS // steps))}


@contextmanager
def claimed(folder: Path, identity: str) -> Iterator[None]:
    """Hold `folder` for this fit alone, unless that would overwrite other work."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / ".fit.lock").acquire(blocking=False)
    except filelock.Timeout:
        raise ValueError(f"another fit is writing to {folder}: wait for it, or choose another output") from None
    with lock:
        marker = folder / pictures.OUTPUT_MARKER
        found = sorted(file for file in folder.iterdir() if pictures.OUTPUTS.fullmatch(file.name))
        taken = [file for file in found if file.suffix != ".partial"]
        earlier = marker.read_text("utf-8", "replace") if marker.is_file() else ""
        unused = taken == [marker] and earlier.startswith('{\n "config"')  # it failed before it stored anything
        if taken and earlier != identity and not unused:
            raise ValueError(f"{folder} already has {taken[0].name} from other data or settings: choose another output")
        for partial in set(found) - set(taken):  # from a fit that was killed
            partial.unlink()
        write_atomically(marker, identity)
        yield


@dataclass(frozen=True)
class Job:
    """Where one call of `fit` writes, and how it tells of its progress."""

    place: Path
    is_output: bool  # or else the fit gets a folder of its own in `place`
    say: Say

    @contextmanager
    def trained(self, config: Any, seen: Any, held_out: Any, name: str, **digests: str) -> Iterator[tuple[Fit, Any]]:
        """A saved fit and its untrained twin, to be scored. The config and the data's `digests` tell fits apart."""
        identity = json.dumps({"config": config.to_dict(), **digests}, indent=1)
        name = f"{re.sub(r'[^A-Za-z0-9_]+', '-', name)[:40]}-{hashlib.sha256(identity.encode()).hexdigest()[:8]}"
        folder = self.place if self.is_output else self.place / name
        what = f"images of {'x'.join(map(str, seen.image_shape))}" if isinstance(seen, PixelFile) else "inputs"
        checkpoint, last = folder / "checkpoint.safetensors", time.monotonic()

        def progress(done: float) -> None:
            nonlocal last
            if time.monotonic() - last > 15:
                last = time.monotonic()
                self.say(f"  {done:.1f} of {config.epochs} epochs")

        with claimed(folder, identity):
            self.say(f"Training on {len(seen)} {what} for {config.epochs} epochs; {len(held_out)} more are held out")
            try:
                model, curves = train(config, seen, held_out, checkpoint=checkpoint, progress=progress)
            except DivergedError:  # it can never be finished, and must not stand in the way of other settings
                checkpoint.unlink(missing_ok=True)
                raise
            weights.save(model, folder / "weights.safetensors")
            made = Fit(model, folder, curves)
            yield made, train(replace(config, epochs=0), seen, held_out)[0]
            outputs.write_tables(folder, errors=[made.errors], curves=curves, probes=made.probes)
        model.cpu()
        self.say(f"The results are in {folder}")


def fit_grammar(data: Any, settings: dict[str, Any], job: Job) -> Fit:
    corpus, say = Corpus.of(data), job.say
    if settings.setdefault("tokens", corpus.tokens) != corpus.tokens:
        raise ValueError(f"the config is for {settings['tokens']}, but these are {corpus.tokens}")
    grammar_config(**settings)  # a bad setting is named before the inputs are read
    found = dict(corpus.read())
    left_out = {name: why for name, why in found.items() if isinstance(why, str)}
    names = [name for name in found if name not in left_out]
    inputs = [[it for it in found[name] if corpus.tokens != "words" or spelling(it)] for name in names]
    for note in corpus.notes:
        say(note)
    if reasons := list(left_out.values()):
        say(f"{len(reasons)} of {len(found)} are left out, as inputs.csv lists; first, {reasons[0]}")

    parts = divided(pd.DataFrame({"split": [words.split_of(Path(it).parent) for it in names], "label": ""}), "inputs")
    seen, held_out = ([inputs[number] for number in part.tolist()] for part in parts)
    splits = dict.fromkeys(found, "training") | {names[number]: "held out" for number in parts[1].tolist()} | left_out
    config, digest = choose_grammar(corpus.tokens, seen, settings), hashlib.sha256(repr(splits).encode())
    for one in inputs:
        digest.update(repr([token if isinstance(token, str) else token.tolist() for token in one]).encode())

    name = Path(data).stem if isinstance(data, str | os.PathLike) else corpus.tokens
    with job.trained(config, seen, held_out, name, inputs=digest.hexdigest()) as (made, twin):
        bits, control = code_length(made.model, held_out), code_length(twin, held_out)
        made.errors.update(bits=bits, untrained_bits=control)
        say(f"Held-out code length {bits:.2f} bits a token; untrained it is {control:.2f}")
        outputs.write_curves(made.folder, made.curves, "bits", control)
        lines = "".join(f"{outputs.as_text(name)},{outputs.as_text(split)}\n" for name, split in splits.items())
        write_atomically(made.folder / "inputs.csv", f"input,split\n{lines}".encode(errors="backslashreplace"))
    return made


def fit_images(data: Any, label: Any, scale: Any, settings: dict[str, Any], job: Job) -> Fit:
    # Settings that are wrong for any images are named before the images are read.
    Config.from_dict({name: value for name, value in settings.items() if name not in ("image_size", "patch", "stride")})
    with ExitStack() as stack:
        with sources.opened(data, label, scale, splits=True) as source:
            config, rows = choose_config(source.shape, settings), source.listing.rows
            shape, parts = (config.channels, *config.image_size), divided(rows)
            job.place.mkdir(parents=True, exist_ok=True)
            file = stack.enter_context(tempfile.TemporaryFile(dir=job.place))  # the system's folder may be memory
            file.writelines(batch.tobytes() for batch in source.read(shape))
        job.say(source.summary())
        stack.enter_context(enough_memory())
        pixels, seen, held_out = (PixelFile(file, shape, it) for it in (torch.arange(len(rows)), *parts))
        rows["split"] = np.where(rows.index.isin(held_out.rows.numpy()), "held out", "training")
        config = replace(config, **{name: it for name, it in measured(config, seen).items() if name not in settings})

        names = hashlib.sha256(rows.to_csv().encode(errors="backslashreplace")).hexdigest()
        training = job.trained(config, seen, held_out, source.name, images=fingerprint(pixels), names=names)
        made, twin = stack.enter_context(training)
        mse, control = measures.reconstruction_error(made.model, held_out), measures.mean_image_error(seen, held_out)
        made.errors.update(mse=mse, untrained_mse=measures.reconstruction_error(twin, held_out), mean_image_mse=control)
        job.say(f"Held-out MSE {mse:.3g}; the mean image has {control:.3g}")
        made.probes.extend(outputs.probe_table(made.model, twin, seen, held_out, rows.label, job.say))
        outputs.write_curves(made.folder, made.curves, "mse", control)
        outputs.write_reconstructions(made.folder, made.model, held_out[:12])
        outputs.write_features(made.folder, made.model, pixels, rows)
    return made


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
        raise ValueError(f"config must be a Config, not {type(config).__name__}; a folder for results goes in output=")
    function("say", say)
    place = as_path("runs", runs) if output in (None, "") else as_path("output", output)
    if place.exists() and not place.is_dir():
        raise ValueError(f"output must be a folder, but {place} is a file")
    settings, job = (settings_of(config) if config else {}) | settings, Job(place, bool(output), say)
    if not isinstance(config, GrammarConfig):
        return fit_images(data, label, scale, settings, job)
    if label is not None or scale is not None:
        raise ValueError("a grammar has no use for label or scale: leave them out")
    return fit_grammar(data, settings, job)
