"""Scoring a frozen model or raw pixels: probes, clustering, and the measures that go in a record."""

from collections.abc import Callable, Iterable

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics.cluster import contingency_matrix
from torch import Tensor

from apn_core.base import Network
from apn_core.probe import EPOCHS, fit_probe, probe_accuracy
from apn_lab.data.digits import Digits, as_images
from apn_lab.measure import clusters, measures
from apn_lab.measure.plain_probe import plain_scores
from apn_lab.speed import fast

SAMPLE = 1024  # images behind the feature scale and the attention measures
COMPONENTS = 50  # of the PCA control, and of what k-means sees
PCA_IMAGES = 10_000

Scores = dict[str, float]


def gather(chunks: Iterable[dict[str, Tensor]], count: int, sample: dict[str, Tensor]) -> dict[str, Tensor]:
    """Join chunks of features, centred and given one overall scale by `sample`, as float16 to halve their memory."""
    centres = {name: values.mean(dim=0) for name, values in sample.items()}
    scales = {name: (values - centres[name]).std().clamp(min=1e-6) for name, values in sample.items()}
    joined = {name: values.new_empty(count, values.shape[1], dtype=torch.float16) for name, values in sample.items()}
    filled = dict.fromkeys(sample, 0)
    for chunk in chunks:
        for name, values in chunk.items():
            start, filled[name] = filled[name], filled[name] + len(values)
            joined[name][start : filled[name]] = ((values - centres[name]) / scales[name]).clamp(-1e4, 1e4)
    return joined


def scaled(values: Tensor, device: torch.device) -> Tensor:
    """`gather` for one (images, features) tensor."""
    chunks = ({"values": chunk.to(device).float()} for chunk in values.split(SAMPLE))
    return gather(chunks, len(values), {"values": values[:SAMPLE].to(device).float()})["values"]


@torch.no_grad()
def representations(model: Network, images: Tensor) -> dict[str, Tensor]:
    """The two ways that an APN represents an image (5.2), flattened."""
    activations, attention = model.up(images.to(model.embedding))
    return {"attention": torch.cat([level.flatten(1) for level in attention], dim=1), "top": activations[-1].flatten(1)}


def model_features(model: Network, pixels: Tensor) -> dict[str, Tensor]:
    """Both representations of every image, from one up pass. The first images set the scale."""
    first = [representations(model, images) for images in measures.batches(model, pixels[:SAMPLE])]
    sample = {name: torch.cat([chunk.pop(name) for chunk in first]) for name in list(first[0])}
    return gather((representations(model, images) for images in measures.batches(model, pixels)), len(pixels), sample)


@torch.no_grad()
def top_features(model: Network, pixels: Tensor) -> Tensor:
    """The top activations alone, scaled like `model_features`."""
    fast.release_memory()
    top = torch.empty(len(pixels), model.config.layers[-1] * model.config.dim, dtype=torch.float16)
    for images, place in zip(measures.batches(model, pixels), top.split(measures.BATCH), strict=True):
        place.copy_(model.up(images)[0][-1].flatten(1))
    return scaled(top, model.embedding.device)


def features_of(model: Network | None, pixels: Tensor, device: torch.device) -> Tensor:
    """Top activations, or with no model the pixels themselves."""
    return scaled(pixels.flatten(1), device) if model is None else top_features(model, pixels)


def principal_components(features: Tensor, train: int) -> Tensor:
    """All features on the leading principal axes of the first training ones."""
    sample = features[: min(train, PCA_IMAGES)].cpu().float().numpy()
    pca = PCA(min(COMPONENTS, *sample.shape), svd_solver="randomized", iterated_power=3, copy=False, random_state=0)
    pca.fit(sample)
    reduced = torch.empty(len(features), pca.n_components_)  # filled in place: a list of pieces fragments the heap
    for chunk, place in zip(features.split(256), reduced.split(256), strict=True):
        place.copy_(torch.from_numpy(pca.transform(chunk.cpu().float().numpy())))
    return reduced


def matched_accuracy(clusters: np.ndarray, labels: np.ndarray) -> float:
    """Per cent correct under the best one-to-one naming of clusters (Hungarian matching)."""
    counts = contingency_matrix(labels, clusters)
    return 100 * int(counts[linear_sum_assignment(counts, maximize=True)].sum()) / len(labels)


def held_out_scores(
    features: Tensor, train: Digits, parts: dict[str, Digits], seed: int, epochs: int = EPOCHS, graph: bool = False
) -> Scores:
    """MLP, linear and k-means accuracy on each of `parts`. `features` has the training images first, then those.

    A part's name has {} for the method. `graph` adds a tree's way to cluster, by a vote of neighbours.
    """
    sizes, classes, scores = [len(train), *map(len, parts.values())], len(train.labels.unique()), {}
    seen, *unseen = features.split(sizes)
    for kind in ("mlp", "linear"):
        probe = fit_probe(seen, train.labels, kind, seed, epochs)
        for (name, digits), values in zip(parts.items(), unseen, strict=True):
            scores[name.format(kind)] = probe_accuracy(probe, values, digits.labels)
    fast.release_memory()
    seen, *unseen = principal_components(features, len(train)).split(sizes)
    kmeans = KMeans(classes, n_init=10, random_state=seed).fit(seen.numpy())
    cut = clusters.cut_graph(clusters.neighbours_of(seen), classes, seed) if graph else None
    for (name, digits), points in zip(parts.items(), unseen, strict=True):
        scores[name.format("kmeans")] = matched_accuracy(kmeans.predict(points.numpy()), digits.labels.numpy())
        if cut is not None:
            votes = cut[clusters.nearest(points, seen)].mode(dim=1).values
            scores[name.replace("top_{}", "graph_classes")] = matched_accuracy(votes.numpy(), digits.labels.numpy())
    return scores


def probe_scores(
    name: str, features: Tensor, train: Digits, validation: Digits, seed: int, epochs: int = EPOCHS
) -> Scores:
    """`held_out_scores` on the validation images, as NAME_mlp and so on."""
    return held_out_scores(features, train, {name + "_{}": validation}, seed, epochs)


def raw_features(model: Network, name: str, pixels: Tensor) -> Tensor:
    """One representation of every image in float32, neither centred nor scaled. The thesis mentions neither step."""
    fast.release_memory()
    one = representations(model, next(iter(measures.batches(model, pixels[:1]))))[name]
    features = one.new_empty(len(pixels), one.shape[1])
    for images, place in zip(measures.batches(model, pixels), features.split(measures.BATCH), strict=True):
        place.copy_(representations(model, images)[name])
    return features


def unscaled_accuracy(model: Network, train: Digits, validation: Digits) -> float:
    """The MLP probe on attention as it comes."""
    probe = fit_probe(raw_features(model, "attention", train.pixels), train.labels, "mlp", model.config.seed)
    return probe_accuracy(probe, raw_features(model, "attention", validation.pixels), validation.labels)


def label_free(model: Network, train: Digits, validation: Digits) -> Scores:
    """How a model reconstructs, attends and generates."""
    return {
        "mse": measures.reconstruction_error(model, validation.pixels),
        "mean_image_mse": measures.mean_image_error(train.pixels, validation.pixels),
        "swapped_mse": measures.swapped_error(model, validation.pixels[:SAMPLE]),
        **measures.attention_measures(model, validation.pixels[:SAMPLE]),
        **measures.generation_measures(model),
    }


def score(
    model: Network,
    train: Digits,
    validation: Digits,
    progress: Callable[[float], None] = lambda share: None,
    readings: bool = True,
) -> Scores:
    """What a record says about a model. `progress` hears the share that is done. Some `readings` get more probes."""
    scores = label_free(model, train, validation)
    progress(0.2)
    fast.release_memory()
    pixels, config = torch.cat([train.pixels, validation.pixels]), model.config
    features = model_features(model, pixels)
    for name, done in (("attention", 0.5), ("top", 0.75)):
        progress(done)
        fast.release_memory()
        scores[f"{name}_features"] = features[name].shape[1]
        scores |= probe_scores(name, features.pop(name), train, validation, config.seed)
    if readings and config.start == "tutorial":  # its attention is nearly uniform, so the scale of the features matters
        scores["unscaled_attention_mlp"] = unscaled_accuracy(model, train, validation)
    if readings and (config.start == "tutorial" or config.leaky):  # features can then be nearly constant
        for name in ("attention", "top"):
            scores |= plain_scores(name, raw_features(model, name, pixels), train, validation, config.seed)
    return scores


def score_pixels(train: Digits, validation: Digits, seed: int, device: torch.device) -> Scores:
    """The controls that have no network: raw pixels, their principal components, and the commonest label."""
    raw = torch.cat([train.pixels, validation.pixels]).flatten(1)
    plain = plain_scores("pixels", as_images(raw.to(device)), train, validation, seed)
    fast.release_memory()
    pixels = scaled(raw, device)
    return {
        "mean_image_mse": measures.mean_image_error(train.pixels, validation.pixels),
        "commonest_label": 100 * (validation.labels == train.labels.mode().values).float().mean().item(),
        "digit_difference": measures.differences(validation.images(SAMPLE)).mean().item(),
        **probe_scores("pixels", pixels, train, validation, seed),
        **probe_scores("pca", scaled(principal_components(pixels, len(train)), device), train, validation, seed),
        **plain,
    }


def collapse(scores: Scores) -> list[str]:
    """The signs, none of which needs labels, that a trained model has stopped representing its input."""
    signs = []
    if scores["mse"] > 0.9 * scores["mean_image_mse"]:
        signs.append("reconstructs no better than the mean image")
    variations = [value for name, value in scores.items() if name.endswith("_variation")]
    signs += [f"level {level} attention ignores the image" for level, v in enumerate(variations, 1) if v < 0.01]
    return signs
