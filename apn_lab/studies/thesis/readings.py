"""Readings of the thesis's text, each trained at dim 32 and seed 0, and held against all that the thesis observed."""

import re
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from apn_core.config import Config, original_config
from apn_core.contexts import in_mode, seeded
from apn_core.model import APN, ThesisLayers
from apn_lab.data.digits import Digits
from apn_lab.measure import likeness, plain_probe, scoring
from apn_lab.measure.probe import EPOCHS, fit_probe, probe_accuracy
from apn_lab.measure.scoring import Scores
from apn_lab.runs.run import Run, Study
from apn_lab.runs.store import Store
from apn_lab.train import fused

# The length of training in the transformer tutorial that the thesis credits, and the thesis's plain sum of losses.
TUTORIAL: dict[str, Any] = {"epochs": 10, "batch_size": 128, "sparsity_weight": 1.0}
LEAKS: dict[str, dict[str, Any]] = {
    "no leak": {},
    "leak in the middle": {"leaky_middle": True},
    "leak at the bottom": {"leaky_bottom": True},
    "full leak": {"leaky": True},
}
BATCHES: dict[str, dict[str, Any]] = {
    "full leak, batch 64": {"leaky": True, "batch_size": 64},
    "full leak, batch 32": {"leaky": True, "batch_size": 32},
}
LENGTHS = {
    f"full leak, batch 32, {n} epochs": {"leaky": True, "batch_size": 32, "epochs": n}
    for n in (7, 6)
}
READINGS = LEAKS | BATCHES | LENGTHS
BEST = "full leak, batch 32, 7 epochs"
SIZES = ((28, 10), (40, 28))
CONSTRAINTS = ("none", "symmetry", "sparsity", "all")
PROBES = (
    "still",
    "dropout",
)  # whether the frozen network's dropout is off or on while the probe trains
QUERIES = (
    "learned",
    "zeros",
    "noise",
    "top",
)  # what generation can use in place of the up pass's middle layer


def run(reading: str, layers: tuple[int, ...] = SIZES[1], constraints: str = "none") -> Run:
    """The larger unconstrained network of a reading keeps its weights, for its pictures."""
    settings: dict[str, Any] = (
        TUTORIAL | READINGS[reading] | {"sparse_top": constraints in ("sparsity", "all")}
    )
    name = (
        "leaky"
        if reading == "full leak"
        else "readings/" + reading.replace(",", "").replace(" ", "-")
    )
    config = original_config(dim=32, layers=layers, constraints=constraints, **settings)
    return Run(
        config,
        keep_as=name if (layers, constraints) == (SIZES[1], "none") else None,
        study="readings",
    )


def second_config(**changes: Any) -> Config:
    """The second recipe: the reading that agrees with most of the thesis at dim 32, frozen before any wider run."""
    return original_config(**TUTORIAL | READINGS[BEST] | {"sparse_top": True} | changes)


def runs() -> list[Run]:
    """Three rounds: where the leak is, how many steps a full leak takes under symmetry, and all cells near the best."""
    leaks = [*map(run, LEAKS), run("full leak", SIZES[0])]
    steps = [
        run(reading, layers, "symmetry") for reading in ("full leak", *BATCHES) for layers in SIZES
    ]
    cells = [
        run(reading, layers, name)
        for reading in LENGTHS
        for name in CONSTRAINTS
        for layers in SIZES
    ]
    return leaks + steps + cells


@torch.no_grad()
def drawings(model: APN, queries: str = "learned") -> Tensor:
    """Each top node's image. It is not clamped, since a leaky network draws faintly, on both sides of black."""
    assert isinstance(model.layers, ThesisLayers)
    positions, middle, top = model.layers.learned()
    noise = torch.randn(middle.shape, generator=torch.Generator().manual_seed(0)).to(middle)
    middles = {"learned": middle, "zeros": torch.zeros_like(middle), "noise": noise}
    images = [
        model.layers.descend(node, [positions, middles.get(queries, node)])[0]
        for node in top.split(1, dim=1)
    ]
    return torch.cat(images).cpu()


@torch.no_grad()
def pictures(model: APN, train: Digits, held: Digits) -> Scores:
    """The two picture tests, and tile seams as a multiple of those in real digits."""
    digits = held.images(scoring.SAMPLE)
    redrawn, usual = model(digits).reconstruction.cpu(), likeness.seam_ratio(digits, model.config)
    return {
        "kept_digits": 100
        * likeness.keeps_digit(redrawn, held.labels[: len(digits)], train).float().mean().item(),
        "reconstruction_seams": likeness.seam_ratio(redrawn, model.config) / usual,
        "drawing_seams": likeness.seam_ratio(drawings(model), model.config) / usual,
        **{
            f"{way}_drawn_kinds": len(likeness.drawn_classes(drawings(model, way), train).unique())
            for way in QUERIES
        },
    }


def by_epoch(model: APN, name: str, train: Digits, held: Digits, dropout: bool) -> list[float]:
    """The accuracy after each epoch of a probe that trains as the network did. Each epoch has new dropout masks."""
    config, history = model.config, list[float]()

    def features() -> Tensor:
        with in_mode(model, training=dropout):
            return scoring.raw_features(model, name, train.pixels)

    def judge(probe: torch.nn.Module) -> None:
        history.append(probe_accuracy(probe, unseen, held.labels))
        if dropout and len(history) < EPOCHS:
            seen.copy_(features())

    with seeded(config.seed, model.embedding.device):
        seen, unseen = features(), scoring.raw_features(model, name, held.pixels)
    fit_probe(seen, train.labels, after_epoch=judge, **plain_probe.like_network(config))
    return history


def probed_features(config: Config) -> tuple[str, ...]:
    """Only unconstrained rows are in Table 6.2."""
    return ("attention", "top") if config.constraints == "none" else ("attention",)


def epoch_scores(probe: str, name: str, history: list[float]) -> Scores:
    """A record has each epoch of a probe as, say, `dropout3_attention_mlp`."""
    return {f"{probe}{epoch}_{name}_mlp": value for epoch, value in enumerate(history, 1)}


def study(run: Run) -> Study:
    """The last tenth of the training split scores a reading."""
    everything, validation = run.data.load()
    sizes = [len(everything) - len(everything) // 10, len(everything) // 10]
    train, held = map(Digits, everything.pixels.split(sizes), everything.labels.split(sizes))

    def score(model: APN | None, device: torch.device) -> Scores:
        assert model
        with fused.attention():
            scores = scoring.label_free(model, train, held) | pictures(model, train, held)
            for name in probed_features(run.config):
                for probe in PROBES:
                    scores |= epoch_scores(
                        probe, name, by_epoch(model, name, train, held, dropout=probe == "dropout")
                    )
        return scores

    return Study(everything.pixels, validation.pixels, score)


def accuracies(store: Store) -> pd.DataFrame:
    """A row for each epoch of each probe of each recorded run."""
    rows = []
    for reading in READINGS:
        for one in (run(reading, layers, name) for name in CONSTRAINTS for layers in SIZES):
            for key, accuracy in (store.find(one) or {}).get("scores", {}).items():
                if found := re.fullmatch(r"([a-z]+)(\d+)_([a-z]+_mlp)", key):
                    row = {
                        "reading": reading,
                        "layers": one.config.layers_name,
                        "constraints": one.config.constraints,
                    }
                    rows.append(
                        row
                        | {
                            "probe": found[1],
                            "epoch": int(found[2]),
                            "score": found[3],
                            "ours": accuracy,
                        }
                    )
    columns = ["reading", "layers", "constraints", "probe", "epoch", "score", "ours"]
    return pd.DataFrame(rows, columns=columns).astype(
        {"epoch": int, "ours": float}
    )  # also when there are no rows
