"""`python -m apn_lab grid` on other runs: small_grid.py FOLDER RUNS_AS_JSON."""

import json
import sys
from unittest.mock import patch

from helpers import store_in

from apn_lab.cli import commands
from apn_lab.cli.main import main
from apn_lab.runs.run import Run
from apn_lab.sweep import sweep

store = store_in(sys.argv[1])
runs = [Run.from_dict(run) for run in json.loads(sys.argv[2])]
with patch.object(commands, "train_study", lambda _: print(sweep(runs, store))):
    sys.exit(main(["grid"]))
