"""Run these through scripts/test-python, which installs the wheel and builds the command."""

import numpy as np
import pytest
from support import DEMO, command

import frnet


@pytest.fixture(scope="session")
def points(tmp_path_factory):
    """Part of a generated sweep, with points that get no label and some on the vehicle."""
    folder = tmp_path_factory.mktemp("street")
    command("demo", "--sensor", "qt128", "--save-sweep", "street.pcd", cwd=folder)
    data = (folder / "street.pcd").read_bytes().partition(b"DATA binary\n")[2]
    points = np.frombuffer(data, "<f4").reshape(-1, 4)[::11][:4000].copy()
    points[3] = np.nan
    points[5, :3] = 0
    points[7, :3] = [1.0, 0.2, -0.5]
    points.flags.writeable = False
    return points


@pytest.fixture(scope="session")
def sweep(points, tmp_path_factory):
    path = tmp_path_factory.mktemp("sweep") / "sweep.bin"
    points.tofile(path)
    return path


@pytest.fixture(scope="session")
def model():
    with frnet.FRNet.from_pretrained("demo", **DEMO) as model:
        yield model
