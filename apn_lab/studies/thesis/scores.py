"""How a run of the thesis is scored. Each recipe trains its probe in its own way.

The network is frozen, and each image goes up through it. Its *features* are all the entries of its
two attention matrices, averaged over heads, or else its top activations. A *probe* learns to name
the digit from the features of the 42,000 training images. It is the thesis's classifier: a linear
layer, batch norm, dropout, ReLU and a linear layer. Its accuracy on the 18,000 validation images
goes in the run's record, as `attention_mlp` for Table 6.1 and `top_mlp` for Table 6.2.

    recipe    features              width  epochs  batch  learning rate       score
    tuned     centred and scaled    128    10      256    2e-3, falling to 0  the last epoch's
    original  as they come          dim    5       32     1e-3                the last epoch's

So one recipe's scores cannot be set against another's controls. A run's twin and raw pixels go
through its own recipe's probe. Pixels have no dim, so there the original probe is 32 wide.
Wherever this file takes a model, None stands for the control with no network.
"""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from apn_core import fast_attention
from apn_core.config import Config
from apn_core.model import APN
from apn_lab.data.digits import Digits
from apn_lab.measure import measures, scoring
from apn_lab.measure.probe import fit_probe, probe_accuracy
from apn_lab.measure.scoring import Scores
from apn_lab.runs.run import Run, Study
from apn_lab.studies.thesis import pictures, readings, search
from apn_lab.system.weights import custom_parts

ORIGINAL_PROBE_EPOCHS = 5
ORIGINAL_PROBE_RATE = 1e-3  # AdamW's default
PIXEL_PROBE_WIDTH = 32


def feature_names(model: APN | None) -> tuple[str, ...]:
    return ("pixels",) if model is None else ("attention", "top")


def features(
    model: APN | None, names: tuple[str, ...], digits: Digits, device: torch.device
) -> dict[str, Tensor]:
    """The (images, features) values of each name, neither centred nor scaled."""
    if model is None:
        return {"pixels": digits.images().flatten(1).to(device)}
    return scoring.raw_features_by_name(model, names, digits.pixels)


def original_probe(
    model: APN | None,
    train: Digits,
    held: Digits,
    config: Config,
    device: torch.device,
    names: tuple[str, ...] = (),
) -> Scores:
    """Train the original recipe's probe on all features, or the named ones. Score it at its end."""
    names = names or feature_names(model)
    seen = features(model, names, train, device)
    probes = {}
    for name in names:
        probes[name] = fit_probe(
            seen.pop(name),
            train.labels,
            seed=config.seed,
            epochs=ORIGINAL_PROBE_EPOCHS,
            constant_rate=ORIGINAL_PROBE_RATE,
            width=config.dim,
            batch_size=config.batch_size,
        )
    unseen = features(model, names, held, device)
    return {
        f"{name}_mlp": probe_accuracy(probe, unseen[name], held.labels)
        for name, probe in probes.items()
    }


def tuned_study(run: Run) -> Study:
    """Score a run by the package's usual probe, with all the other measures of a record."""
    train, held = run.data.load()
    return Study(train.pixels, held.pixels, scoring.scorer(train, held, run.config.seed))


def original_study(run: Run) -> Study:
    """Score a run as the tuned recipe does, and then by the probe of Tables 6.1 and 6.2.

    The tuned probe's scores stay in the record, with the prefix `scaled_`. That probe is the only
    one to see the pixels' principal components, so `pca_mlp` is its score too.
    """
    train, held = run.data.load()
    config = replace(run.config, dim=PIXEL_PROBE_WIDTH) if run.pixels else run.config

    def score(model: APN | None, device: torch.device) -> Scores:
        is_custom = model is not None and bool(custom_parts(model))
        with fast_attention.allowed(not is_custom):
            if model is None:
                scores = scoring.score_pixels(train, held, config.seed, device)
            else:
                scores = scoring.score(model, train, held, readings=False)
                scores |= pictures.drawing_measures(measures.node_images(model), train)
            for name in feature_names(model):
                scores[f"scaled_{name}_mlp"] = scores.pop(f"{name}_mlp")
            return scores | original_probe(model, train, held, config, device)

    def table_scores(model: APN, device: torch.device) -> Scores:
        """The part of the record that `make reproduce` measures again."""
        return original_probe(model, train, held, run.config, device)

    return Study(train.pixels, held.pixels, score, table_scores=table_scores)


def search_study(run: Run) -> Study:
    """Score a reading by the original recipe's probe, within the training split."""
    everything, validation = run.data.load()
    train, held = readings.hold_out_a_tenth(everything)

    def score(model: APN | None, device: torch.device) -> Scores:
        assert model is not None, "a reading has no run on raw pixels"
        scores = scoring.label_free(model, train, held)
        scores |= pictures.scores(model, train, held)
        scores |= measures.head_entropies(model, held.pixels[: scoring.SAMPLE])
        names = readings.probed_features(run.config)
        return scores | original_probe(model, train, held, run.config, device, names)

    return Study(everything.pixels, validation.pixels, score)


# What gives a run its images and its scores, by `Run.study`.
STUDIES: dict[str, Callable[[Run], Study]] = {
    "": tuned_study,
    "original": original_study,
    "readings": readings.study,
    search.STUDY: search_study,
}
