"""`make bench`. It writes results/bench.json and results/kernels.json, and prints the tables of docs/speed.md."""

import json

from apn_core.files import write_atomically
from apn_lab.cli.commands import from_nothing, profile
from apn_lab.system import paths
from benchmarks import kernels, measure, report

if __name__ == "__main__":
    results = profile("full").store.kept
    with from_nothing(folder := paths.build() / "bench"):
        write_atomically(results / "bench.json", json.dumps(record := measure.measure(folder), indent=1) + "\n")
        write_atomically(results / "kernels.json", json.dumps(timings := kernels.measure(), indent=1) + "\n")
    print(report.report(record), kernels.report(timings), f"The records are in {results}", sep="\n")
