"""Plain progress lines for a sweep, read off its checkpoints.

They suit a terminal, a log and a notebook alike.
"""

import json
import time
from collections.abc import Collection

from safetensors import SafetensorError, safe_open

from apn_lab.runs.run import Run
from apn_lab.runs.store import Store
from apn_lab.system.console import Say, duration

SECONDS_BETWEEN_LINES = 20
NOT_LOSSES = ("epoch", "seconds")  # in a row of curves


class Progress:
    def __init__(self, runs: list[Run], store: Store, say: Say) -> None:
        self.runs = runs
        self.store = store
        self.say = say
        self.left_at_start = self.work_left(runs)
        self.started = time.monotonic()
        self.last_line = self.started
        self.epochs_told: dict[Run, int] = {}
        for run in runs:
            epochs = self.epochs_done(run)
            if epochs:
                say(f"{run.key}: resumed from its checkpoint after epoch {epochs}")

    def curves(self, run: Run) -> list[dict[str, float]]:
        """Read from the checkpoint's header alone. The run itself reports a damaged checkpoint."""
        try:
            with safe_open(self.store.checkpoint_path(run), "numpy") as file:
                return list(json.loads(file.metadata()["notes"])["curves"])
        except (LookupError, OSError, SafetensorError, TypeError, ValueError):
            return []

    def epochs_done(self, run: Run) -> int:
        return len(self.curves(run))

    def say_losses(self, runs: Collection[Run]) -> None:
        """A line for each run that has finished another epoch."""
        for run in runs:
            curves = self.curves(run)
            if len(curves) <= self.epochs_told.get(run, 0):
                continue
            self.epochs_told[run] = len(curves)
            last = curves[-1]
            losses = [f"{name} {last[name]:.4g}" for name in last if name not in NOT_LOSSES]
            self.say(
                f"  {run.key}, epoch {len(curves)} of {run.config.epochs}: {', '.join(losses)}"
            )

    def work_left(self, runs: Collection[Run]) -> float:
        """The work that `runs` still need. Scoring counts as one more epoch."""
        return sum(run.cost * (1 - self.epochs_done(run) / (run.config.epochs + 1)) for run in runs)

    def tick(self, unfinished: Collection[Run]) -> None:
        """Say how far the sweep is, unless the last line is recent."""
        now = time.monotonic()
        if now - self.last_line < SECONDS_BETWEEN_LINES:
            return
        self.last_line = now
        left = self.work_left(unfinished)
        share = 1 - left / sum(run.cost for run in self.runs)
        finished = len(self.runs) - len(unfinished)
        line = f"{finished} of {len(self.runs)} runs finished, {share:.0%} of the work"
        done_since_start = self.left_at_start - left
        if done_since_start > 0:
            line += f", about {duration(left * (now - self.started) / done_since_start)} left"
        self.say(line)
        self.say_losses(unfinished)
