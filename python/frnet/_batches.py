"""Tells a stack of sweeps from an organised cloud, whose array has the same axes.

Seen from the sensor, a line of an organised cloud is a curve: one beam's turn, or one firing. That
holds if the cloud is tilted too. A whole sweep fills an area of azimuths and elevations instead.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_LINES_SAMPLED = 5
_POINTS_SAMPLED = 256
_FEWEST_POINTS = 16
# The circular variance of about 35 degrees of azimuth.
_LEAST_AZIMUTH_SPREAD = 0.015
_LEAST_ELEVATION_STEP = math.radians(1)
# Its multiples spread evenly, and fall in step with no number of beams.
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


def refuse_batch(xyz: Sequence[NDArray[Any]]) -> None:
    """Takes x, y and z, each with two axes of points."""
    for grids in xyz, [grid.T for grid in xyz]:
        lines, length = grids[0].shape
        if lines > 1 and length >= _FEWEST_POINTS and _lines_are_sweeps(grids):
            raise ValueError(
                f"the array looks like a batch of {lines} sweeps of {length} points, which would "
                "be labelled as one; call the model on each sweep, or, if it is one cloud, "
                "reshape it to a row for each point"
            )


def _lines_are_sweeps(grids: Sequence[NDArray[Any]]) -> bool:
    lines, length = grids[0].shape
    sample = np.ix_(_spread_over(lines, _LINES_SAMPLED), _spread_over(length, _POINTS_SAMPLED))
    with np.errstate(all="ignore"):
        x, y, z = (grid[sample].astype(float) for grid in grids)
        distance = np.hypot(x, y)
        is_seen = np.isfinite(distance + z) & (distance > 0)
        azimuths = np.arctan2(y, x)
        elevations = np.arctan2(z, distance)
    usable = np.flatnonzero(is_seen.sum(axis=1) >= _FEWEST_POINTS)
    if not len(usable):
        return False

    ordered = np.sort(elevations[is_seen])
    quartile_range = ordered[3 * len(ordered) // 4] - ordered[len(ordered) // 4]
    least_step = max(_LEAST_ELEVATION_STEP, quartile_range / 4)
    least_spread = max(_LEAST_AZIMUTH_SPREAD, _circular_variance(azimuths[is_seen]) / 2)
    sweeps = 0
    for line in usable:
        azimuth = azimuths[line, is_seen[line]]
        if _circular_variance(azimuth) > least_spread:
            steps = np.abs(np.diff(elevations[line, is_seen[line]][np.argsort(azimuth)]))
            sweeps += bool(np.mean(steps > least_step) > 0.5)
    return 2 * sweeps > len(usable)


def _spread_over(length: int, count: int) -> NDArray[np.intp]:
    if length <= count:
        return np.arange(length)
    return np.unique((np.arange(1, count + 1) * _GOLDEN_RATIO % 1 * length).astype(np.intp))


def _circular_variance(angles: NDArray[np.float64]) -> float:
    return 1 - math.hypot(np.cos(angles).mean(), np.sin(angles).mean())
