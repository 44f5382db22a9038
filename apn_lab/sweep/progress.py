"""Plain progress lines for a sweep. They read the same in a terminal, a log and a notebook."""

import time
from collections.abc import Callable, Iterable
from typing import Any

from apn_lab.runs.run import Run

SECONDS_BETWEEN_LINES = 20


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


class Progress:
    def __init__(self, runs: Iterable[Run], say: Callable[[str], None]) -> None:
        self.say = say
        self.costs = {run.key: run.cost for run in runs}
        self.shares = dict.fromkeys(self.costs, 0.0)
        self.work = 0.0  # done by this command, so not what checkpoints or other commands supplied
        self.started = self.last_line = time.monotonic()

    def hear(self, key: str, message: dict[str, Any]) -> None:
        if "warning" in message:
            self.say(f"{key}: {message['warning']}")
        elif self.shares[key] < 1:
            share = message["progress"]
            if not message.get("first"):
                self.work += max(share - self.shares[key], 0) * self.costs[key]
            elif share > 0:
                self.say(f"{key}: resumed from its checkpoint at {share:.0%}")
            self.shares[key] = share

    def finish(self, key: str, ran: bool) -> None:
        self.work += ran * (1 - self.shares[key]) * self.costs[key]
        self.shares[key] = 1.0

    def line(self) -> str:
        left = sum(cost * (1 - self.shares[key]) for key, cost in self.costs.items())
        finished = sum(share == 1 for share in self.shares.values())
        text = f"{finished} of {len(self.costs)} runs finished, {1 - left / sum(self.costs.values()):.0%} of the work"
        if not self.work:
            return text
        return f"{text}, about {duration(left * (time.monotonic() - self.started) / self.work)} left"

    def tick(self, note: str = "") -> None:
        if time.monotonic() - self.last_line >= SECONDS_BETWEEN_LINES:
            self.last_line = time.monotonic()
            self.say(self.line() + note)
