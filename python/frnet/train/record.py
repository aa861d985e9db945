"""What is known of a run. A checkpoint holds it, and the card is written from it."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from torch import Tensor

Scores = dict[str, Any]
"""`iou` by name, the true `points` by class id, `mean_iou`, `accuracy`, and `deleted` by name."""


class Reading(NamedTuple):
    """A point of the curves. Any figure may be missing."""

    step: int
    seconds: float
    loss: float | None
    mean_iou: float | None
    accuracy: float | None


@dataclass
class Record:
    """Plain values and tensors only, since a checkpoint is loaded without running any code."""

    config: dict[str, Any]
    description: dict[str, Any]
    training: dict[str, Any]  # the fields of its `Examples`
    held_out: dict[str, Any]
    sweeps_found: int
    origins: dict[str, str]  # the name and hash of the `init` and the `teacher`
    leak: str | None = None  # why the held-out scores are too good, if they are
    init_scores: Scores | None = None  # on the held-out sweeps
    findable: dict[str, Scores] = field(default_factory=dict)  # its scores on other sweeps
    scarce: list[int] = field(default_factory=list)  # the classes that get reminders
    streets: dict[str, Any] | None = None  # the fields of the `Streets` to rehearse on
    start: dict[str, Tensor] | None = None  # with `--init`, the weights before the first step
    blend: float = 1.0
    readings: list[tuple] = field(default_factory=list)
    progress: float = 0.0
    seconds: float = 0.0
    scoring_seconds: float = 0.0
    checking_seconds: float = 0.0
