"""Scoring a parse of a character against its true tree."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from PIL import Image
from scipy import ndimage
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize

from apn_core.model import APN
from apn_lab.data import kanji
from apn_lab.data.kanji import Character
from apn_lab.data.scenes import owners
from apn_lab.measure import measures
from apn_lab.measure.grouping import ari, blots, on_pixels
from apn_lab.runs.run import Run, Study
from apn_lab.studies.kanji import pieces, rules

INK = 0.5
CROP = 16  # the side to which a component's pixels are scaled, as the control for activations
Groups = set[frozenset[int]]
Named = list[tuple[str, np.ndarray]]  # components, each with a vector that describes it
# From a picture to a (height, width) label for each level of its tree: first the root's children, last the leaves.
Parser = Callable[[np.ndarray], Sequence[np.ndarray]]

RULES: dict[str, Parser] = {
    "cut": lambda picture: [rules.straight_cut(picture > INK)],
    "blots": lambda picture: [blots(picture > INK)],
    "skeleton": lambda picture: [rules.skeleton_strokes(picture > INK)],
}


def true_levels(character: Character, layers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The component and the stroke of each pixel of a drawing."""
    masks = layers > INK
    return owners(np.stack([masks[list(strokes)].any(axis=0) for strokes in character.components])), owners(masks)


def home(labels: np.ndarray, ink: np.ndarray) -> int:
    """The label that has most of the ink."""
    return int(np.bincount(labels.ravel() - labels.min(), ink.ravel()).argmax() + labels.min())


def found_groups(levels: Sequence[np.ndarray], layers: np.ndarray) -> Groups:
    """The sets of true strokes under a parse's nodes. At each level, a stroke goes to the node with most of its ink.

    As in the true tree, a set of one stroke or of all is no group.
    """
    groups = set()
    for labels in levels:
        homes = np.array([home(labels.astype(int), layer * (layer > INK)) for layer in layers])
        groups |= {frozenset(np.flatnonzero(homes == node).tolist()) for node in homes}
    return {group for group in groups if 1 < len(group) < len(layers)}


def f1(found: Groups, character: Character) -> float:
    true = kanji.groups_under(character.tree)
    return 2 * len(found & true) / (len(found) + len(true))


def judged(levels: Sequence[np.ndarray], character: Character, layers: np.ndarray) -> dict[str, float]:
    components, strokes = true_levels(character, layers)
    return {
        "components_ari": ari(levels[0], components),
        "strokes_ari": ari(levels[-1], strokes),
        "groups_f1": f1(found_groups(levels, layers), character),
    }


def drawn(characters: Sequence[Character], style: str) -> Iterator[tuple[Character, np.ndarray]]:
    """Those characters that are scored, each with its layers of strokes."""
    if not (scored := [character for character in characters if character.is_scored]):
        raise ValueError("none of these characters is scored: that takes two to four components, not all strokes")
    return ((character, character.draw(style)) for character in scored)


def means(rows: list[dict[str, float]], prefix: str = "") -> dict[str, float]:
    return {prefix + name: float(np.mean([row[name] for row in rows])) for name in rows[0]}


def score(parser: Parser, characters: Sequence[Character], style: str = "clean") -> dict[str, float]:
    """Means over those characters that are scored. The parser sees nothing but their pictures."""
    return means([judged(parser(layers.max(axis=0)), one, layers) for one, layers in drawn(characters, style)])


@torch.no_grad()
def parsed(model: APN, picture: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """What a `Parser` gives, by a network, and its (top nodes, dim) activations."""
    activations, attention = model.up(torch.tensor(picture).to(model.embedding)[None, None])
    levels = [torch.arange(model.config.patches)]
    for matrix in attention:
        levels.insert(0, matrix[0].argmax(dim=0).cpu()[levels[0]])
    return list(on_pixels(torch.stack(levels[:-1]), model.config).numpy()), activations[-1][0].cpu().numpy()


def named_components(character: Character, layers: np.ndarray) -> Named:
    """The name and the ink of each component that has a name."""
    named = [strokes for strokes in character.components if strokes in character.names]
    return [(character.names[strokes], layers[list(strokes)].max(axis=0)) for strokes in named]


def found_again(components: Named) -> float:
    """The share of components whose nearest other, by cosine, has the same name. One that occurs once is not asked."""
    names, vectors = map(np.array, zip(*components, strict=True))
    nearest = NearestNeighbors(n_neighbors=1).fit(normalize(vectors)).kneighbors(return_distance=False)[:, 0]
    recurs = np.isin(names, [name for name, count in Counter(names).items() if count > 1])
    return float((names == names[nearest]).sum() / max(recurs.sum(), 1))


def of_model(model: APN, characters: Sequence[Character]) -> dict[str, float]:
    """A network's scores in every style, as `style_measure`."""
    scores: dict[str, float] = {}
    for style in kanji.STYLES:
        rows, components = [], Named()
        for character, layers in drawn(characters, style):
            levels, top = parsed(model, picture := layers.max(axis=0))
            rows.append(judged(levels, character, layers))
            rows[-1]["right_components"] = len(np.unique(levels[0][picture > INK])) == len(character.components)
            rows[-1]["right_strokes"] = len(np.unique(levels[-1][picture > INK])) == len(character.strokes)
            components += [(name, top[home(levels[0], ink)]) for name, ink in named_components(character, layers)]
        scores |= means(rows, f"{style}_") | {f"{style}_found_again": found_again(components)}
    return scores


def cropped(ink: np.ndarray) -> np.ndarray:
    """The box of some ink, scaled to a small square and blurred."""
    box = Image.fromarray((ink > INK).astype(np.uint8)).getbbox()
    return ndimage.gaussian_filter(Image.fromarray(ink).resize((CROP, CROP), Image.Resampling.BILINEAR, box), 1).ravel()


def controls(characters: Sequence[Character], known: Sequence[pieces.Drawing]) -> dict[str, float]:
    """Every parser that is no network in every style, as `style_rule_measure`. Pieces recur in the `known` drawings."""
    scores = {"characters": float(sum(character.is_scored for character in characters))}
    for style in kanji.STYLES:
        drawings = [pieces.Drawing.of(layers.max(axis=0)) for _, layers in drawn(characters, style)]
        cuts = {"boxes": pieces.found(drawings, 0), "pieces": pieces.found([*known, *drawings], 1, len(known))}
        rows, components = defaultdict(list), defaultdict[str, Named](list)
        for number, (character, layers) in enumerate(drawn(characters, style)):
            picture, ours = layers.max(axis=0), number - len(drawings)
            parses = {name: rule(picture) for name, rule in RULES.items()}
            parses |= {name: [*drawings[ours].painted(cut[ours][::-1], picture > INK)] for name, cut in cuts.items()}
            for name, levels in parses.items():
                rows[name].append(judged(levels, character, layers))
            rows["linkage"].append({"groups_f1": f1(rules.linked_strokes(layers > INK), character)})
            for name, ink in named_components(character, layers):
                components["pixels"].append((name, ndimage.gaussian_filter(ink, 2)[::2, ::2].ravel()))
                components["crops"].append((name, cropped(ink)))
        for name, some in rows.items():
            scores |= means(some, f"{style}_{name}_")
        scores |= {f"{style}_{name}_found_again": found_again(some) for name, some in components.items()}
    return scores


def of_characters(run: Run, test: bool = False) -> Study:
    """A network is handed the clean pictures of the training characters, and nothing else."""
    held = {"": kanji.load("validation", run.data.validation)}
    held |= {"test_": kanji.load("test", run.data.validation)} if test else {}
    train, validation = kanji.pictures(kanji.load("train", run.data.train)), kanji.pictures(held[""])

    def study_score(model: APN | None, device: torch.device) -> dict[str, float]:
        known = [] if model else pieces.drawings_of(train)
        scores = {"mean_image_mse": measures.mean_image_error(train, validation)}
        for prefix, some in held.items():
            found = of_model(model, some) if model else controls(some, known)
            scores |= {prefix + name: value for name, value in found.items()}
        return scores | ({"mse": measures.reconstruction_error(model, validation)} if model else {})

    return Study(train, validation, study_score)


STUDIES: dict[str, Callable[[Run], Study]] = {
    "kanji": of_characters,
    "kanji-final": lambda run: of_characters(run, test=True),
}
