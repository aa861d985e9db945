"""Whether a fine-tuned model still finds each class that the starting model could."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import frnet
from frnet.train import deploy
from frnet.train.examples import Examples
from frnet.train.record import Record, Scores
from frnet.train.streets import Streets

# A class with a smaller share of the labelled points is missing from most batches.
SCARCE_SHARE = 0.01
# Fewer points than this, or a smaller fall of the IoU, tell nothing.
LEAST_POINTS = 50
LEAST_FALL = 0.05
# Under this IoU, the starting model has too little to lose for a halving to show.
LEAST_FOUND = 2 * LEAST_FALL
CHECKED_STREETS = 6
# Of a class's points, the share that must have one label for that to count as the same class.
LEAST_MATCH = 0.15
HELD_OUT, TRAINING, GENERATED = "held-out sweeps", "training sweeps", "generated streets"


class Check(NamedTuple):
    """A class's IoU on some sweeps, and the share of it that is deleted from the obstacles."""

    name: str
    sweeps: str
    before: float
    after: float
    deleted_before: float | None = None  # the first release's checkpoints lack it
    deleted_after: float | None = None

    def covers(self) -> bool:
        return self.before >= LEAST_FOUND or self.is_lost()

    def is_lost(self) -> bool:
        return self.after < min(self.before / 2, self.before - LEAST_FALL)


def study_start(
    start: frnet.FRNet,
    listed: NDArray[np.uint8] | None,
    training: Examples,
    held_out: Examples,
    record: Record,
) -> NDArray[np.uint8]:
    """Records what `start` finds, and gives the new class of each of its labels.

    Those are the `listed` ones, or else follow from the names and from what it finds.
    """
    names = record.description["class_names"]
    counts = deploy.confusion(start, training.richest())
    translation = listed
    if translation is None:
        translation = matches(counts.T)
        for label, name in enumerate(start.class_names):
            if name in names:
                translation[label] = names.index(name)
    record.findable[TRAINING] = start_scores(start, counts, translation, names)
    if held_out:
        counts = deploy.confusion(start, held_out)
        record.init_scores = start_scores(start, counts, translation, names)
    return translation


def plan_reminders(
    start: frnet.FRNet, translation: NDArray[np.uint8], training: Examples, record: Record
) -> None:
    """Records the scarce classes, and generated streets if `start` knows something in them.

    Each kind of thing in the streets goes with `start`'s class of its name, or else with its label.
    """
    record.scarce = np.flatnonzero(training.shares() < SCARCE_SHARE).tolist()
    streets = Streets(list(range(deploy.IDS)), start.description["intensity_max"], CHECKED_STREETS)
    counts = deploy.confusion(start, streets)
    merged = counts @ merger(translation)
    classes = matches(merged)
    for kind, name in enumerate(frnet.classes("demo").names):
        if name in start.class_names:
            classes[kind] = translation[start.class_names.index(name)]
    if (classes[merged.any(1)] != frnet.NO_LABEL).any():
        record.streets = vars(streets) | {"classes": classes.tolist()}
        names = record.description["class_names"]
        record.findable[GENERATED] = start_scores(
            start, merger(classes).T @ counts, translation, names
        )


def start_scores(
    start: frnet.FRNet, counts: NDArray[np.int64], translation: NDArray[np.uint8], names: list[str]
) -> Scores:
    """`counts` has a row for each new class, and a column for each of `start`'s own."""
    scores = deploy.scores_of(counts @ merger(translation), names)
    return scores | deploy.deleted(start, counts, names)


def merger(classes: NDArray[np.uint8]) -> NDArray[np.int64]:
    """Multiplying by it adds up the columns that have one class."""
    return np.eye(deploy.IDS, dtype=np.int64)[classes]


def matches(counts: NDArray[np.int64]) -> NDArray[np.uint8]:
    """For each row of a confusion matrix, the column with the best IoU, or else `NO_LABEL`."""
    rows, columns = counts.sum(1, keepdims=True), counts.sum(0)
    best = (counts / np.maximum(rows + columns - counts, 1)).argmax(1)
    is_match = counts[range(len(counts)), best] > LEAST_MATCH * rows[:, 0]
    return np.where(is_match, best, frnet.NO_LABEL).astype(np.uint8)


def checks(
    model: frnet.FRNet, training: Examples, held_out: Scores | None, record: Record
) -> list[Check]:
    """Each class is checked on all real sweeps that hold it.

    For a scarce class, generated ones stand in for held-out ones that do not cover it.
    """
    names = record.description["class_names"]
    after = {HELD_OUT: held_out} if held_out else {}
    if TRAINING in record.findable:
        after[TRAINING] = deploy.score(model, training.richest(), names)
    if record.streets and record.scarce:
        after[GENERATED] = deploy.score(model, Streets(**record.streets), names)
    before = record.findable | {HELD_OUT: record.init_scores}
    found = []
    for index, name in enumerate(names):
        needs_streets = index in record.scarce
        for sweeps, new in after.items():
            old = before[sweeps]
            if not old or new["points"][index] < LEAST_POINTS:
                continue
            deleted = old.get("deleted", {}).get(name), new["deleted"][name]
            check = Check(name, sweeps, old["iou"][name], new["iou"][name], *deleted)
            if sweeps != GENERATED or needs_streets:
                found.append(check)
            if sweeps == HELD_OUT and check.covers():
                needs_streets = False
    return found


def coverage(checks: list[Check], name: str) -> set[str]:
    """The sweeps on which a loss of this class would show."""
    return {each.sweeps for each in checks if each.name == name and each.covers()}


def caveats(checks: list[Check], names: list[str]) -> list[str]:
    """What passing the checks does not show."""
    found = []
    if generated := [name for name in names if coverage(checks, name) == {GENERATED}]:
        found.append(
            f"not checked on real sweeps: {', '.join(generated)}. Training rehearses generated "
            "streets, so a class can pass there and still be lost on yours; --validate on sweeps "
            "in which the starting model finds it"
        )
    if unchecked := [name for name in names if not coverage(checks, name)]:
        found.append(
            "not checked, for lack of points that the starting model finds: " + ", ".join(unchecked)
        )
    return found
