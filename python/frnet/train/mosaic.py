"""Training batches: strips from several generated sweeps, side by side in one small image.

Whole frames would cost ten times as much a step, and show the batch norms one scene at a time.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import IO, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from frnet import oracle
from frnet.reference_model import Frame, Layout

UNLABELLED = -100  # interpolated points, which the loss ignores
LAST_GROUND_CLASS, FIRST_OBJECT_CLASS = 2, 5


class Shape(NamedTuple):
    rows: int
    columns: int
    strips: int
    points_per_cell: int


@dataclass
class Sweep:
    """A pre-processed sweep. Points are in order of cell, and of range within a cell."""

    points: NDArray[np.float32]
    labels: NDArray[np.int8]
    starts: NDArray[np.int64]  # for each cell, its first point
    counts: NDArray[np.int64]
    means: NDArray[np.float32]
    cell_at: NDArray[np.int32]  # the grid, with -1 where it is empty
    column_odds: NDArray[np.float64]  # favours the columns that hold vehicles and people
    busiest_row: float  # the middle of what is not ground


def next_sweep(stream: IO[bytes]) -> Sweep:
    """Takes one record of the `training_sweeps` example through the node's pre-processing."""
    if stream.read(4) != b"SWP1":
        raise RuntimeError("the scene generator stopped: see Cargo's messages above")
    count = int.from_bytes(stream.read(4), "little")
    cloud = np.frombuffer(stream.read(16 * count), "<f4").reshape(-1, 4)
    truth = np.frombuffer(stream.read(count), np.int8)
    looks_steeply_down = (cloud[:, 2] < -np.hypot(cloud[:, 0], cloud[:, 1])).any()
    sensor = oracle.SENSORS["qt128" if looks_steeply_down else "ot128"]
    scan = oracle.preprocess(cloud, sensor)
    labels = np.full(len(scan.points), UNLABELLED, np.int8)
    labels[: len(scan.source_index)] = truth[scan.source_index]

    order = np.argsort(scan.inverse_map * 1e5 + oracle.squared_range(scan.points))
    counts = np.bincount(scan.inverse_map)
    starts = counts.cumsum() - counts
    points = scan.points[order]
    means = (np.add.reduceat(points, starts) / counts[:, None]).astype(np.float32)
    cell_at = np.full(sensor.frustum, -1, np.int32)
    cell_at[scan.voxel_coors[:, 1], scan.voxel_coors[:, 2]] = np.arange(len(counts))
    objects = np.bincount(scan.coors[labels >= FIRST_OBJECT_CLASS, 2], minlength=sensor.frustum[1])
    odds = 1.0 + (objects > 10)
    upright = np.median(scan.coors[labels > LAST_GROUND_CLASS, 1])
    return Sweep(points, labels[order], starts, counts, means, cell_at, odds / odds.sum(), upright)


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
        edges[1:-1] += rng.integers(-16, 17, shape.strips - 1)
        strips = [
            self._strip(pool[rng.integers(len(pool))], left, right - left, rng)
            for left, right in pairwise(edges)
        ]
        pixels, points, labels, means = (np.concatenate(part) for part in zip(*strips, strict=True))
        order = np.argsort(pixels)
        self.rows, self.columns = np.divmod(pixels[order], shape.columns)
        self.means = torch.from_numpy(means[order])
        self.labels = torch.from_numpy(labels[order]).flatten().long()
        self.range_errors = torch.zeros(len(order))  # metres, added to what the stem sees
        self.cell_coors = unused = torch.empty(0)
        self.frame = Frame(torch.from_numpy(points[order]).flatten(0, 1), unused, unused, unused)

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
        return pixels, sweep.points[kept], sweep.labels[kept], sweep.means[cells]

    def _pixels(self, stride: int) -> NDArray[np.int64]:
        return self.rows // stride * (self.shape.columns // stride) + self.columns // stride

    def cell_mean(self, values: Tensor) -> Tensor:
        return self.means.repeat_interleave(self.per_cell, 0)

    def cell_max(self, values: Tensor, *, by_width: bool = False) -> Tensor:
        # A cell's points as the rows of a channels-last image: max_pool2d is the fastest maximum.
        image = values.view(1, -1, 1, values.shape[1]).permute(0, 3, 1, 2)
        pooled = torch.max_pool2d(image, (self.per_cell, 1))
        return pooled.permute(0, 2, 3, 1).reshape(-1, values.shape[1])

    def paint(self, cells: Tensor, where: Tensor, stride: int = 1) -> Tensor:
        if where is self.cell_coors:  # the stem's image, whose first channel is a ramp in range
            cells = torch.cat([cells[:, :1] + self.range_errors[:, None] / 32, cells[:, 1:]], 1)
        shape = (1, self.shape.rows // stride, self.shape.columns // stride, cells.shape[1])
        last_writer = np.full(shape[1] * shape[2], -1)
        np.maximum.at(last_writer, self._pixels(stride), np.arange(len(cells)))
        padded = torch.cat([torch.zeros_like(cells[:1]), cells])
        return padded.index_select(0, torch.from_numpy(last_writer + 1)).view(shape).movedim(3, 1)

    def sample(self, image: Tensor, stride: int | None = None) -> Tensor:
        pixels = torch.from_numpy(self._pixels(stride or 1).repeat(self.per_cell))
        return image.movedim(1, 3).reshape(-1, image.shape[1]).float().index_select(0, pixels)
