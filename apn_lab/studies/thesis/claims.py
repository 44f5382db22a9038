"""The rule for each claim of the thesis, as code. rules.csv has their words."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F

from apn_core.config import Config
from apn_core.model import APN
from apn_lab.data.digits import Digits
from apn_lab.measure import likeness, measures
from apn_lab.measure.verdicts import WAITING, Finding, above, below, cell, fact
from apn_lab.runs.run import SEEDS
from apn_lab.studies.thesis import tables
from apn_lab.studies.thesis.runs import CONSTRAINTS, SIZES

Findings = dict[str, Finding]

DIMS = sorted({dim for dim, _ in SIZES})
LAYERS = sorted({"x".join(map(str, layers)) for _, layers in SIZES})
CONSTRAINED = CONSTRAINTS[1:]
SCAE_CLUSTERING = 98.7  # as published by Kosiorek et al. (2019)
SEAM_MARGIN = 1.25
ROWS_MARGIN = 0.5


def by_row(runs: pd.DataFrame, score: str) -> pd.DataFrame:
    """`score` with a line for each of the 24 rows and a column for each seed. NaN marks a missing run."""
    rows = pd.MultiIndex.from_product([DIMS, LAYERS, CONSTRAINTS], names=tables.ROW)
    return runs.pivot(index=tables.ROW, columns="seed", values=score).reindex(
        index=rows, columns=pd.Index(SEEDS, name="seed")
    )


def on_the_grid(runs: pd.DataFrame) -> Findings:
    """The claims that the rows of Tables 6.1 and 6.2 decide. `runs` is from `tables.scores`."""
    for name in ("agreement", "spread"):
        runs = runs.assign(**{name: (runs[f"level1_{name}"] + runs[f"level2_{name}"]) / 2})

    def mean(
        score: str = "attention_mlp",
        dims: Sequence[int] = DIMS,
        layers: Sequence[str] = LAYERS,
        constraints: Sequence[str] = ("none",),
    ) -> pd.Series:
        """For each seed, the mean over these rows; NaN unless all of them were run."""
        return (
            by_row(runs, score)
            .loc[(list(dims), list(layers), list(constraints)), :]
            .mean(skipna=False)
        )

    def cost(layers: Sequence[str]) -> pd.Series:
        return mean(layers=layers) - mean(layers=layers, constraints=CONSTRAINED)

    deviations = by_row(runs, "attention_mlp").std(axis=1, skipna=False).unstack("constraints")
    added_spread = deviations[list(CONSTRAINED)].sub(deviations["none"], axis=0).melt().value
    sizes = runs.drop_duplicates(["dim", "layers"])
    fewer = int((sizes.attention_features < sizes.top_features).sum())
    counted = f"fewer at {fewer} of {len(sizes)} sizes"
    return {
        "Even small models pass 90%": above(mean(dims=[32], layers=["28x10"]), 90, "accuracy"),
        "The symmetry loss makes the passes agree": above(
            mean("agreement", constraints=["symmetry"]) - mean("agreement"), 0, "difference"
        ),
        "The L1 loss makes attention sparse (reweighted)": below(
            mean("spread", constraints=["sparsity"]) - mean("spread"), 0, "difference"
        ),
        "Accuracy grows with dim": above(mean(dims=[128]) - mean(dims=[32]), 0, "difference"),
        "Accuracy grows with layer sizes": above(
            mean(layers=["40x28"]) - mean(layers=["28x10"]), 0, "difference"
        ),
        "Constraints cost accuracy": above(cost(LAYERS), 0, "points lost"),
        "They cost most at 28x10": above(
            cost(["28x10"]) - cost(["40x28"]), 0, "further points lost"
        ),
        "They raise the spread over seeds": above(added_spread, 0, "difference"),
        "Attention beats activations": above(mean() - mean("top_mlp"), 0, "difference"),
        "It does so with fewer features": (
            fact(fewer >= 4, counted) if len(sizes) == len(SIZES) else Finding(counted, WAITING)
        ),
        "Input attention is naturally sparse": below(mean("level1_spread"), 0.25, "spread"),
        "Upper attention is diffuse": above(mean("level2_spread"), 0.5, "spread"),
        "Under sparsity the same one or two nodes always win": above(
            mean("level2_winners_share", constraints=["sparsity"]), 0.5, "their share of attention"
        ).noting(f"unconstrained {mean('level2_winners_share').mean():.2f}"),
        "Within 3 points of SCAE, like for like": above(
            mean("attention_kmeans", dims=[128], layers=["40x28"]), SCAE_CLUSTERING - 3, "accuracy"
        ),
    }


def on_the_experiments(arms: pd.DataFrame) -> Findings:
    """The claims that need runs beside the grid. `arms` is from `tables.experiment_scores`."""

    def gain(setting: str, score: str = "attention_mlp", baseline: str = "baseline_") -> pd.Series:
        """For each seed, the setting's score less its baseline's; NaN unless every size was run."""
        rows = arms[arms.setting == setting]
        return (
            (rows[score] - rows[baseline + score])
            .groupby(rows.seed)
            .agg(lambda values: values.mean(skipna=False))
        )

    rivals = pd.DataFrame({size: gain(size) for size in ("1x1", "2x2", "7x7", "14x14")})
    rivals = rivals.where(rivals.notna().all(axis=1), axis=0)
    best = rivals.mean().fillna(0).idxmax()
    narrowing = (
        sum(gain("literal L1", f"level{level}_spread", "unconstrained_") for level in (1, 2)) / 2
    )
    return {
        "4x4 tiles work well": above(-rivals[best], -1, f"4x4 less {best}:"),
        "Rows do as well or better": above(gain("rows"), -ROWS_MARGIN, "difference").noting(
            f"the rule allows {-ROWS_MARGIN}"
        ),
        "Index positions beat row-column ones": above(
            -gain("row-column positions"), 0, "difference"
        ),
        "The L1 loss makes attention sparse (literal)": below(narrowing, 0, "difference"),
    }


def locality(images: Tensor, config: Config, tiles: int = 3) -> Tensor:
    """For each image, the largest share of its squared difference from their mean that one window of tiles holds."""
    squares = (images - images.mean(dim=0)).square().sum(dim=1, keepdim=True)
    by_tile = F.avg_pool2d(squares, config.step)
    window = [min(tiles, side) for side in by_tile.shape[2:]]
    in_windows = F.avg_pool2d(by_tile, window, stride=1, divisor_override=1)
    return in_windows.flatten(1).amax(dim=1) / by_tile.flatten(1).sum(dim=1).clamp(min=1e-12)


@torch.no_grad()
def on_generated_images(model: APN, twin: APN, train: Digits, validation: Digits) -> Findings:
    """The claims about one model's pictures. Controls are measured too, but have no say in the verdict."""
    config, digits = model.config, validation.images(1024)
    top, twin_top = (measures.node_images(network, "top") for network in (model, twin))

    mean_image = train.images().mean(dim=0, keepdim=True)
    drawn, twin_drawn, mean_drawn = (
        likeness.drawn_classes(images, train) for images in (top, twin_top, mean_image)
    )
    local, twin_local = (
        locality(measures.node_images(network, "middle"), config).quantile(0.5).item()
        for network in (model, twin)
    )
    redrawn = torch.cat(
        [model(chunk).reconstruction for chunk in digits.split(measures.BATCH)]
    ).clamp(0, 1)
    generated, reconstructed, untrained = (
        likeness.seam_ratio(images, config) / likeness.seam_ratio(digits, config)
        for images in (top, redrawn, twin_top)
    )
    return {
        "Some top nodes look like digits": fact(
            len(drawn) >= 3,
            f"{len(drawn)} of {len(top)}, in {len(drawn.unique())} classes "
            f"(untrained {len(twin_drawn)}, the mean image {len(mean_drawn)})",
        ),
        "Middle nodes are local": fact(
            local > 0.5, f"share {local:.2f} (untrained {twin_local:.2f})"
        ),
        "Generated images show seams and reconstructions do not": fact(
            generated > SEAM_MARGIN > reconstructed,
            f"generated {generated:.2f} times (untrained {untrained:.2f}), reconstructions {reconstructed:.2f}",
        ),
    }


def rules() -> pd.DataFrame:
    """The section, the claim and the rule."""
    return pd.read_csv(Path(__file__).with_name("rules.csv"), dtype=str)


def table(findings: Findings) -> pd.DataFrame:
    """Each rule beside its finding. A claim that is judged under several readings names each in brackets."""
    found = pd.DataFrame(
        {
            "claim": name.partition(" (")[0],
            "name": name,
            "measured": finding.measured,
            "verdict": finding.verdict,
        }
        for name, finding in findings.items()
    )
    written = rules()
    if unmatched := sorted(set(found.claim) ^ set(written.claim)):
        raise ValueError(
            f"these claims have a rule and no finding, or a finding and no rule: {unmatched}"
        )
    joined = written.merge(found, on="claim")
    return joined.assign(claim=joined.name)[["claim", "section", "rule", "measured", "verdict"]]


def cells(runs: pd.DataFrame) -> pd.DataFrame:
    """All 30 published cells, each with our seeds' mean, its controls and a verdict."""
    both = pd.concat(
        [
            tables.beside_published(runs, number, score).assign(table=number)
            for number, score in tables.SCORES.items()
        ],
        ignore_index=True,
    )
    verdicts = [
        cell(row.mean, row.published_mean, row.published_std) if row.n == len(SEEDS) else WAITING
        for row in both.itertuples()
    ]
    return both[["table", *both.columns[:-1]]].assign(verdict=verdicts)
