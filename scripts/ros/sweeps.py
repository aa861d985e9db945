"""Generated street scenes, from the program that FRNET_SWEEPS names."""

import os
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from clouds import read_bin


class Sweep(NamedTuple):
    points: np.ndarray
    classes: np.ndarray | None = None


def generate(count: int, sensor: str = "ot128") -> list[Sweep]:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([os.environ["FRNET_SWEEPS"], folder, sensor, str(count)], check=True)
        files = (Path(folder) / f"{seed}.bin" for seed in range(count))
        return [Sweep(read_bin(f), np.fromfile(f.with_suffix(".classes"), "u1")) for f in files]
