"""`make bench`. It rewrites results/bench.json, and the measurements in docs/speed.md."""

import json
import os

from apn_lab.system import paths
from apn_lab.system.files import write_atomically
from benchmarks import speed

if __name__ == "__main__":
    os.environ["APN_DEVICE"] = "cpu"
    record, page = speed.measure(), paths.ROOT / "docs" / "speed.md"
    print(speed.report(record))
    if os.environ.get("APN_OUTPUT"):  # the checkout is then only read
        write_atomically(paths.build() / "bench" / "bench.json", json.dumps(record, indent=1) + "\n")
    else:
        write_atomically(paths.RESULTS / "bench.json", json.dumps(record, indent=1) + "\n")
        write_atomically(page, speed.with_report(page.read_text(encoding="utf-8"), record))
