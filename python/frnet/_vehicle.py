"""Sweeps that come in order, from one sensor or from several, and their merged clouds."""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import TYPE_CHECKING

from . import _native, _warnings
from ._cloud import Cloud, Points
from ._result import Merged, Result

if TYPE_CHECKING:
    from ._model import FRNet

_MERGING = ("merge.frame", "merge.fixed_frame", "merge.window_ms", "merge.timeout_ms")


class Vehicle:
    """Labels the sweeps of several sensors, and merges them as the node and the command do.

    Args:
        sensors: Each sensor's model, by a name of your choice. Their `merge_` keywords must agree.
        obstacles: Whether to merge the points that are not ground or noise, for a planner.
        ground: Whether to merge the points of the ground, for a costmap.
        segmented: Whether to merge all points with Autoware's class ids, for a detector.
        probabilities: Whether each result has every class's probability.
    """

    def __init__(
        self,
        sensors: Mapping[str, FRNet],
        *,
        obstacles: bool = False,
        ground: bool = False,
        segmented: bool = False,
        probabilities: bool = False,
    ) -> None:
        self._models = dict(sensors)
        models = self._models.values()
        for name in _MERGING:
            if len({model._setup.parameter(name) for model in models}) > 1:
                raise ValueError(f"the sensors differ in {name}; give them all the same")
        wanted = bool(obstacles), bool(ground), bool(segmented)
        self._merges = any(wanted)
        self._warnings = _warnings.OncePerSource()
        engines = [(model._engine.for_this_process(), model._setup) for model in models]
        self._native = _native.Lanes(engines, *wanted, bool(probabilities))
        for model in models:
            model._engine.streams[self] = self._native

    def push(
        self,
        sensor: str,
        points: Points,
        *,
        stamp_ns: int | None = None,
        arrival_ns: int | None = None,
        strict: bool = True,
        warn: bool = True,
    ) -> Result:
        """Labels a sensor's next sweep, as a call of its model does, and fills `result.merged`.

        Args:
            stamp_ns: For a sweep with no header. Several sensors are merged by their stamps.
            arrival_ns: The clock of `merge_timeout_ms`. By default the sweep's stamp.
        """
        if sensor not in self._models:
            raise ValueError(f"there is no sensor {sensor!r}; give one of {list(self._models)}")

        def label(cloud: Cloud) -> tuple[_native.Labels, list[str]]:
            packed, header, transforms, stated = cloud._input()
            if stamp_ns is not None:
                header = (cloud.frame_id or "", stamp_ns)
            if header is None and self._merges and len(self._models) > 1:
                raise ValueError("sweeps are merged by their stamps; give this one's as stamp_ns")
            now = (header[1] if header else 0) if arrival_ns is None else arrival_ns
            index = list(self._models).index(sensor)
            return self._native.push(index, (packed, header, transforms, stated), max(now, 0))

        result = self._models[sensor]._label(points, label, strict, warn, time.perf_counter())
        if self._merges:
            result.merged, warnings = self._take_merged(is_end=False, warn=warn)
            result.warnings += warnings
        return result

    def finish(self) -> list[Merged]:
        """After the last sweep, the merged clouds that were still waiting for a sensor."""
        return self._take_merged(is_end=True, warn=True)[0]

    def _take_merged(self, is_end: bool, warn: bool) -> tuple[list[Merged], list[str]]:
        taken, warnings = self._native.take_merged(is_end)
        names = list(self._models)
        frame_id = self._models[names[0]]._setup.parameter("merge.frame")
        merged = []
        for stamp_ns, absent, clouds in taken:
            missing = {names[sensor]: reason for sensor, reason in absent}
            warnings += [f"a merged cloud lacks `{name}`: {why}" for name, why in missing.items()]
            obstacles, ground, segmented = (
                Cloud._of(packed, frame_id=frame_id, stamp_ns=stamp_ns) if packed else None
                for packed in clouds
            )
            merged.append(Merged(obstacles, ground, segmented, stamp_ns, frame_id, missing))
        if warn:
            self._warnings.show(warnings, "")
        return merged, warnings


class Stream:
    """One sensor's sweeps, in order. `FRNet.stream` makes one, and calling it labels the next."""

    def __init__(self, vehicle: Vehicle) -> None:
        self._vehicle = vehicle

    def __call__(self, points: Points, *, strict: bool = True, warn: bool = True) -> Result:
        """As a call of the model. If merged clouds were asked for, `result.merged` has one entry.

        Raises:
            ValueError: Also if the sweep cannot be placed in `merge_frame`.
        """
        [sensor] = self._vehicle._models
        result = self._vehicle.push(sensor, points, strict=strict, warn=warn)
        if self._vehicle._merges and result.valid.any() and not result.merged:
            raise ValueError(". ".join(["the sweep gave no merged cloud", *result.warnings]))
        return result
