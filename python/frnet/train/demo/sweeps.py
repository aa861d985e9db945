"""Generated sweeps, and which parts of them count the most."""

import subprocess
from collections.abc import Iterator
from itertools import count
from typing import IO

import numpy as np
from numpy.typing import NDArray

from frnet import oracle
from frnet.train.demo.loss import (
    GROUND,
    KIND_OF_PLACE,
    PEDESTRIAN,
    PLACE_OF_CLASS,
    TWO_WHEELERS,
    VEHICLES,
)
from frnet.train.demo.recipes import Recipe
from frnet.train.mosaic import Focus, Sweep, certain_targets, prepare

FOCUS = Focus(rare=(*TWO_WHEELERS, PEDESTRIAN), plain=GROUND)
POOL_SIZE, STEPS_PER_SWEEP = 96, 8
FIRST_SCENE = 1_000_000  # smaller seeds are left to the demo and the tests


def importance(cloud: NDArray[np.float32], classes: NDArray[np.uint8]) -> NDArray[np.floating]:
    """Each point's weight in the loss, up to 1.

    Sparse sweeps and far things have few points, and would otherwise be drowned. A near person or
    vehicle has very many, which would teach that whatever is near and partly seen is one.
    """
    sparseness = np.clip(np.sqrt(25_000 / len(cloud)), 0.5, 1.0)
    reach = np.hypot(cloud[:, 0], cloud[:, 1])
    can_move = classes >= min(VEHICLES)
    return sparseness * np.where(can_move, np.clip(reach / 14, 0.2, 1.0), 0.6)


def seek_outlines(sweep: Sweep) -> None:
    """Draws strips to where the kind often changes along a row, as at railings, poles and people."""
    classes, shares = sweep.targets[sweep.starts, :, 0].T
    kinds = np.where(shares > 0, KIND_OF_PLACE[PLACE_OF_CLASS].numpy()[classes], -1)
    image = np.append(kinds, -1)[sweep.cell_at]
    beside = np.roll(image, 1, axis=1)
    changes = ((image != beside) & (image >= 0) & (beside >= 0)).sum(0)
    odds = sweep.column_odds * (changes + 0.2 * changes.mean() + 0.01)
    sweep.column_odds = odds / odds.sum()


def next_sweep(stream: IO[bytes], sensor: oracle.Sensor | None = None) -> Sweep:
    """Takes one record of the example `sweeps` through the node's pre-processing."""
    if not (size := int.from_bytes(stream.read(4), "little")):
        raise RuntimeError("the scene generator stopped: see Cargo's messages above")
    cloud = np.frombuffer(stream.read(16 * size), "<f4").reshape(-1, 4)
    truth = np.frombuffer(stream.read(size), np.uint8)
    looks_steeply_down = (cloud[:, 2] < -np.hypot(cloud[:, 0], cloud[:, 1])).mean() > 0.01
    sensor = sensor or oracle.SENSORS["qt128" if looks_steeply_down else "ot128"]
    usable = oracle.usable(cloud)
    cloud, truth = cloud[usable], truth[usable]
    targets = certain_targets(truth, True)
    targets[:, 1, 0] = 255 * importance(cloud, truth)
    return prepare(cloud, targets, sensor, FOCUS)


def generated_sweeps(recipe: Recipe, seed: int, first: int) -> Iterator[Sweep]:
    command = ["cargo", "run", "--quiet", "-p", "frnet_models", "--example", "sweeps"]
    command += [str(FIRST_SCENE * seed + first), str(recipe.most_beams)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        for number in count(first):
            sweep = next_sweep(process.stdout, recipe.own_sensor)
            # The first third of the steps learn the large things.
            if number >= recipe.steps / 3 / STEPS_PER_SWEEP + POOL_SIZE:
                seek_outlines(sweep)
            yield sweep
