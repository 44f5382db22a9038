"""The benchmark's record as Markdown."""

from statistics import mean, stdev
from typing import Any

import pandas as pd

SIDES = ("baseline", "tuned")
Cell = dict[str, Any]


def runs_of(cell: Cell, side: str) -> list[dict[str, Any]]:
    return [run for one_round in cell[side] for run in one_round["runs"]]


def images_a_second(cell: Cell, side: str) -> float:
    """Summed over the runs that train at once, and averaged over rounds."""
    rates = (cell["train"] / mean(row["seconds"] for row in run["curves"]) for run in runs_of(cell, side))
    return sum(rates) / len(cell[side])


def speed_row(cell: Cell, peak_gflops: dict[str, float]) -> dict[str, str]:
    rates = [images_a_second(cell, side) for side in SIDES]
    seconds = [sum(one["seconds"] for one in cell[side]) / len(runs_of(cell, side)) for side in SIDES]
    memory = [max(run["hardware"]["peak_megabytes"] for run in runs_of(cell, side)) for side in SIDES]
    precisions = [runs_of(cell, side)[0]["hardware"]["precision"] for side in SIDES]
    shares = [rates[i] * cell["flops_per_image"] / 1e9 / peak_gflops[precisions[i]] for i in range(2)]
    return {
        "size": cell["size"],
        "training images": f"{cell['train']:,}",
        "images a second": f"{rates[0]:,.0f} → {rates[1]:,.0f} ({rates[1] / rates[0]:.1f}×)",
        "seconds a cell": f"{seconds[0]:,.0f} → {seconds[1]:,.0f} ({seconds[0] / seconds[1]:.1f}×)",
        "peak MB a process": f"{memory[0]:,} → {memory[1]:,}",
        "share of peak": f"{shares[0]:.0%} → {shares[1]:.0%}"
        + (f" of {precisions[1]}'s" if precisions[1] != "float32" else ""),
    }


def quality_row(cell: Cell, side: str) -> dict[str, str]:
    runs = runs_of(cell, side)

    def spread(values: list[float], digits: int) -> str:
        return f"{mean(values):.{digits}f}" + (f" ± {stdev(values):.{digits}f}" if len(values) > 1 else "")

    losses = [[row["reconstruction"] for row in run["curves"]] for run in runs]
    return {
        "size": cell["size"],
        "training images": f"{cell['train']:,}",
        "path": side,
        "seeds": str(len(runs)),
        "loss, first epoch": spread([curve[0] for curve in losses], 3),
        "middle": spread([curve[len(curve) // 2] for curve in losses], 3),
        "last": spread([curve[-1] for curve in losses], 3),
        "probe on attention": spread([run["scores"]["attention_mlp"] for run in runs], 1),
        "on top": spread([run["scores"]["top_mlp"] for run in runs], 1),
    }


def markdown(rows: list[dict[str, str]]) -> str:
    return pd.DataFrame(rows).to_markdown(index=False, disable_numparse=True)


def report(record: dict[str, Any]) -> str:
    cells, (fewer, more) = record["cells"], record["scaling"]
    peaks = " and ".join(f"{rate:,.0f} GFLOPS in {name}" for name, rate in record["peak_gflops"].items())
    paragraphs = [
        f"{record['device']}, {record['cores']} cores, torch {record['torch']}. Its matrix-multiply peak "
        f"measured {peaks}. Each pair is baseline → tuned.",
        markdown([speed_row(cell, record["peak_gflops"]) for cell in cells]),
        "What the two paths learn, as mean ± standard deviation over seeds:",
        markdown([quality_row(cell, side) for cell in cells for side in SIDES]),
        f"From {fewer['images']:,} to {more['images']:,} images, an epoch takes "
        f"{more['seconds'] / fewer['seconds']:.1f} times as long. The peak memory of training changes by "
        f"{more['peak_megabytes'] - fewer['peak_megabytes']:+} MB, and the data by "
        f"{more['data_megabytes'] - fewer['data_megabytes']:+.0f} MB.",
    ]
    return "\n\n".join(paragraphs) + "\n"
