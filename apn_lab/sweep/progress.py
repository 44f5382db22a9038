"""Plain progress lines for a sweep, read off its checkpoints. They suit a terminal, a log and a notebook alike."""

import json
import time
from collections.abc import Collection

from safetensors import SafetensorError, safe_open

from apn_lab.runs.run import Run
from apn_lab.runs.store import Store
from apn_lab.system.console import Say, duration

SECONDS_BETWEEN_LINES = 20


class Progress:
    def __init__(self, runs: list[Run], store: Store, say: Say) -> None:
        self.runs, self.store, self.say = runs, store, say
        self.left_at_start = self.left(runs)
        self.started = self.last_line = time.monotonic()
        say(f"Making {len(runs)} runs")
        for run in filter(self.epochs_done, runs):
            say(f"{run.key}: resumed from its checkpoint after epoch {self.epochs_done(run)}")

    def epochs_done(self, run: Run) -> int:
        """From the checkpoint's header alone. The run itself says so if its checkpoint is damaged."""
        try:
            with safe_open(self.store.checkpoint_path(run), "numpy") as file:
                return len(json.loads(file.metadata()["notes"])["curves"])
        except (LookupError, OSError, SafetensorError, TypeError, ValueError):
            return 0

    def left(self, runs: Collection[Run]) -> float:
        """The work that `runs` still need. Scoring counts as one more epoch."""
        return sum(run.cost * (1 - self.epochs_done(run) / (run.config.epochs + 1)) for run in runs)

    def tick(self, unfinished: Collection[Run]) -> None:
        if (now := time.monotonic()) - self.last_line < SECONDS_BETWEEN_LINES:
            return
        self.last_line, left = now, self.left(unfinished)
        share, work = 1 - left / sum(run.cost for run in self.runs), self.left_at_start - left
        estimate = (
            f", about {duration(left * (now - self.started) / work)} left" if work > 0 else ""
        )
        finished = len(self.runs) - len(unfinished)
        self.say(f"{finished} of {len(self.runs)} runs finished, {share:.0%} of the work{estimate}")
