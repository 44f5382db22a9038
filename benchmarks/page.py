"""`python -m benchmarks.page` writes the tables of docs/speed.md from the records in results/.

Each goes between `<!-- NAME -->` and `<!-- end -->`, where NAME is one of `TABLES`.
"""

import json
import re
from collections.abc import Callable, Iterable
from typing import Any

from apn_lab.runs.store import Record
from apn_lab.system import paths
from apn_lab.system.files import write_atomically

PAGE = paths.ROOT / "docs" / "speed.md"
BLOCK = re.compile(r"<!-- ([a-z ]+) -->\n.*?<!-- end -->", re.DOTALL)


def cell(value: Any) -> str:
    """A small measurement keeps one decimal."""
    if isinstance(value, str):
        return value
    if isinstance(value, float) and value < 10:
        return f"{value:.1f}"
    return f"{value:,.0f}"


def table(header: list[str], rows: Iterable[Iterable[Any]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(cell, line))} |" for line in lines)


def whole_runs(record: Record) -> str:
    rows = []
    for row in record["rows"]:
        times = [row["plain"]["seconds"], row["ours"]["seconds"]]
        rows.append([row["size"], row["images"], *times, row["ours"]["precision"]])
    return table(["size", "training images", "plain, seconds a run", "ours", "our precision"], rows)


def steps(record: Record) -> str:
    header = ["size", "constraints", "a step: written out, ms", "ours"]
    header += ["a scoring pass: written out, ms", "ours"]
    rows = []
    for row in record["rows"]:
        times = [*row["step_ms"].values(), *row["scoring_ms"].values()]
        rows.append([row["size"], row["constraints"], *times])
    return table(header, rows)


def stacking(record: Record) -> str:
    header = ["recipe", "size", "a run's step: in turn, ms", f"stacked by {record['stacked_runs']}"]
    rows = [[row["recipe"], row["size"], *row["step_ms"].values()] for row in record["stacking"]]
    return table(header, rows)


def chart(record: Record) -> str:
    header = ["queries: members × (inner + leaves)", "chart", "sentences a second", "MB"]
    rows = []
    for row in record["training"]:
        rows.append([row["queries"], row["chart"], row["rate"], row["megabytes"]])
    return table(header, rows)


def one_sentence(record: Record) -> str:
    times = record["one_sentence_ms"]
    rows = [[length, *by_chart.values()] for length, by_chart in times.items()]
    return table(["up and down one sentence, ms", *next(iter(times.values()))], rows)


def many_sentences(record: Record) -> str:
    header = ["call", "sentences a second of CPU time", "a second of the wall clock"]
    rows = [[call, rates["cpu"], rates["wall"]] for call, rates in record["rates"].items()]
    return table(header, rows)


def pictures(record: Record) -> str:
    rows = []
    for row in record["training"]:
        model = f"`{row['model']}`{'' if row['trained'] else ', untrained'}"
        rows.append([model, row["chart"], row["rate"], row["megabytes"]])
    return table(["model", "chart", "images a second", "MB"], rows)


def picture_profile(record: Record) -> str:
    by_model = record["profile"]
    parts = next(iter(by_model.values()))
    rows = [[part, *(shares[part] for shares in by_model.values())] for part in parts]
    return table(["per cent of a step", *(f"`{name}`" for name in by_model)], rows)


def usage(record: Record) -> str:
    rows = []
    for call, times in record["seconds"].items():
        for given, seconds in times.items():
            time = f"{cell(1000 * seconds)} ms" if seconds < 1 else f"{cell(seconds)} s"
            rows.append([f"`{call}`", given, time])
    return table(["call", "input", "time"], rows)


def reading(record: Record) -> str:
    header = ["a 12-megapixel page of 100 digits", "seconds"]
    return table(header, [["the first", record["first"]], ["each later one", record["later"]]])


def redrawing(record: Record) -> str:
    models = [name for name in record if name != "device"]
    rows = [[f"`{name}`", record[name]["median_ms"]] for name in models]
    return table(["model", "median redraw, ms"], rows)


def gpu_rates(record: Record) -> str:
    settings = ("device", "workers", "fast_path")
    models = [name for name in record["rates"][0] if name not in settings]
    rows = []
    for row in record["rates"]:
        rates = [row[name] if isinstance(row[name], float) else "–" for name in models]
        rows.append([record[row["device"]], row["workers"], row.get("fast_path", "off"), *rates])
    return table(["device", "processes", "`APN_FAST`", *(f"`{name}`" for name in models)], rows)


def fast_path(record: Record) -> str:
    if "paths" not in record:
        return "**The fast path has not been run on a GPU, so its figures are not measured.**"
    columns = record["paths"]
    labels = max(columns.values(), key=len)
    rows = [[label, *(cells.get(label, "") for cells in columns.values())] for label in labels]
    return table([f"`APN_FAST` on {record['cuda']}", *columns], rows)


# For each mark on the page: the record, and what makes its table.
TABLES: dict[str, tuple[str, Callable[[Record], str]]] = {
    "usage": ("usage_speed", usage),
    "many sentences": ("parse_speed", many_sentences),
    "reading": ("reading_speed", reading),
    "redrawing": ("redraw", redrawing),
    "whole runs": ("bench", whole_runs),
    "steps": ("step_speed", steps),
    "stacking": ("step_speed", stacking),
    "chart": ("grammar_speed", chart),
    "one sentence": ("grammar_speed", one_sentence),
    "pictures": ("picture_speed", pictures),
    "picture profile": ("picture_speed", picture_profile),
    "gpu rates": ("gpu_speed", gpu_rates),
    "fast path": ("gpu_speed", fast_path),
}


def block(mark: str) -> str:
    """A table, and under it the hardware and a link to its record."""
    name, make_table = TABLES[mark]
    record = json.loads((paths.RESULTS / f"{name}.json").read_bytes())
    made_on = [record.get("device") or record["cuda"]]
    if "cores" in record:
        made_on.append(f"{record['cores']} cores")
    if "torch" in record:
        made_on.append(f"torch {record['torch']}")
    parts = [f"<!-- {mark} -->", make_table(record)]
    if parts[-1].startswith("|"):
        parts.append(f"[The record](../results/{name}.json): {', '.join(made_on)}.")
    return "\n\n".join([*parts, "<!-- end -->"])


def rewritten(text: str) -> str:
    if sorted(BLOCK.findall(text)) != sorted(TABLES):
        raise ValueError(f"the page must mark each of these once: {', '.join(TABLES)}")
    return BLOCK.sub(lambda match: block(match[1]), text)


if __name__ == "__main__":
    write_atomically(PAGE, rewritten(PAGE.read_text("utf-8")))
