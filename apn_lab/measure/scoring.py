"""Scoring a frozen model or raw pixels: probes, clustering, and the measures that go in a record."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd
import torch
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from torch import Tensor

from apn_core.model import APN
from apn_lab.data.digits import Digits, as_images
from apn_lab.measure import measures
from apn_lab.measure.plain_probe import plain_scores
from apn_lab.measure.probe import EPOCHS, fit_probe, probe_accuracy

SAMPLE = 1024  # images behind the feature scale and the attention measures
COMPONENTS = 50  # of the PCA control, and of what k-means sees
PCA_IMAGES = 10_000

Scores = dict[str, float]


def gather(
    chunks: Iterable[dict[str, Tensor]], count: int, sample: dict[str, Tensor]
) -> dict[str, Tensor]:
    """Join chunks of features, centred and given one overall scale by `sample`, as float16 to halve their memory."""
    centres = {name: values.mean(dim=0) for name, values in sample.items()}
    scales = {
        name: (values - centres[name]).std().clamp(min=1e-6) for name, values in sample.items()
    }
    joined = {
        name: values.new_empty(count, values.shape[1], dtype=torch.float16)
        for name, values in sample.items()
    }
    filled = dict.fromkeys(sample, 0)
    for chunk in chunks:
        for name, values in chunk.items():
            start, filled[name] = filled[name], filled[name] + len(values)
            joined[name][start : filled[name]] = ((values - centres[name]) / scales[name]).clamp(
                -1e4, 1e4
            )
    return joined


def scaled(values: Tensor, device: torch.device) -> Tensor:
    """`gather` for one (images, features) tensor."""
    chunks = ({"values": chunk.to(device).float()} for chunk in values.split(SAMPLE))
    return gather(chunks, len(values), {"values": values[:SAMPLE].to(device).float()})["values"]


@torch.no_grad()
def representations(model: APN, images: Tensor) -> dict[str, Tensor]:
    """The two ways that an APN represents an image (5.2), flattened."""
    activations, attention = model.up(images.to(model.embedding))
    return {
        "attention": torch.cat([level.flatten(1) for level in attention], dim=1),
        "top": activations[-1].flatten(1),
    }


def model_features(model: APN, pixels: Tensor) -> dict[str, Tensor]:
    """Both representations of every image, from one up pass. The first images set the scale."""
    first = [representations(model, images) for images in measures.batches(model, pixels[:SAMPLE])]
    sample = {name: torch.cat([chunk.pop(name) for chunk in first]) for name in list(first[0])}
    return gather(
        (representations(model, images) for images in measures.batches(model, pixels)),
        len(pixels),
        sample,
    )


def features_of(model: APN | None, pixels: Tensor, device: torch.device) -> Tensor:
    """Top activations, or with no model the pixels themselves."""
    return scaled(
        raw_features(model, "top", pixels, torch.float16) if model else pixels.flatten(1), device
    )


def principal_components(features: Tensor, train: int) -> Tensor:
    """All features on the leading principal axes of the first training ones."""
    sample = features[: min(train, PCA_IMAGES)].cpu().float().numpy()
    pca = PCA(
        min(COMPONENTS, *sample.shape),
        svd_solver="randomized",
        iterated_power=3,
        copy=False,
        random_state=0,
    )
    pca.fit(sample)
    reduced = torch.empty(
        len(features), pca.n_components_
    )  # filled in place: a list of pieces fragments the heap
    for chunk, place in zip(features.split(256), reduced.split(256), strict=True):
        place.copy_(torch.from_numpy(pca.transform(chunk.cpu().float().numpy())))
    return reduced


def matched_accuracy(
    clusters: np.ndarray, labels: np.ndarray, known: tuple[np.ndarray, np.ndarray] | None = None
) -> float:
    """Per cent correct under the best one-to-one naming (Hungarian matching) of these clusters, or of `known` ones."""
    counts = pd.crosstab(*known or (clusters, labels))
    rows, columns = linear_sum_assignment(counts, maximize=True)
    names = dict(zip(counts.index[rows], counts.columns[columns], strict=True))
    return (
        100
        * sum(
            names.get(cluster) == label
            for cluster, label in zip(clusters, labels.tolist(), strict=True)
        )
        / len(labels)
    )


def held_out_scores(
    features: Tensor,
    train: Digits,
    parts: dict[str, Digits],
    seed: int,
    epochs: int = EPOCHS,
    match_on_training: bool = False,
) -> Scores:
    """MLP, linear and k-means accuracy on each of `parts`, as NAME_mlp and so on.

    `features` has the training images first, then those of `parts`. Clusters are matched to labels on the images that
    score them, as in the literature. On a few images that flatters them, and `match_on_training` does not.
    """
    sizes, scores = [len(train), *map(len, parts.values())], {}
    seen, *unseen = features.split(sizes)
    for kind in ("mlp", "linear"):
        probe = fit_probe(seen, train.labels, kind, seed, epochs)
        for (name, digits), values in zip(parts.items(), unseen, strict=True):
            scores[f"{name}_{kind}"] = probe_accuracy(probe, values, digits.labels)
    seen, *unseen = principal_components(features, len(train)).split(sizes)
    kmeans = KMeans(len(train.labels.unique()), n_init=10, random_state=seed).fit(seen.numpy())
    for (name, digits), points in zip(parts.items(), unseen, strict=True):
        found = kmeans.predict(points.numpy()), digits.labels.numpy()
        scores[f"{name}_kmeans"] = matched_accuracy(
            *found, (kmeans.labels_, train.labels.numpy()) if match_on_training else None
        )
    return scores


def raw_features(
    model: APN, name: str, pixels: Tensor, dtype: torch.dtype = torch.float32
) -> Tensor:
    """One representation of every image, neither centred nor scaled. The thesis mentions neither step."""
    one = representations(model, next(iter(measures.batches(model, pixels[:1]))))[name]
    features = one.new_empty(len(pixels), one.shape[1], dtype=dtype)
    for images, place in zip(
        measures.batches(model, pixels), features.split(measures.BATCH), strict=True
    ):
        place.copy_(representations(model, images)[name])
    return features


def label_free(model: APN, train: Digits, validation: Digits) -> Scores:
    """How a model reconstructs, attends and generates."""
    return {
        "mse": measures.reconstruction_error(model, validation.pixels),
        "mean_image_mse": measures.mean_image_error(train.pixels, validation.pixels),
        "swapped_mse": measures.swapped_error(model, validation.pixels[:SAMPLE]),
        **measures.attention_measures(model, validation.pixels[:SAMPLE]),
        **measures.generation_measures(model),
    }


def score(model: APN, train: Digits, validation: Digits, readings: bool = True) -> Scores:
    """What a record says about a model. Some `readings` of the thesis get more probes."""
    scores, config = label_free(model, train, validation), model.config
    features = model_features(model, pixels := torch.cat([train.pixels, validation.pixels]))
    for name in ("attention", "top"):
        scores[f"{name}_features"] = features[name].shape[1]
        scores |= held_out_scores(features.pop(name), train, {name: validation}, config.seed)
    if (
        readings and config.start == "tutorial"
    ):  # its attention is nearly uniform, so the scale of the features matters
        probe = fit_probe(
            raw_features(model, "attention", train.pixels), train.labels, "mlp", config.seed
        )
        unseen = raw_features(model, "attention", validation.pixels)
        scores["unscaled_attention_mlp"] = probe_accuracy(probe, unseen, validation.labels)
    if readings and (
        config.start == "tutorial" or config.leaky
    ):  # features can then be nearly constant
        for name in ("attention", "top"):
            scores |= plain_scores(
                name, raw_features(model, name, pixels), train, validation, config.seed
            )
    return scores


def score_pixels(train: Digits, validation: Digits, seed: int, device: torch.device) -> Scores:
    """The controls that have no network: raw pixels, their principal components, and always the commonest label.

    `digit_difference` is to real digits what `top_difference` is to the drawings of top nodes.
    """
    raw = torch.cat([train.pixels, validation.pixels]).flatten(1)
    plain = plain_scores("pixels", as_images(raw.to(device)), train, validation, seed)
    pixels = scaled(raw, device)
    return {
        "mean_image_mse": measures.mean_image_error(train.pixels, validation.pixels),
        "commonest_label": 100
        * (validation.labels == train.labels.mode().values).float().mean().item(),
        "digit_difference": measures.differences(validation.images(SAMPLE)).mean().item(),
        **held_out_scores(pixels, train, {"pixels": validation}, seed),
        **held_out_scores(
            scaled(principal_components(pixels, len(train)), device),
            train,
            {"pca": validation},
            seed,
        ),
        **plain,
    }


def scorer(train: Digits, held: Digits, seed: int) -> Callable[[APN | None, torch.device], Scores]:
    """`score` for a model, and `score_pixels` for None."""
    return lambda model, device: (
        score(model, train, held) if model else score_pixels(train, held, seed, device)
    )


def collapse(scores: Scores) -> list[str]:
    """The signs, none of which needs labels, that a trained model has stopped representing its input."""
    signs = []
    if scores["mse"] > 0.9 * scores["mean_image_mse"]:
        signs.append("reconstructs no better than the mean image")
    variations = [value for name, value in scores.items() if name.endswith("_variation")]
    signs += [
        f"level {level} attention ignores the image"
        for level, v in enumerate(variations, 1)
        if v < 0.01
    ]
    return signs
