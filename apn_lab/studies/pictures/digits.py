"""The runs of "digit-grammar", and their scores beside those of rules that need no grammar."""

import bz2
import functools

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from apn_core.contexts import seeded
from apn_core.grammar.config import grammar_config
from apn_core.grammar.pictures.model import PictureGrammar
from apn_lab.data.digits import SIDE, Data, Digits, as_images, load_mnist
from apn_lab.measure import likeness, picture_grammars, probe
from apn_lab.measure.scoring import Scores
from apn_lab.runs.run import SEEDS, Run, Study
from apn_lab.train.picture_clusters import shared_out

# So many images need little prior, and what it gives to unused rules shows in samples as scribble.
RECIPE = {"tokens": "tiles", "subject": "digits", "prior": 0.25, "epochs": 8}

FILLED = 250  # test images, of which each half is hidden in turn
NEIGHBOURS = 20  # training images, whose mean is the stronger control for that
SAMPLES = 500
SURE = 0.9  # the probability from which the classifier is sure
JUDGE_EPOCHS = 2
PROBED = (4_000, 2_000)  # training and validation images


def halves() -> list[Tensor]:
    """Masks of the lower, upper, right and left half of a digit."""
    lower = (torch.arange(SIDE) >= SIDE // 2)[:, None].expand(SIDE, SIDE)
    return [lower, ~lower, lower.T, ~lower.T]


def by_neighbours(images: Tensor, hidden: Tensor, stored: Tensor, count: int) -> Tensor:
    """Fill images in with the mean of the `stored` ones that are nearest in what is not hidden."""
    distances = torch.cdist(images[:, 0, ~hidden], stored[:, 0, ~hidden])
    nearest = distances.topk(count, largest=False).indices  # (images, count)
    return torch.where(hidden, stored[nearest].mean(1), images)


def hidden_error(filled: list[Tensor], images: Tensor) -> float:
    """The mean squared error of the hidden pixels, given the images as filled for each half."""
    errors = [(each - images)[..., half] for each, half in zip(filled, halves(), strict=True)]
    return torch.stack(errors).square().mean().item()


@functools.cache
def judge(data: Data) -> nn.Module:
    """The supervised classifier that judges samples.

    It is convolutional, because a probe on raw pixels is as sure of noise as of a digit.
    """
    train, _ = data.load()
    images = train.images()
    with seeded(0), torch.enable_grad():
        network = nn.Sequential(
            *(nn.Conv2d(1, 16, 5), nn.ReLU(), nn.MaxPool2d(2)),
            *(nn.Conv2d(16, 32, 5), nn.ReLU(), nn.MaxPool2d(2)),
            *(nn.Flatten(), nn.Linear(32 * 4 * 4, 128), nn.ReLU(), nn.Linear(128, 10)),
        )
        optimiser = torch.optim.Adam(network.parameters(), 1e-3)
        for _ in range(JUDGE_EPOCHS):
            for batch in torch.randperm(len(images)).split(64):
                optimiser.zero_grad()
                F.cross_entropy(network(images[batch]), train.labels[batch].long()).backward()
                optimiser.step()
    return network.eval()


@torch.no_grad()
def sample_scores(name: str, samples: Tensor, train: Digits, data: Data) -> Scores:
    """The per cent of samples that the judge is sure of, and that are like some real digit."""
    is_sure = judge(data)(samples).softmax(1).amax(1) >= SURE
    nearest = likeness.nearest_correlation(samples, train.pixels[: likeness.NEIGHBOURS])
    is_like = nearest >= likeness.DIGIT_LIKE
    shares = {"sure": is_sure, "like": is_like}
    return {f"{name}_{how}": 100 * share.float().mean().item() for how, share in shares.items()}


def linear_probe(features: Tensor, train: Digits, validation: Digits) -> float:
    """`features` are those of the images in `PROBED`."""
    seen, unseen = features.split([len(train), len(validation)])
    fitted = probe.fit_probe(seen, train.labels, "linear", epochs=30)
    return probe.probe_accuracy(fitted, unseen, validation.labels)


def probed(data: Data) -> tuple[Tensor, Digits, Digits]:
    train, validation = Data(min(PROBED[0], data.train), min(PROBED[1], data.validation)).load()
    return torch.cat([train.pixels, validation.pixels]), train, validation


def grammar_scores(model: PictureGrammar, train: Digits, test: Digits, data: Data) -> Scores:
    images = test.images(FILLED)
    scores = {
        "test_bits": picture_grammars.bits_a_pixel(model, test.pixels),
        "test_fill_mse": hidden_error([model.fill(images, half) for half in halves()], images),
        "drawn_kinds": len(likeness.drawn_classes(model.drawings().cpu(), train).unique()),
    }
    for name, noisy in {"samples": False, "noisy_samples": True}.items():
        samples = [model.generate(seed=2 * number, noisy=noisy) for number in range(SAMPLES)]
        scores |= sample_scores(name, torch.cat(samples).cpu(), train, data)
    pixels, *splits = probed(data)
    for name, features in picture_grammars.posterior_features(model, pixels).items():
        scores[f"{name.replace(' ', '_')}_linear"] = linear_probe(features, *splits)
    return scores


def rule_scores(train: Digits, test: Digits, data: Data) -> Scores:
    """Histograms of single pixels, bzip2, nearest neighbours, and the k-means that starts a run."""
    images = test.images(FILLED)
    scores = {
        "test_histogram_bits": picture_grammars.histogram_bits(train.pixels, test.pixels),
        "test_bzip2_bits": 8
        * len(bz2.compress(test.pixels.numpy().tobytes()))
        / test.pixels.numel(),
        **sample_scores("real", test.images(SAMPLES), train, data),
    }
    for name, count in {"nearest": 1, "neighbours": NEIGHBOURS}.items():
        filled = [by_neighbours(images, half, train.images(), count) for half in halves()]
        scores[f"test_{name}_fill_mse"] = hidden_error(filled, images)

    # A sample takes each pixel from another image: of all, or of one cluster.
    config = finals()[0].config
    member_of, top_of = shared_out(train.pixels, config)
    clusters = config.inner * member_of + top_of
    random = torch.Generator().manual_seed(0)

    def mixed(pixels: Tensor) -> Tensor:
        sources = torch.randint(len(pixels), (1, *pixels.shape[1:]), generator=random)
        return as_images(pixels.gather(0, sources))

    of_all = [mixed(train.pixels) for _ in range(SAMPLES)]
    of_one = [mixed(train.pixels[clusters == cluster]) for cluster in clusters[:SAMPLES]]
    scores |= sample_scores("histogram", torch.cat(of_all), train, data)
    scores |= sample_scores("kmeans", torch.cat(of_one), train, data)
    means = [train.pixels[clusters == cluster].float().mean(0) for cluster in clusters.unique()]
    scores["kmeans_drawn_kinds"] = len(likeness.drawn_classes(torch.stack(means), train).unique())

    pixels, *splits = probed(data)
    return scores | {"pixels_linear": linear_probe(as_images(pixels).flatten(1), *splits)}


def digit_study(run: Run) -> Study:
    """A grammar is handed the training images, and no labels."""
    train, validation = run.data.load()

    def score(model: PictureGrammar | None, device: torch.device) -> Scores:
        test = load_mnist(test=True)
        if model is None:
            return rule_scores(train, test, run.data)
        return grammar_scores(model, train, test, run.data)

    return Study(train.pixels, validation.pixels, score)


def finals() -> list[Run]:
    """The run of each seed. One of them is shipped."""
    return [Run(grammar_config(**RECIPE, seed=seed), study="digit-tiles") for seed in SEEDS]


def runs() -> list[Run]:
    """The seeds, an untrained grammar, and the rules."""
    seeds = finals()
    return [*seeds, *seeds[0].controls]


def check_data() -> None:
    """Raise a `DataError` if MNIST's test set is missing."""
    load_mnist(test=True)


STUDIES = {"digit-tiles": digit_study}
