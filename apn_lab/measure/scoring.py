"""Scoring a frozen model or raw pixels: its features, and the scores that go in a record.

In this file `seen` features are those of the training images, which a probe is fitted to.
`unseen` ones are those of held-out images, which score it.

Every command imports this file, so the slow libraries are imported where they are used.
"""

from collections.abc import Callable, Iterable

import numpy as np
import torch
from torch import Tensor

from apn_core.model import APN
from apn_lab.data.digits import Digits, as_images
from apn_lab.measure import measures
from apn_lab.measure.plain_probe import plain_scores
from apn_lab.measure.probe import EPOCHS, fit_probe, probe_accuracy

SAMPLE = 1024  # images behind the feature scale and the attention measures
COMPONENTS = 50  # of the PCA control, and of what k-means sees
PCA_IMAGES = 10_000
REPRESENTATIONS = ("attention", "top")

# The two signs of collapse.
POOR_REDRAWING = 0.9  # an error above this share of the mean image's
FIXED_ATTENTION = 0.01  # under this share of a level's attention moves with the image

Scores = dict[str, float]


@torch.no_grad()
def representations(model: APN, images: Tensor) -> dict[str, Tensor]:
    """The two ways in which an APN represents an image (section 5.2), as (images, features)."""
    activations, attention = model.up(images.to(model.embedding))
    return {
        "attention": torch.cat([level.flatten(1) for level in attention], dim=1),
        "top": activations[-1].flatten(1),
    }


def raw_features_by_name(
    model: APN, names: Iterable[str], pixels: Tensor, dtype: torch.dtype = torch.float32
) -> dict[str, Tensor]:
    """Some representations of every image, not centred or scaled: the thesis mentions neither."""
    first_image = next(measures.batches(model, pixels[:1]))
    examples = representations(model, first_image)  # (1, features) each
    features = {}
    for name in names:
        example = examples[name]
        features[name] = example.new_empty(len(pixels), example.shape[1], dtype=dtype)

    start = 0
    for images in measures.batches(model, pixels):
        found = representations(model, images)
        for name, destination in features.items():
            destination[start : start + len(images)] = found[name]
        start += len(images)
    return features


def raw_features(
    model: APN, name: str, pixels: Tensor, dtype: torch.dtype = torch.float32
) -> Tensor:
    return raw_features_by_name(model, [name], pixels, dtype)[name]


def join_and_scale(
    chunks: Iterable[dict[str, Tensor]], count: int, sample: dict[str, Tensor]
) -> dict[str, Tensor]:
    """Join chunks of named features into `count` rows for each name.

    Each feature is centred on its mean in `sample`, and all features of a name share one scale.
    The result is float16, which halves its memory.
    """
    centres = {}
    scales = {}
    joined = {}
    for name, values in sample.items():
        centres[name] = values.mean(dim=0)
        scales[name] = (values - centres[name]).std().clamp(min=1e-6)
        joined[name] = values.new_empty(count, values.shape[1], dtype=torch.float16)

    rows_filled = dict.fromkeys(sample, 0)
    for chunk in chunks:
        for name, values in chunk.items():
            start = rows_filled[name]
            end = start + len(values)
            standardised = (values - centres[name]) / scales[name]
            joined[name][start:end] = standardised.clamp(-1e4, 1e4)  # within float16's range
            rows_filled[name] = end
    return joined


def scaled(values: Tensor, device: torch.device) -> Tensor:
    """Centre and scale one (images, features) tensor. The first images set the scale."""
    sample = {"values": values[:SAMPLE].to(device).float()}
    chunks = ({"values": chunk.to(device).float()} for chunk in values.split(SAMPLE))
    return join_and_scale(chunks, len(values), sample)["values"]


def model_features(model: APN, pixels: Tensor) -> dict[str, Tensor]:
    """Both representations of every image, centred and scaled. The first images set the scale."""
    first = [representations(model, images) for images in measures.batches(model, pixels[:SAMPLE])]
    sample = {}
    for name in REPRESENTATIONS:
        sample[name] = torch.cat([chunk.pop(name) for chunk in first])  # popping frees the memory
    chunks = (representations(model, images) for images in measures.batches(model, pixels))
    return join_and_scale(chunks, len(pixels), sample)


def features_of(model: APN | None, pixels: Tensor, device: torch.device) -> Tensor:
    """Top activations, or with no model the pixels themselves, centred and scaled."""
    if model is None:
        return scaled(pixels.flatten(1), device)
    return scaled(raw_features(model, "top", pixels, torch.float16), device)


def principal_components(features: Tensor, train: int) -> Tensor:
    """Project all features on the leading principal axes of the first `train` rows."""
    from sklearn.decomposition import PCA

    sample = features[: min(train, PCA_IMAGES)].cpu().float().numpy()
    components = min(COMPONENTS, *sample.shape)
    pca = PCA(components, svd_solver="randomized", iterated_power=3, copy=False, random_state=0)
    pca.fit(sample)

    # Filled in place, since a list of pieces fragments the heap.
    reduced = torch.empty(len(features), pca.n_components_)
    for chunk, destination in zip(features.split(256), reduced.split(256), strict=True):
        projection = pca.transform(chunk.cpu().float().numpy())
        destination.copy_(torch.from_numpy(projection))
    return reduced


def matched_accuracy(
    clusters: np.ndarray, labels: np.ndarray, known: tuple[np.ndarray, np.ndarray] | None = None
) -> float:
    """The per cent correct once each cluster is given a label of its own (Hungarian matching).

    The matching is the best one for these images, or for the clusters and labels in `known`.
    """
    import pandas as pd
    from scipy.optimize import linear_sum_assignment

    if known is None:
        known = (clusters, labels)
    counts = pd.crosstab(*known)  # a row for each cluster, a column for each label
    rows, columns = linear_sum_assignment(counts, maximize=True)
    label_of = dict(zip(counts.index[rows], counts.columns[columns], strict=True))
    pairs = zip(clusters, labels.tolist(), strict=True)
    correct = sum(label_of.get(cluster) == label for cluster, label in pairs)
    return 100 * correct / len(labels)


def held_out_scores(
    features: Tensor,
    train: Digits,
    parts: dict[str, Digits],
    seed: int,
    epochs: int = EPOCHS,
    match_on_training: bool = False,
) -> Scores:
    """MLP, linear and k-means accuracy on each of `parts`, as NAME_mlp and so on.

    `features` has the training images first, then those of `parts`. Clusters are matched to labels
    on the images that score them, as in the literature. On a few images that flatters them, and
    `match_on_training` does not.
    """
    from sklearn.cluster import KMeans

    sizes = [len(train)] + [len(digits) for digits in parts.values()]
    scores = {}

    seen, *unseen_parts = features.split(sizes)
    for kind in ("mlp", "linear"):
        probe = fit_probe(seen, train.labels, kind, seed, epochs)
        for (name, digits), unseen in zip(parts.items(), unseen_parts, strict=True):
            scores[f"{name}_{kind}"] = probe_accuracy(probe, unseen, digits.labels)

    seen, *unseen_parts = principal_components(features, len(train)).split(sizes)
    classes = len(train.labels.unique())
    kmeans = KMeans(classes, n_init=10, random_state=seed).fit(seen.numpy())
    known = (kmeans.labels_, train.labels.numpy()) if match_on_training else None
    for (name, digits), unseen in zip(parts.items(), unseen_parts, strict=True):
        clusters = kmeans.predict(unseen.numpy())
        scores[f"{name}_kmeans"] = matched_accuracy(clusters, digits.labels.numpy(), known)
    return scores


def label_free(model: APN, train: Digits, validation: Digits) -> Scores:
    """Measure how a model reconstructs, attends and generates."""
    sample = validation.pixels[:SAMPLE]
    return {
        "mse": measures.reconstruction_error(model, validation.pixels),
        "mean_image_mse": measures.mean_image_error(train.pixels, validation.pixels),
        "swapped_mse": measures.swapped_error(model, sample),
        **measures.attention_measures(model, sample),
        **measures.generation_measures(model),
    }


def score(model: APN, train: Digits, validation: Digits, readings: bool = True) -> Scores:
    """All that a record says about a model, unless its study scores it in another way.

    With `readings`, a model whose features may hardly vary is also probed without scaling them.
    """
    config = model.config
    scores = label_free(model, train, validation)
    pixels = torch.cat([train.pixels, validation.pixels])
    features = model_features(model, pixels)
    for name in REPRESENTATIONS:
        scores[f"{name}_features"] = features[name].shape[1]
        scores |= held_out_scores(features.pop(name), train, {name: validation}, config.seed)
    if not readings:
        return scores

    # From the tutorial's start attention is nearly uniform, so the features' scale matters.
    if config.start == "tutorial":
        seen = raw_features(model, "attention", train.pixels)
        probe = fit_probe(seen, train.labels, "mlp", config.seed)
        del seen  # it can take a gigabyte
        unseen = raw_features(model, "attention", validation.pixels)
        scores["unscaled_attention_mlp"] = probe_accuracy(probe, unseen, validation.labels)
    # From that start, or with a leak, features can be nearly the same for every image.
    if config.start == "tutorial" or config.leaky:
        for name in REPRESENTATIONS:
            unscaled = raw_features(model, name, pixels)
            scores |= plain_scores(name, unscaled, train, validation, config.seed)
            del unscaled
    return scores


def score_pixels(train: Digits, validation: Digits, seed: int, device: torch.device) -> Scores:
    """Score the controls with no network: pixels, their principal components, and one fixed guess.

    `digit_difference` is to real digits what `top_difference` is to the drawings of top nodes.
    """
    raw = torch.cat([train.pixels, validation.pixels]).flatten(1)
    plain = plain_scores("pixels", as_images(raw.to(device)), train, validation, seed)
    pixels = scaled(raw, device)
    components = scaled(principal_components(pixels, len(train)), device)
    has_commonest_label = validation.labels == train.labels.mode().values
    return {
        "mean_image_mse": measures.mean_image_error(train.pixels, validation.pixels),
        "commonest_label": 100 * has_commonest_label.float().mean().item(),
        "digit_difference": measures.differences(validation.images(SAMPLE)).mean().item(),
        **held_out_scores(pixels, train, {"pixels": validation}, seed),
        **held_out_scores(components, train, {"pca": validation}, seed),
        **plain,
    }


def scorer(train: Digits, held: Digits, seed: int) -> Callable[[APN | None, torch.device], Scores]:
    """A function that gives `score` for a model, and `score_pixels` for None."""

    def score_either(model: APN | None, device: torch.device) -> Scores:
        if model is None:
            return score_pixels(train, held, seed, device)
        return score(model, train, held)

    return score_either


def collapse(scores: Scores) -> list[str]:
    """The signs that a trained model has collapsed. None of them needs labels.

    They say that the network has stopped doing its job, and not that the digit is lost: a probe
    may still read it from another level of attention, or from the little that varies.
    """
    signs = []
    if scores["mse"] > POOR_REDRAWING * scores["mean_image_mse"]:
        signs.append("reconstructs no better than the mean image")
    variations = [value for name, value in scores.items() if name.endswith("_variation")]
    for level, variation in enumerate(variations, start=1):
        if variation < FIXED_ATTENTION:
            signs.append(f"level {level} attention ignores the image")
    return signs
