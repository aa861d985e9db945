"""Inputs that the tests and the benchmarks share."""

import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pypcd4 import PointCloud


def read_sweep(path: Path) -> NDArray[np.float32]:
    """x, y, z and intensity from a .pcd, a nuScenes .pcd.bin or a KITTI .bin.

    It uses none of our readers, so that it can judge them. A missing intensity is 0.
    """
    if path.suffix != ".pcd":
        width = 5 if path.name.endswith(".pcd.bin") else 4
        return np.ascontiguousarray(np.fromfile(path, "<f4").reshape(-1, width)[:, :4])
    cloud = PointCloud.from_path(path)
    points = cloud.pc_data
    intensity = points["intensity"] if "intensity" in cloud.fields else np.zeros(len(points))
    return np.stack([points["x"], points["y"], points["z"], intensity], axis=1).astype("<f4")


def stand_in(name: str) -> Path:
    """A model with seeded weights, such as `narrow_qt128`, which scripts/lib.sh has written."""
    return Path(os.environ["FRNET_STAND_INS"]) / f"{name}.onnx"


def beams_of(points: NDArray[np.float32]) -> NDArray[np.int64]:
    """KITTI stores one beam after another, and each starts its turn straight ahead."""
    azimuths = np.arctan2(points[:, 1], points[:, 0]) % (2 * np.pi)
    beams, start = np.zeros(len(points), np.int64), 0
    for wrap in np.flatnonzero(np.diff(azimuths) < -np.pi) + 1:
        if wrap - start > 300:  # not the jitter at the start of a turn
            beams[wrap:] += 1
            start = int(wrap)
    return beams
