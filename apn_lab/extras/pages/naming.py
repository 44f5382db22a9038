"""Saying which digit a glyph is. The APN does so by labelled examples that it never trained on."""

import functools
from pathlib import Path

import numpy as np
from scipy.special import softmax
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler

from apn_core.model import APN
from apn_lab.extras.pages.glyph import Glyph
from apn_lab.extras.pages.proofreader import SIGN
from apn_lab.parsing.picture_nodes import features_and_parents
from apn_lab.system.weights import digest

EXAMPLES = Path(__file__).with_name("examples.npz")  # written by teach.py
APN_WEIGHT = 6.0  # of the APN's scores, beside the proofreader's log probabilities
LONE_LETTER = 2.0  # how much more a letter is expected in a picture of one glyph
CAUTION = 2.5  # confidence is a probability to this power, since photos are unlike the lessons
MOST_NAMERS = 4  # that are kept
FILLED_SHAPE = "this looks like a filled shape, and not like strokes of a pen"


@functools.cache
def examples() -> tuple[np.ndarray, np.ndarray]:
    """Images of digits in MNIST's form, and their labels."""
    with np.load(EXAMPLES) as arrays:
        return arrays["pixels"] / np.float32(255), arrays["labels"]


class Namer:
    """Kernel ridge regression from features to a score for each digit.

    An example counts for its label as far as its features are like the glyph's. `skill` is how
    often an example's nearest neighbour is the same digit.
    """

    def __init__(self, example_features: np.ndarray) -> None:
        _, labels = examples()
        ridge = KernelRidge(alpha=0.3, kernel="rbf", gamma=1)
        steps = make_pipeline(StandardScaler(with_std=False), Normalizer(), ridge)
        steps.fit(example_features, np.eye(10, dtype=np.float32)[labels])
        self.scores = steps.predict
        directions = steps[:-1].transform(example_features)
        self.skill = cross_val_score(KNeighborsClassifier(1), directions, labels).mean()


_namers: dict[tuple, Namer] = {}


def namer_of(model: APN) -> Namer:
    """A model's namer. Making one takes half a second, so the last few are kept."""
    key = (model.config, model.routing, digest(model.state_dict()))
    if key not in _namers:
        if len(_namers) >= MOST_NAMERS:
            _namers.clear()
        images, _ = examples()
        features, _ = features_and_parents(model, images)
        _namers[key] = Namer(features)
    return _namers[key]


def digit_scores(model: APN, images: np.ndarray) -> np.ndarray:
    """The (images, 10) scores that the APN alone gives to images in MNIST's form."""
    features, _ = features_and_parents(model, images)
    return namer_of(model).scores(features)


def name_digits(glyphs: list[Glyph], model: APN) -> None:
    """Give its text to each glyph that has an image.

    The APN and the proofreader choose the digit together. Only the proofreader can say that a
    glyph is no digit.
    """
    images = {glyph: glyph.seen.image for glyph in glyphs if glyph.seen}
    features, all_parents = features_and_parents(model, np.stack(list(images.values())))
    all_scores = namer_of(model).scores(features)
    # The proofreader saw each digit far more often than each letter. That suits a long number,
    # but not a glyph on its own.
    letter_odds = LONE_LETTER / len(images) ** 2

    for glyph, scores, parents in zip(images, all_scores, all_parents, strict=True):
        chances = glyph.chances + 1e-9
        by_digit = softmax(np.log(chances[:SIGN]) + APN_WEIGHT * scores)
        any_digit = chances[:SIGN].sum()
        glyph.text = str(by_digit.argmax()) if any_digit > 0.03 else "?"
        glyph.parents = parents

        is_digit = any_digit / (1 + letter_odds * chances[SIGN])
        darkness = np.interp(glyph.blot.darkness, [0.35, 0.6], [0.4, 1])
        slenderness = np.interp(glyph.blot.pen / glyph.blot.size, [0.24, 0.29], [1, 0])
        glyph.weaken(slenderness, FILLED_SHAPE)
        glyph.weaken(is_digit**CAUTION, "a glyph does not look like a digit")
        glyph.weaken(by_digit.max() ** CAUTION, "a digit could be another one")
        glyph.weaken(darkness, "a glyph is much paler than the rest")
