import shutil

import numpy as np
import pytest
import rig
from support import command

import frnet

from .tools import xyzi

FRAMES = 3


@pytest.fixture(scope="session")
def scene(tmp_path_factory):
    """A generated street."""
    folder = tmp_path_factory.mktemp("scene")
    command("demo", "--sensor", "qt128", "--save-sweep", "street.pcd", cwd=folder)
    return xyzi(frnet.read(folder / "street.pcd"))


@pytest.fixture(scope="session")
def sweeps(scene):
    """Small clouds, no two of which have the same points or the same number of them."""
    order = np.random.default_rng(0).permutation(len(scene))
    return [scene[np.sort(order[100 * k :][: 2000 + k])] for k in range(24)]


@pytest.fixture(scope="session")
def samples(tmp_path_factory, sweeps):
    """What the manual's examples name: `sweep.pcd`, `drive` and `recordings`."""
    folder = tmp_path_factory.mktemp("samples")
    frnet.Cloud(sweeps[0]).save(folder / "sweep.pcd")
    write_drive(folder / "drive", {"/points": sweeps[:FRAMES]})
    shutil.copytree(folder / "drive", folder / "recordings/drive")
    for k in range(2):
        frnet.Cloud(sweeps[k]).save(folder / f"recordings/{k}.pcd")
    return folder


def stamp(frame):
    return rig.START + 100 * rig.MS * frame + 1


def write_drive(path, clouds_by_topic):
    mounting = rig.transforms(("base_link", "lidar", rig.pose(z=1.9)))
    messages = [(rig.START, "/tf_static", mounting)]
    for topic, clouds in clouds_by_topic.items():
        for frame, points in enumerate(clouds):
            messages.append((stamp(frame), topic, rig.cloud("lidar", stamp(frame), points)))
    path.parent.mkdir(parents=True, exist_ok=True)
    return rig.write_bag(path, messages)
