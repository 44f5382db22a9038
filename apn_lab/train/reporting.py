"""Lines that tell a person how training goes: the losses, and the time left."""

import time
from collections.abc import Callable

from apn_lab.system.console import Say, duration

FIRST_SECONDS = 3  # of training, which are timed for the first line
QUIET_SECONDS = 15  # between two later lines


class Reporter:
    """Hears of every step, and now and then says a line."""

    def __init__(self, epochs: int, say: Say) -> None:
        self.epochs = epochs
        self.say = say
        # The clock starts after the first step, which is slow while torch warms up.
        self.started: float | None = None
        self.done_at_start = 0.0
        self.next_line = 0.0

    def __call__(self, done: float, losses: Callable[[], dict[str, float]]) -> None:
        """`done` epochs are over. `losses` makes a GPU wait, so it is called only for a line."""
        if self.started is None:
            self.started = time.monotonic()
            self.done_at_start = done
            self.next_line = self.started + FIRST_SECONDS
            is_due = False
        else:
            is_due = time.monotonic() >= self.next_line
        is_last = done == self.epochs
        if not is_due and not is_last:
            return

        terms = ", ".join(f"{name} {value:.4g}" for name, value in losses().items())
        line = f"  {done:.2f} of {self.epochs} epochs; loss: {terms}"
        now = time.monotonic()
        if not is_last:
            seconds_an_epoch = (now - self.started) / (done - self.done_at_start)
            line += f"; about {duration(seconds_an_epoch * (self.epochs - done))} of training left"
        self.say(line)
        self.next_line = now + QUIET_SECONDS
