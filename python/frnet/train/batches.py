"""The endless series of a run's batches, each of which follows from the seed and its step."""

import math
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from frnet import oracle
from frnet.reference_model import Config
from frnet.train.augment import augmented
from frnet.train.examples import Examples
from frnet.train.mosaic import Example, Focus, Mosaic, Pool, Shape, Sweep, prepare
from frnet.train.streets import STREETS, Streets

CPU_PIXELS, CPU_STRIP_COLUMNS = 8192, 48
GPU_PIXELS, GPU_STRIP_COLUMNS = 131_072, 256
EARLY_ROWS = 48
POOL_SIZE = 16
# This many sweeps in a row show one place, and teach little more than one of them does.
SWEEPS_PER_PLACE = 10
# Beside those, the pool has these sweeps, whose strips are aimed at the scarce classes.
REMINDERS, STEPS_PER_REMINDER = 3, 16
LEAST_REMINDER_POINTS = 20
# And these generated streets, on which the model rehearses what it knew at the start.
REHEARSALS, STEPS_PER_REHEARSAL = 8, 8
# Their labels count for less than true ones, by which the loss also tells them apart.
STREET_DISCOUNT = 4
LEAST_BATCH_POINTS = 32


@dataclass
class Syllabus:
    """What there is to learn from."""

    examples: Examples
    sensor: oracle.Sensor
    focus: Focus
    seed: int
    augments: bool
    scarce: list[int]  # the classes that would be forgotten without reminders
    streets: Streets | None  # if the starting model knows something in them

    @cached_property
    def round(self) -> NDArray[np.int64]:
        """Every example. Those of a very short recording come again, so that each place counts."""
        lengths = np.array(list(self.examples.sweeps_by_recording.values()))
        repeats = np.maximum(np.rint(SWEEPS_PER_PLACE / lengths), 1).astype(int)
        repeats //= np.gcd.reduce(repeats)
        return np.arange(len(self.examples)).repeat(repeats.repeat(lengths))

    def sweep(self, number: int) -> Sweep:
        epoch, place = divmod(number, len(self.round))
        order = np.random.default_rng([self.seed, 0, epoch]).permutation(self.round)
        return self.prepared(self.examples[order[place]], [self.seed, 1, number])

    def holders(self) -> list[list[int]]:
        """For each scarce class that some examples hold, those examples."""
        found = (self.examples.holding(each, LEAST_REMINDER_POINTS) for each in self.scarce)
        return [each for each in found if each]

    def reminder(self, number: int) -> Sweep:
        """A generated street or an example that holds a scarce class, each half of the time."""
        rng = np.random.default_rng([self.seed, 3, number])
        holders = self.holders()
        if self.streets and (not holders or rng.random() < 0.5):
            example = self.street(rng)
        else:
            example = self.examples[rng.choice(holders[rng.integers(len(holders))])]
        return self.aimed(self.prepared(example, [self.seed, 4, number]))

    def rehearsal(self, number: int) -> Sweep:
        street = self.street(np.random.default_rng([self.seed, 5, number]))
        return self.prepared(street, [self.seed, 6, number])

    def street(self, rng: np.random.Generator) -> Example:
        """One with labels, and none of those that check the model."""
        assert self.streets
        while True:
            example = self.streets[int(rng.integers(len(self.streets), STREETS))]
            example.targets[:, 1] //= STREET_DISCOUNT
            if example.targets[:, 1].any():
                return example

    def prepared(self, example: Example, seed: list[int]) -> Sweep:
        points, targets = example
        if self.augments:
            points = augmented(points, np.random.default_rng(seed))
        return prepare(points, targets, self.sensor, self.focus)

    def aimed(self, sweep: Sweep) -> Sweep:
        """Each scarce class that it holds gets an equal share of its strips."""
        classes, shares = sweep.targets[:, :, 0].T
        is_scarce = np.isin(classes, self.scarce) & (shares > 0)
        if not is_scarce.any():
            return sweep
        grid, classes = self.sensor.frustum, classes[is_scarce]
        pixels = oracle.project(sweep.points[is_scarce], self.sensor, grid)
        rows, columns = np.divmod(pixels, grid[1])
        odds = np.bincount(columns, 1 / np.bincount(classes)[classes], grid[1])
        return replace(sweep, column_odds=odds / odds.sum(), busiest_row=float(np.median(rows)))


@dataclass
class Batches(IterableDataset[Mosaic]):
    """From the step `first` on. Workers take turns, and each prepares sweeps of its own."""

    syllabus: Syllabus
    shape: Shape
    steps_per_sweep: float
    first: int

    def __iter__(self) -> Iterator[Mosaic]:
        syllabus, worker = self.syllabus, get_worker_info()
        turn, workers = (worker.id, worker.num_workers) if worker else (0, 1)

        def series(make: Callable[[int], Sweep]) -> Callable[[int], Iterator[Sweep]]:
            return lambda start: map(make, count(start * workers + turn, workers))

        pools = [Pool(series(syllabus.sweep), POOL_SIZE, self.steps_per_sweep)]
        if syllabus.scarce and (syllabus.streets or syllabus.holders()):
            pools.append(Pool(series(syllabus.reminder), REMINDERS, STEPS_PER_REMINDER))
        if syllabus.streets:
            pools.append(Pool(series(syllabus.rehearsal), REHEARSALS, STEPS_PER_REHEARSAL))
        for step in count(self.first + turn, workers):
            sweeps = [sweep for pool in pools for sweep in pool.at(step // workers)]
            yield self.mosaic(sweeps, np.random.default_rng([syllabus.seed, 2, step]))

    def mosaic(self, sweeps: list[Sweep], rng: np.random.Generator) -> Mosaic:
        for _ in range(100):
            batch = Mosaic(sweeps, self.shape, rng)
            if batch.labelled_points >= LEAST_BATCH_POINTS:
                return batch
        raise ValueError("the sweeps have too few labelled points to train on; give denser ones")

    def made_ahead(self, workers: int, *, pinned: bool) -> Iterator[Mosaic]:
        """By that many processes, so that a GPU does not wait for them. With none, on demand."""
        loader: DataLoader[Any] = DataLoader(
            self, None, num_workers=workers, pin_memory=pinned, worker_init_fn=leave_process_group
        )
        return iter(loader)


def leave_process_group(_: int) -> None:
    """Ctrl-C must reach only the trainer, which needs one more batch before it saves."""
    os.setpgrp()


def batch_shapes(config: Config, points_per_cell: float, *, is_cpu: bool) -> tuple[Shape, Shape]:
    """Early batches are low strips with few points a cell. Late ones have every row, and more."""
    coarsest = 2 ** (len(config.blocks) - 1)
    pixels = CPU_PIXELS if is_cpu else GPU_PIXELS
    strip_columns = min(CPU_STRIP_COLUMNS if is_cpu else GPU_STRIP_COLUMNS, config.cols)

    def shape(rows: int, points: float) -> Shape:
        rows = min(math.ceil(rows / coarsest) * coarsest, config.rows)
        strips = max(round(pixels / rows / strip_columns), 2)
        columns = math.ceil(strips * strip_columns / coarsest) * coarsest
        return Shape(rows, columns, strips, min(max(round(points), 2), 16))

    early = shape(EARLY_ROWS, math.sqrt(points_per_cell))
    return early, shape(config.rows, 0.7 * points_per_cell)
