"""How much of a run's steps or minutes is spent, over all of its sittings."""

import math
import time

from frnet.train import STARTED

DEFAULT_MINUTES = 10.0
# Chosen by cross-validation: see docs/background/training.md.
TUNING_STEPS = 300


class Budget:
    def __init__(self, minutes: float | None, steps: int | None) -> None:
        self.is_default = not (minutes or steps)
        self.seconds = 60 * (DEFAULT_MINUTES if self.is_default else minutes or math.inf)
        self.steps = steps or math.inf
        self.earlier_seconds = 0.0  # before the last interruption
        self.reserved_seconds = 0.0  # for scoring and writing the result
        self.start_training(0.0)

    def shorten_for_tuning(self, steps_per_pass: float) -> None:
        """Unless the user gave one. Going over a few sweeps again and again only fits their places."""
        if self.is_default:
            self.steps = max(TUNING_STEPS, math.ceil(steps_per_pass))

    def elapsed(self) -> float:
        return self.earlier_seconds + time.monotonic() - STARTED

    def left(self) -> float:
        return self.seconds - self.reserved_seconds - self.elapsed()

    def start_training(self, progress: float) -> None:
        """What remains of the schedule is spread over the time that remains."""
        self.first_progress = progress
        self.first_second = self.elapsed()

    def progress(self, step: int) -> float:
        """From 0 to 1, by the steps or by the clock, whichever is further on."""
        left = self.left()
        if left <= 0:
            return 1.0
        spent = self.elapsed() - self.first_second
        if math.isinf(left):
            return min(step / self.steps, 1.0)
        by_clock = self.first_progress + (1 - self.first_progress) * spent / (spent + left)
        return min(max(by_clock, step / self.steps), 1.0)
