"""The network's inputs, bit for bit against the NumPy model of Autoware's node."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from conftest import public

from frnet import oracle
from frnet.testing import read_sweep

PROGRAM = Path(os.environ["FRNET_BIN"]).parent / "examples" / "network_inputs"
TILTED = np.array([[0.6, -0.8, 0, 1.5], [0.64, 0.48, -0.6, 0], [0.48, 0.36, 0.8, 2]], "f4")


def check(cloud, sensor, crop=None):
    matrix = [] if crop is None else [repr(float(value)) for value in crop.flat]
    run = subprocess.run(
        [PROGRAM, sensor, *matrix], input=cloud.tobytes(), capture_output=True, check=True
    )
    words = np.frombuffer(run.stdout, "u4")
    scan = oracle.preprocess(cloud, oracle.SENSORS[sensor], crop)
    cells = scan.voxel_coors[:, 1] * oracle.SENSORS[sensor].frustum[1] + scan.voxel_coors[:, 2]
    for expected in (scan.points.view("u4").ravel(), cells, scan.inverse_map, scan.source_index):
        found, words = np.split(words[1:], [words[0]])
        np.testing.assert_array_equal(found, expected)
    return scan


@pytest.mark.parametrize("sensor", oracle.SENSORS)
@pytest.mark.parametrize("path", public("scans/*") + public("labelled/*"))
def test_public_sweeps(path, sensor):
    cloud = read_sweep(path)
    check(cloud, sensor)
    check(cloud, sensor, TILTED)


@pytest.mark.parametrize("sensor", oracle.SENSORS)
def test_a_street_with_ties_and_faulty_points(street, sensor):
    rng = np.random.default_rng(1)
    cloud = read_sweep(street)
    twins = cloud[::7] + np.float32([0, 0, 0, 9])
    noise = rng.integers(0, 2**32, (5000, 4), "u4").view("f4")
    cloud = rng.permutation(np.concatenate([cloud, twins, noise, np.zeros((9, 4), "f4")]))
    whole, cropped = check(cloud, sensor), check(cloud, sensor, TILTED)
    assert len(cropped.source_index) < len(whole.source_index) < len(whole.points)
