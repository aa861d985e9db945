"""Sweeps as the network sees them, with their targets, kept on disk for the length of a run.

So a teacher labels each sweep once, and a bag's frames can be drawn in any order.
"""

import hashlib
import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

import frnet
from frnet import _native, _warnings
from frnet.evaluate import Groups, Scorer, read_truth
from frnet.train.mosaic import Example, Targets, certain_targets
from frnet.train.recordings import Frame, Recording

log = logging.getLogger("frnet.train")

# A teacher's likeliest classes hold nearly all of its probability.
TEACHER_CLASSES = 3
LEAST_LABELLED_POINTS = 32
REPORT_SECONDS = 20
# For each class, `richest` takes sweeps until it has this many of its points, or of them.
RICH_POINTS, MOST_RICH_SWEEPS = 1000, 4


class TooFewLabels(ValueError):
    """A sound sweep has next to nothing to teach."""


class Labeller:
    """Makes examples of clouds, as `setup` would place, crop and scale them."""

    def __init__(
        self, setup: _native.Setup, source: Groups | frnet.FRNet, *, minds_intensity: bool
    ) -> None:
        self.setup = setup
        self.source = source
        self.minds_intensity = minds_intensity
        self.class_names = source.names if isinstance(source, Groups) else source.class_names
        self.warnings = _warnings.OncePerSource()
        self.teacher_hash = None
        if isinstance(source, Groups):
            # Only for the warning of `frnet eval`, that the ids may be another data set's.
            self.id_checker = Scorer(source, source.names)
        else:
            self.teacher_hash = source.model_sha256

    def __call__(self, cloud: frnet.Cloud) -> Example:
        (points, rows, _), hints = _native.network_points(self.setup, cloud._input())
        # A new network learns whatever range its intensity has.
        hints = [hint for hint in hints if self.minds_intensity or "intensity" not in hint]
        self.warnings.show(cloud.warnings + hints, "")
        if not rows:
            raise ValueError("it has no usable point")
        targets = self.targets(cloud, np.frombuffer(rows, np.uint32))
        if np.count_nonzero(targets[:, 1, 0]) < LEAST_LABELLED_POINTS:
            raise TooFewLabels(f"it has under {LEAST_LABELLED_POINTS} usable points of any class")
        return Example(np.frombuffer(points, np.float32).reshape(-1, 4), targets)

    def targets(self, cloud: frnet.Cloud, rows: NDArray[np.uint32]) -> Targets:
        if isinstance(self.source, Groups):
            truth = read_truth(cloud.name, len(cloud))[rows]
            self.id_checker.add(truth, np.zeros_like(truth))
            groups = self.source.of_truth(truth)
            return certain_targets(groups, groups != frnet.NO_LABEL)
        result = self.source(cloud, probabilities=True, warn=False)
        self.warnings.show(result.warnings, "")
        assert result.probabilities is not None
        probabilities = torch.from_numpy(result.probabilities.take(rows, 0)).nan_to_num_()
        shares, classes = probabilities.topk(min(TEACHER_CLASSES, len(self.class_names)))
        return torch.stack([classes.byte(), (255 * shares).round().byte()], 1).numpy()


@dataclass
class Examples:
    """Files in `folder`. The other fields are plain values, which a checkpoint can hold."""

    folder: Path
    names: list[str] = field(default_factory=list)
    sweeps_by_recording: dict[str, int] = field(default_factory=dict)
    points_by_class: list[int] = field(default_factory=list)
    point_hashes: list[str] = field(default_factory=list)  # one for each sweep, to find copies
    losses: list[str] = field(default_factory=list)  # what could not be read, and why
    points_by_sweep: list[list[int]] = field(default_factory=list)  # and by class

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, index: int) -> Example:
        with np.load(self.folder / self.names[index]) as arrays:
            return Example(arrays["points"], arrays["targets"])

    def sample(self, count: int) -> list[Example]:
        return [self[index] for index in range(0, len(self), math.ceil(len(self) / count))]

    def shares(self) -> NDArray[np.float64]:
        """Each class's, of the labelled points."""
        return np.divide(self.points_by_class, sum(self.points_by_class))

    def holding(self, class_id: int, points: int) -> list[int]:
        """The sweeps with at least that many points of the class."""
        return [k for k, counts in enumerate(self.points_by_sweep) if counts[class_id] >= points]

    def richest(self) -> "Examples":
        """To score on: a few sweeps that between them hold enough of each class, if any do."""
        counts = np.array(self.points_by_sweep)
        chosen: list[int] = []
        for class_id in np.argsort(self.points_by_class):
            points = counts[:, class_id]
            for index in np.argsort(-points)[:MOST_RICH_SWEEPS]:
                if points[index] and index not in chosen and points[chosen].sum() < RICH_POINTS:
                    chosen.append(index)
        return Examples(self.folder, [self.names[index] for index in chosen])

    def add(self, recording: str, frame: Frame, labeller: Labeller) -> None:
        """Keeps an interrupted run's file, if the same teacher made it from the same cloud."""
        source = frame.file.stat()
        identity = frame.name, source.st_size, source.st_mtime_ns, labeller.teacher_hash
        path = self.folder / f"{hashlib.sha256(ascii(identity).encode()).hexdigest()[:24]}.npz"
        if not (labeller.teacher_hash and path.exists()):
            cloud = frame.read()
            try:
                points, targets = labeller(cloud)
            except ValueError as error:
                # Only the reader's own errors name the sweep.
                raise type(error)(f"{frame.name}: {error}") from None
            np.savez(self.folder / "partial.npz", points=points, targets=targets)
            (self.folder / "partial.npz").replace(path)
        self.names.append(path.name)
        self.sweeps_by_recording[recording] = self.sweeps_by_recording.get(recording, 0) + 1
        points, targets = self[-1]
        self.point_hashes.append(hashlib.sha256(points.tobytes()).hexdigest()[:24])
        counts = np.bincount(targets[targets[:, 1, 0] > 0, 0, 0], None, len(self.points_by_class))
        self.points_by_class = (counts + self.points_by_class).tolist()
        self.points_by_sweep.append(counts.tolist())


def gather(
    recordings: list[Recording],
    labeller: Labeller,
    folder: Path,
    *,
    columns: int | str | None,
    most: int,
    seconds: float,
    before_reading: Callable[[Path], None] = lambda _: None,
) -> Examples:
    """Up to `most` sweeps, evenly spread, and fewer if they would take over `seconds`."""
    examples = Examples(folder, points_by_class=[0] * len(labeller.class_names))
    started = reported = time.monotonic()
    total = left = sum(len(recording.frames) for recording in recordings)
    labelling_seconds = 0.0
    credit = 1.0  # a sweep is taken whenever this reaches 1
    failures = []
    for recording in recordings:
        if recording.topic:  # a bag is read before it gives a frame, and may give none
            before_reading(recording.files[0])
        for frame in recording.readers(columns, examples.losses.append):
            now = time.monotonic()
            if len(examples) >= most or (examples and now > started + seconds):
                break
            if credit >= 1:
                before_reading(frame.file)
                try:
                    examples.add(recording.name, frame, labeller)
                    credit -= 1
                except ValueError as error:
                    failures.append(str(error))
                    if not isinstance(error, TooFewLabels):
                        examples.losses.append(failures[-1])
                labelling_seconds += time.monotonic() - now
            left -= 1
            room = float(most - len(examples))
            if examples:
                room = min(room, (started + seconds - now) * len(examples) / labelling_seconds)
            credit += min(room / max(left, 1), 1)
            if now > reported + REPORT_SECONDS:
                log.info("at sweep %d of %d; %d are ready", total - left, total, len(examples))
                reported = now
    if failures and not examples:
        raise ValueError(f"no sweep can be used; the first is {failures[0]}")
    if failures:
        log.warning("left out %d sweeps that cannot be used, first %s", len(failures), failures[0])
    return examples
