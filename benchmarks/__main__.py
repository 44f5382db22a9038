"""`make bench`. It rewrites results/bench.json, which docs/speed.md quotes."""

import json
import os

from apn_lab.system import paths
from apn_lab.system.files import write_atomically
from benchmarks import speed

if __name__ == "__main__":
    os.environ["APN_DEVICE"] = "cpu"
    record = speed.measure()
    print(speed.report(record))
    if os.environ.get("APN_OUTPUT"):  # the checkout is then only read
        write_atomically(paths.build() / "bench" / "bench.json", json.dumps(record, indent=1) + "\n")
    else:
        write_atomically(paths.RESULTS / "bench.json", json.dumps(record, indent=1) + "\n")
