"""Training batches: strips from several sweeps, side by side in one small image.

Whole frames would cost ten times as much a step, and show the batch norms one scene at a time.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from frnet import oracle
from frnet.reference_model import Frame, Layout

Targets = NDArray[np.uint8]
"""[N, 2, K]: each point's K likeliest classes, then their shares of 255. No label is all zeros."""


def certain_targets(classes: NDArray[np.uint8], is_labelled: NDArray[np.bool_] | bool) -> Targets:
    both = np.stack([classes, np.full_like(classes, 255)], axis=1)
    return (both * np.reshape(is_labelled, (-1, 1)))[:, :, None]


class Example(NamedTuple):
    """A sweep's usable points in the model's frame, as x, y, z and intensity, and their targets."""

    points: NDArray[np.float32]
    targets: Targets


class Shape(NamedTuple):
    rows: int
    columns: int
    strips: int
    points_per_cell: int


class Focus(NamedTuple):
    """The classes that strips seek out, and those that they look past."""

    rare: Collection[int]
    plain: Collection[int]


@dataclass
class Sweep:
    """A pre-processed sweep. Points are in order of cell, and of range within a cell."""

    points: NDArray[np.float32]
    targets: Targets
    starts: NDArray[np.int64]  # for each cell, its first point
    counts: NDArray[np.int64]
    means: NDArray[np.float32]
    cell_at: NDArray[np.int32]  # the grid, with -1 where it is empty
    column_odds: NDArray[np.float64]  # favours the columns that hold rare classes
    busiest_row: float  # the middle of what is not plain


def prepare(
    cloud: NDArray[np.float32], targets: Targets, sensor: oracle.Sensor, focus: Focus
) -> Sweep:
    """The node's pre-processing, for usable points of which some have labels."""
    points = cloud
    if sensor.interpolation[1] > 2:
        points = np.concatenate([cloud, oracle.interpolate(cloud, sensor)])
        targets = np.pad(targets, ((0, len(points) - len(cloud)), (0, 0), (0, 0)))
    height, around = sensor.frustum
    pixels = oracle.project(points, sensor, sensor.frustum)
    # Positive floats sort as their bits do.
    order = np.argsort(pixels << 32 | oracle.squared_range(points).view(np.int32))
    counts = np.bincount(pixels, minlength=height * around)
    cell_at = np.where(counts, np.cumsum(counts > 0) - 1, -1).astype(np.int32)
    counts = counts[counts > 0]
    starts = counts.cumsum() - counts
    points = points.take(order, 0)
    means = (np.add.reduceat(points, starts) / counts[:, None]).astype(np.float32)

    is_labelled = targets[:, 1, 0] > 0
    classes = targets[is_labelled, 0, 0]
    rows, columns = np.divmod(pixels[is_labelled], around)
    rare = np.bincount(columns[np.isin(classes, list(focus.rare))], minlength=around)
    odds = (1.0 + (rare > 10)) * (np.bincount(columns, minlength=around) > 0)
    busy_rows = rows[~np.isin(classes, list(focus.plain))]
    return Sweep(
        points=points,
        targets=targets.take(order, 0),
        starts=starts,
        counts=counts,
        means=means,
        cell_at=cell_at.reshape(height, around),
        column_odds=odds / odds.sum(),
        busiest_row=float(np.median(busy_rows if len(busy_rows) else rows)),
    )


class Pool:
    """A window that slides along an endless series of sweeps, since preparing one is costly.

    `sweeps_from(n)` gives that series from its nth sweep. So a step sees the same sweeps whether or
    not the run was resumed.
    """

    def __init__(
        self, sweeps_from: Callable[[int], Iterator[Sweep]], size: int, steps_per_sweep: float
    ) -> None:
        self.sweeps_from = sweeps_from
        self.size = size
        self.steps_per_sweep = steps_per_sweep
        self.sweeps: list[Sweep] = []
        self.first = 0

    def at(self, step: int) -> list[Sweep]:
        """Steps must not go back."""
        first = int(step / self.steps_per_sweep)
        if not self.sweeps:
            self.series = self.sweeps_from(first)
            self.sweeps = list(islice(self.series, self.size))
        else:
            self.sweeps = [*self.sweeps, *islice(self.series, first - self.first)][-self.size :]
        self.first = first
        return self.sweeps


def blind_patch(shape: tuple[int, ...], rng: np.random.Generator) -> NDArray[np.bool_]:
    """At times, a ragged hole such as a puddle or a part of the vehicle leaves in a sweep."""
    if rng.random() < 0.6:
        return np.zeros(shape, bool)
    rows, columns = np.indices(shape)
    down = (rows - rng.uniform(0.4, 1.0) * shape[0]) / rng.uniform(2, 14)
    along = (columns - rng.uniform(0, shape[1])) / rng.uniform(4, 30)
    return np.hypot(down, along) < rng.uniform(0.7, 1.3, (shape[0], 1)) + rng.normal(0, 0.1, shape)


class Mosaic(Layout):
    """One batch. Equal numbers of points in all cells make the scatters cheap reshapes.

    A cell keeps its nearest and farthest point, which decide most of a cell's maxima, and any
    further ones at random. Means are those of the whole cell.
    """

    def __init__(self, pool: list[Sweep], shape: Shape, rng: np.random.Generator) -> None:
        self.shape = shape
        self.per_cell = shape.points_per_cell
        edges = np.linspace(0, shape.columns, shape.strips + 1).astype(int)
        jitter = min(16, shape.columns // shape.strips // 3)
        edges[1:-1] += rng.integers(-jitter, jitter + 1, shape.strips - 1)
        strips = [
            self._strip(pool[rng.integers(len(pool))], left, right - left, rng)
            for left, right in pairwise(edges)
        ]
        pixels, points, targets, means = map(np.concatenate, zip(*strips, strict=True))
        order = np.argsort(pixels)
        self.rows, self.columns = np.divmod(pixels[order], shape.columns)
        self.means = torch.from_numpy(means[order])
        classes, shares = torch.from_numpy(targets[order]).flatten(0, 1).unbind(1)
        self.classes = classes.long()
        self.shares = shares / 255
        self.labelled_points = int(np.count_nonzero(targets[:, :, 1, 0]))
        self.range_errors: Tensor | None = None  # metres, added to what the demo's stem sees
        self.points = torch.from_numpy(points[order]).flatten(0, 1)
        self.cell_coors = torch.from_numpy(np.stack([self.rows, self.columns], 1))

    @property
    def frame(self) -> Frame:
        unused = torch.empty(0)
        return Frame(self.points, unused, unused, unused)

    def to(self, device: torch.device) -> "Mosaic":
        """Moves it there. From pinned memory, the host does not wait for that."""
        return self._changed(lambda tensor: tensor.to(device, non_blocking=True))

    def pin_memory(self) -> "Mosaic":
        """PyTorch's `DataLoader` calls this."""
        return self._changed(lambda tensor: tensor.pin_memory())

    def _changed(self, change: Callable[[Tensor], Tensor]) -> "Mosaic":
        for name, value in vars(self).items():
            if isinstance(value, Tensor):
                setattr(self, name, change(value))
        return self

    def _strip(
        self, sweep: Sweep, left: int, width: int, rng: np.random.Generator
    ) -> tuple[NDArray, ...]:
        height, around = sweep.cell_at.shape
        first = rng.choice(around, p=sweep.column_odds) - rng.integers(width)
        highest = (sweep.cell_at >= 0).any(1).argmax()
        wanted = (
            sweep.busiest_row
            - self.shape.rows / 2
            + (rng.normal(6, 14) if rng.random() < 0.8 else height)
        )
        top = int(min(max(float(wanted), float(highest - 4), 0), height - self.shape.rows))
        window = sweep.cell_at[top : top + self.shape.rows].take(
            first + np.arange(width), 1, mode="wrap"
        )
        rows, columns = np.nonzero((window >= 0) & ~blind_patch(window.shape, rng))
        cells = window[rows, columns]
        ranks = rng.random((len(cells), self.per_cell))
        ranks[:, :2] = 0.0, 0.9999
        kept = sweep.starts[cells, None] + (ranks * sweep.counts[cells, None]).astype(int)
        pixels = rows * self.shape.columns + left + columns
        return pixels, sweep.points.take(kept, 0), sweep.targets.take(kept, 0), sweep.means[cells]

    def _pixels(self, stride: int) -> Tensor:
        rows, columns = (self.cell_coors // stride).T
        return rows * (self.shape.columns // stride) + columns

    def cell_mean(self, values: Tensor) -> Tensor:
        return self.means.repeat_interleave(self.per_cell, 0)

    def cell_max(self, values: Tensor, *, by_width: bool = False) -> Tensor:
        # A cell's points as the rows of a channels-last image: max_pool2d is the fastest maximum.
        image = values.view(1, -1, 1, values.shape[1]).permute(0, 3, 1, 2)
        pooled = torch.max_pool2d(image, (self.per_cell, 1))
        return pooled.permute(0, 2, 3, 1).reshape(-1, values.shape[1])

    def paint(self, cells: Tensor, where: Tensor, stride: int = 1) -> Tensor:
        # The first channel of the demo's stem is a ramp in range.
        if where is self.cell_coors and self.range_errors is not None:
            cells = torch.cat([cells[:, :1] + self.range_errors[:, None] / 32, cells[:, 1:]], 1)
        shape = (1, self.shape.rows // stride, self.shape.columns // stride, cells.shape[1])
        numbers = torch.arange(1, len(cells) + 1, device=cells.device)
        last_writer = numbers.new_zeros(shape[1] * shape[2])
        last_writer.scatter_reduce_(0, self._pixels(stride), numbers, "amax")
        padded = torch.cat([torch.zeros_like(cells[:1]), cells])
        return padded.index_select(0, last_writer).view(shape).movedim(3, 1)

    def sample(self, image: Tensor, stride: int | None = None) -> Tensor:
        pixels = self._pixels(stride or 1).repeat_interleave(self.per_cell)
        return image.movedim(1, 3).reshape(-1, image.shape[1]).float().index_select(0, pixels)
