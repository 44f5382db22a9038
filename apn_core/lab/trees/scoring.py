"""Scoring any APN as a parser: the shape of its tree, what comes down its edges, and what the tree finds."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from sklearn.cluster import KMeans
from torch import Tensor
from torch.nn import functional as F

from apn_core.lab import measures
from apn_core.lab.data import Digits, as_images
from apn_core.lab.scoring import Scores, matched_accuracy, principal_components, scaled, top_features
from apn_core.lab.trees import clusters, grouping, shape
from apn_core.lab.trees.scenes import Scenes
from apn_core.model import APN
from apn_core.probe import fit_probe, probe_accuracy
from apn_core.tree.model import TreeAPN

CLASSES = 10
STROKES = 7  # a scene has 6 to 8; k-means on ink looks for this many parts
Parts = dict[str, Digits]  # held-out images, by the prefix of their scores


def along_edges(model: APN, top: Tensor, parents: Sequence[Tensor]) -> Tensor:
    """The down pass with each child reading its parent alone."""
    if isinstance(model, TreeAPN):
        return model.draw(top, parents)
    cut: Any = copy.deepcopy(model)
    translations = cut.translations if model.config.shared_weights else cut.separate_translations
    for translation, edges, nodes in zip(translations, parents, model.config.layers, strict=True):
        weights = F.one_hot(edges, nodes).float()
        translation.cross_attention.attend = lambda q, k, values, heads, w=weights: (w @ values, w[:, None])
    return cut.down(top)


def from_another_image(model: APN, top: Tensor) -> Tensor:
    """The top activations of the image before. A tree's are put in every root, or its edges would meet only zeros."""
    other = top.roll(1, dims=0)
    return other.sum(dim=1, keepdim=True).expand_as(top) if isinstance(model, TreeAPN) else other


@torch.no_grad()
def parse_scores(model: APN, pixels: Tensor) -> tuple[Scores, list[Tensor]]:
    """The six measures that need no labels, and each tile's ancestor at every level."""
    config, attention = model.config, []
    errors = dict.fromkeys(("mse", "faithful_mse", "faithful_swapped_mse"), 0.0)
    for chunk in pixels.split(256):
        images = as_images(chunk.to(model.embedding.device))
        parse = model.parse(images)
        attention.append([level.cpu() for level in parse.attention])
        drawn = [along_edges(model, top, parse.parents) for top in (parse.top, from_another_image(model, parse.top))]
        for name, picture in zip(errors, [parse.reconstruction, *drawn], strict=True):
            errors[name] += (picture - images).square().sum().item() / pixels.numel()
    levels = [torch.cat(level) for level in zip(*attention, strict=True)]
    found = shape.measure(levels, shape.inked(as_images(pixels), config), config.grid)
    return found | errors, shape.ancestors([level.argmax(dim=1) for level in levels])


def feature_scores(features: Tensor, train: Digits, parts: Parts, seed: int, graph: bool) -> Scores:
    """Probes and k-means, fitted to the training images. `features` has those first, then each of `parts`.

    With `graph`, also the clustering that a tree's training uses. A held-out image takes its neighbours' vote.
    """
    seen, *held_out = features.split([len(train), *map(len, parts.values())])
    reduced = principal_components(features, len(train)).split([len(train), *map(len, parts.values())])
    probes = {kind: fit_probe(seen, train.labels, kind, seed) for kind in ("mlp", "linear")}
    kmeans = KMeans(CLASSES, n_init=10, random_state=seed).fit(reduced[0].numpy())
    cut = clusters.cut_graph(clusters.neighbours_of(reduced[0]), CLASSES, seed) if graph else None
    scores: Scores = {}
    for (prefix, digits), values, points in zip(parts.items(), held_out, reduced[1:], strict=True):
        scores |= {f"{prefix}top_{kind}": probe_accuracy(one, values, digits.labels) for kind, one in probes.items()}
        scores[f"{prefix}top_kmeans"] = matched_accuracy(kmeans.predict(points.numpy()), digits.labels.numpy())
        if cut is not None:
            votes = cut[clusters.nearest(points, reduced[0])].mode(dim=1).values
            scores[f"{prefix}graph_classes"] = matched_accuracy(votes.numpy(), digits.labels.numpy())
    return scores


@torch.no_grad()
def on_digits(model: APN | None, train: Digits, parts: Parts, seed: int, device: torch.device) -> Scores:
    """Every single-digit measure. With no model, those that raw pixels have."""
    pixels = torch.cat([train.pixels, *(digits.pixels for digits in parts.values())])
    scores = {f"{name}mean_image_mse": measures.mean_image_error(train.pixels, it.pixels) for name, it in parts.items()}
    if model is None:
        return scores | feature_scores(scaled(pixels.flatten(1), device), train, parts, seed, graph=True)
    for prefix, digits in parts.items():
        found, lineage = parse_scores(model, digits.pixels)
        ink = shape.inked(digits.images(), model.config)
        roots = shape.tiles_under(lineage[-1], ink, model.config.layers[-1]).argmax(dim=1)
        found["root_classes"] = matched_accuracy(roots.numpy(), digits.labels.numpy())
        scores |= {prefix + name: value for name, value in found.items()}
    return scores | feature_scores(top_features(model, pixels), train, parts, seed, graph=False)


def ari_scores(prefix: str, objects: Tensor, parts: Tensor | None, scenes: Scenes) -> Scores:
    scores = {}
    for level, groups, truth in (("objects", objects, scenes.objects), ("parts", parts, scenes.parts)):
        if groups is not None and truth is not None:
            each = grouping.foreground_ari(groups, truth)
            scores[f"{prefix}{level}_ari"] = each.mean().item()
            scores[f"{prefix}{level}_touching_ari"] = each[scenes.touching].mean().item()
    return scores


def on_scenes(model: APN | None, scenes: Scenes) -> Scores:
    """ARI of the top and the lowest layer against objects and strokes. With no model, that of the three controls."""
    if model is not None:
        found, lineage = parse_scores(model, scenes.pixels)
        objects, parts = (grouping.on_pixels(lineage[level], model.config) for level in (-1, 0))
        return found | ari_scores("", objects, parts, scenes)
    pixels, blots = scenes.pixels, grouping.connected_components(scenes.pixels)
    strokes = None if scenes.parts is None else grouping.kmeans_on_ink(pixels, STROKES)
    return {
        "touching": scenes.touching.float().mean().item(),
        **ari_scores("split_", grouping.fixed_split(pixels), grouping.fixed_split(pixels, 3, 3), scenes),
        **ari_scores("kmeans_", grouping.kmeans_on_ink(pixels), strokes, scenes),
        **ari_scores("components_", blots, blots, scenes),
    }
