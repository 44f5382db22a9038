"""`python -m apn_lab grid` on other runs: small_grid.py FOLDER RUNS_AS_JSON."""

import json
import sys

from helpers import store_in

from apn_lab.cli import commands
from apn_lab.cli.main import main
from apn_lab.runs.run import Run
from apn_lab.sweep import sweep

store, runs = store_in(sys.argv[1]), [Run.from_dict(run) for run in json.loads(sys.argv[2])]
commands.train_missing = lambda _: print(sweep(runs, store))
sys.exit(main(["grid"]))
