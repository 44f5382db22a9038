"""The tables and pictures that `fit` leaves in its folder."""

import math
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure

from apn_core.model import APN
from apn_lab.data.digits import Digits, as_images
from apn_lab.data.pixel_file import PixelFile
from apn_lab.measure import measures, probe, scoring
from apn_lab.system.console import Say
from apn_lab.system.files import write_atomically, writing
from apn_lab.train.loop import Curves

MOST_VALUES = 200_000_000  # features held in memory at once; beyond this the probes use a random part of the images
LEAST_STEPS = 200  # of a probe's training
CURVES = {  # each measure's axis, its scale and its control
    "mse": ("MSE on held-out images", "log", "the mean image"),
    "bits": ("held-out bits a token", "linear", "untrained"),
}


def probe_table(
    model: APN, twin: APN, seen: PixelFile, held_out: PixelFile, labels: pd.Series, say: Say
) -> list[dict[str, Any]]:
    """Accuracy in per cent on the held-out images, beside an untrained `twin` and pixels. Empty if labels are few."""
    first = as_images(seen[:1]).to(model.embedding.device)
    width = max(
        first.numel(),
        sum(values.numel() for values in scoring.representations(model, first).values()),
    )
    share = min(1, MOST_VALUES / (width * len(labels)))
    classes = torch.tensor(labels.mask(labels == "").factorize(sort=True)[0])  # -1 for none

    def labelled(pixels: PixelFile) -> Digits | None:
        chosen = torch.where(classes[pixels.rows] >= 0)[0][: math.ceil(share * len(pixels))]
        return Digits(pixels[chosen], classes[pixels.rows[chosen]]) if len(chosen) else None

    train, validation = labelled(seen), labelled(held_out)
    if not train or not validation or len(train.labels.unique()) < 2:
        say(
            "No probes: they need labels of two or more classes, and a labelled image among those held out"
        )
        return []
    say(f"Probing {int(classes.max()) + 1} classes")
    epochs = max(probe.EPOCHS, LEAST_STEPS // max(1, len(train) // probe.BATCH_SIZE))
    everything, seed = torch.cat([train.pixels, validation.pixels]), model.config.seed

    def line(name: str, features: torch.Tensor) -> dict[str, Any]:
        scores = scoring.held_out_scores(
            features, train, {"": validation}, seed, epochs, match_on_training=True
        )
        return {"features": name, **{method.lstrip("_"): score for method, score in scores.items()}}

    lines = []
    for state, network in (("trained", model), ("untrained", twin)):
        lines += [
            line(f"{name}, {state}", it)
            for name, it in scoring.model_features(network, everything).items()
        ]
    lines.append(line("raw pixels", scoring.scaled(everything.flatten(1), first.device)))
    commonest = 100 * int((validation.labels == train.labels.mode().values).sum()) / len(validation)
    lines.append(
        {
            "features": "none: the commonest class",
            **dict.fromkeys(("mlp", "linear", "kmeans"), commonest),
        }
    )
    return [
        line | {"training_images": len(train), "held_out_images": len(validation)} for line in lines
    ]


def as_text(name: str) -> str:
    """A quoted CSV cell. What a spreadsheet would take for a formula gets an apostrophe in front."""
    guard = (
        "'"
        if name.lstrip().startswith(("=", "+", "-", "@")) or name.startswith(("\t", "\r", "'"))
        else ""
    )
    return '"' + guard + name.replace('"', '""') + '"'


def write_tables(folder: Path, **tables: list[dict[str, Any]]) -> None:
    for name in filter(tables.get, tables):
        write_atomically(
            folder / f"{name}.csv",
            pd.DataFrame(tables[name]).to_csv(index=False, lineterminator="\n"),
        )


def write_curves(folder: Path, curves: Curves, measure: str, control: float) -> None:
    title, scale, name = CURVES[measure]
    figure = Figure(figsize=(5.5, 3.5), layout="constrained")
    axes = figure.subplots()
    axes.plot(
        [it["epoch"] for it in curves],
        [it[f"validation_{measure}"] for it in curves],
        ".-",
        label="the network",
    )
    axes.axhline(control, color="0.5", linestyle="--", label=name)
    axes.set(xlabel="epoch", ylabel=title, yscale=scale)
    axes.locator_params(axis="x", integer=True)
    axes.legend(frameon=False)
    with writing(folder / "curves.png") as file:
        figure.savefig(file, format="png", dpi=130)


@torch.no_grad()
def write_reconstructions(folder: Path, model: APN, pixels: torch.Tensor) -> None:
    images = as_images(pixels)
    figure = Figure(figsize=(max(5, len(images)), 2.5), layout="constrained")
    figure.suptitle("Held-out images above their reconstructions")
    pictures = torch.cat([images, model(images).reconstruction.cpu().clamp(0, 1)])
    for axes, image in zip(
        figure.subplots(2, len(images), squeeze=False).flat, pictures, strict=True
    ):
        axes.imshow(
            image.permute(1, 2, 0).squeeze(2).numpy(),
            cmap="gray",
            vmin=0,
            vmax=1,
            interpolation="nearest",
        )
        axes.set_axis_off()
    with writing(folder / "reconstructions.png") as file:
        figure.savefig(file, format="png", dpi=130)


@torch.no_grad()
def write_features(folder: Path, model: APN, pixels: PixelFile, rows: pd.DataFrame) -> None:
    """features.csv with the top activations, and attention_1.npy and so on in the same order, a batch at a time."""
    config = model.config
    columns = [
        f"top{node}_{place}" for node in range(config.layers[-1]) for place in range(config.dim)
    ]
    numbers = ",%.5g" * len(columns)
    starts = (f"{as_text(row.name)},{as_text(row.label)},{row.split}" for row in rows.itertuples())
    with ExitStack() as files:
        table = files.enter_context(writing(folder / "features.csv"))
        table.write(",".join(["file", "label", "split", *columns]).encode() + b"\n")
        levels = []
        for level, shape in enumerate(
            zip(config.layers, (config.patches, *config.layers), strict=False), start=1
        ):
            levels.append(files.enter_context(writing(folder / f"attention_{level}.npy")))
            header = {"descr": "<f2", "fortran_order": False, "shape": (len(pixels), *shape)}
            np.lib.format.write_array_header_1_0(levels[-1], header)
        for images in measures.batches(model, pixels):
            activations, attention = model.up(images)
            for file, matrices in zip(levels, attention, strict=True):
                file.write(matrices.cpu().numpy().astype("<f2").tobytes())
            for values in activations[-1].flatten(1).tolist():
                table.write(
                    f"{next(starts)}{numbers % tuple(values)}\n".encode(errors="backslashreplace")
                )
