"""One sensor's sweeps, labelled from the whole drive that they are of."""

from __future__ import annotations

import json
import os
import time
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from . import _native, _warnings
from ._cloud import Cloud, Points
from ._result import Result

if TYPE_CHECKING:
    from ._model import FRNet

# The sweeps that a stream may need to look at, to settle its placement.
_MOST_TO_SETTLE = 10


@dataclass
class _Waiting:
    """A sweep that the drive has not done with."""

    cloud: Cloud
    warnings: list[str]
    stamp_ns: int | None
    # How often in a row its message came.
    count: int = 1

    def is_repeated_by(self, cloud: Cloud, stamp_ns: int | None) -> bool:
        has_same_stamp = stamp_ns is not None and stamp_ns == self.stamp_ns
        return has_same_stamp and cloud.array.tobytes() == self.cloud.array.tobytes()


class Drive:
    """Gives a result for each sweep, in order, about two seconds of the drive after reading it.

    `FRNet.drive` makes one. Asking for `map`, `review` or `summary` runs it to its end, and the
    results that were not taken by then are dropped.
    """

    def __init__(
        self,
        model: FRNet,
        sweeps: Iterable[Points],
        poses: ArrayLike | Literal["odometry"] | None,
        stamps_ns: Iterable[int] | None,
        switches: tuple[bool, bool, bool],
        voxel: float | None,
        strict: bool,
    ) -> None:
        if isinstance(sweeps, str | os.PathLike):
            raise TypeError("give the sweeps, as frnet.frames(path), or the path to frnet.segment")
        by_odometry = isinstance(poses, str) and poses == "odometry"
        rows = None if poses is None or by_odometry else _rows_of(poses)
        self._model = model
        self._native = _native.WholeDrive(model._setup, rows, [*switches, by_odometry], voxel)
        self._warnings = _warnings.OncePerSource()
        self._waiting: deque[_Waiting] = deque()
        self._ending: tuple[dict[str, Any], list[dict[str, Any]], Cloud | None] | None = None
        self._results = self._run(sweeps, stamps_ns, strict)

    def __iter__(self) -> Iterator[Result]:
        return self

    def __next__(self) -> Result:
        return next(self._results)

    @property
    def summary(self) -> dict[str, Any]:
        """Where the `poses` came from, any `breaks`, and what was `lost`."""
        return self._end()[0]

    @property
    def review(self) -> list[dict[str, Any]]:
        """The rows of `--review`: the sweeps, those most worth correcting first."""
        return self._end()[1]

    @property
    def map(self) -> Cloud:
        """The cloud that `frnet map` writes. After a break in odometry, of the longest part."""
        cloud = self._end()[2]
        if cloud is None:
            raise ValueError("this drive made no map; give it a voxel, such as voxel=0.2")
        return cloud

    def _end(self) -> tuple[dict[str, Any], list[dict[str, Any]], Cloud | None]:
        deque(self._results, maxlen=0)
        if self._ending is None:
            raise ValueError("this drive stopped at an error; start another")
        return self._ending

    def _run(
        self, sweeps: Iterable[Points], stamps_ns: Iterable[int] | None, strict: bool
    ) -> Iterator[Result]:
        stream, setup = self._model.stream(), self._model._setup
        stamps = None if stamps_ns is None else iter(stamps_ns)
        later = iter(sweeps)
        first = [Cloud(points) for points in islice(later, _MOST_TO_SETTLE)]
        stream._vehicle._native.settle(0, [cloud._input() for cloud in first])
        count = 0
        for count, points in enumerate(chain(first, later), 1):
            result = stream(points, strict=strict)
            cloud, stamp_ns = result.cloud, result.cloud.stamp_ns
            if stamps is not None and (stamp_ns := next(stamps, None)) is None:
                raise ValueError("there are more sweeps than stamps_ns; give one for each")
            source = cloud.topic or os.path.basename(cloud.name)
            # Odometry would take a repeat for a halt.
            if self._waiting and self._waiting[-1].is_repeated_by(cloud, stamp_ns):
                self._waiting[-1].count += 1
                self._warnings.show(["a cloud is repeated, and is taken once"], cloud.topic or "")
                continue
            self._waiting.append(_Waiting(cloud, result.warnings, stamp_ns))
            finished, warnings = self._native.push(result._native, source, count - 1, stamp_ns)
            self._warnings.show(warnings, "")
            yield from self._results_of(finished)
        if stamps is not None and next(stamps, None) is not None:
            raise ValueError("there are more stamps_ns than sweeps; give one for each")
        (finished, text, packed), warnings = self._native.finish(setup, count)
        summary = json.loads(text)
        origin = None, None, False, False, not setup.has_autowares_classes
        cloud_of_map = Cloud._of(packed, *origin, _setup=setup) if packed else None
        self._ending = summary, summary.pop("review"), cloud_of_map
        yield from self._results_of(finished)
        lost = [f"the drive lost {loss}" for loss in summary["lost"]]
        if lost and strict:
            raise ValueError(f"{'; '.join(lost)}; accept that with strict=False")
        _warnings.show(warnings + lost)

    def _results_of(self, finished: list[_native._Finished]) -> Iterator[Result]:
        setup = self._model._setup
        for labels, objects, rows, part in finished:
            sweep = self._waiting.popleft()
            result = Result(labels, setup, sweep.cloud, sweep.warnings, time.perf_counter())
            result.objects, result.part = json.loads(objects), part
            result.pose = None if rows is None else np.array([*rows, [0, 0, 0, 1]], np.float64)
            yield from [result] * sweep.count


def _rows_of(poses: ArrayLike) -> list[list[list[float]]]:
    if isinstance(poses, str | os.PathLike):
        raise TypeError('give `poses` as matrices or "odometry"; frnet.segment takes a file')
    matrices = np.asarray(poses, np.float64)
    if matrices.shape[1:] not in ((4, 4), (3, 4), (12,)):
        raise ValueError(
            f"`poses` has the shape {matrices.shape}; give a 4x4 matrix for each sweep"
        )
    rows: list[list[list[float]]] = matrices.reshape(len(matrices), -1, 4)[:, :3].tolist()
    return rows
