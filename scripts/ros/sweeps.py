"""Generated street scenes, from the program that FRNET_SWEEPS names."""

import os
import subprocess
from typing import NamedTuple

import numpy as np
from clouds import XYZI


class Sweep(NamedTuple):
    points: np.ndarray
    classes: np.ndarray | None = None


def generate(count: int, sensor: str = "ot128") -> list[Sweep]:
    sweeps = []
    with subprocess.Popen([os.environ["FRNET_SWEEPS"], "0", sensor], stdout=subprocess.PIPE) as run:
        assert run.stdout is not None
        for _ in range(count):
            [size] = np.frombuffer(run.stdout.read(4), "<u4").tolist()
            points = np.frombuffer(run.stdout.read(size * XYZI.itemsize), XYZI).copy()
            sweeps.append(Sweep(points, np.frombuffer(run.stdout.read(size), "u1")))
    return sweeps
