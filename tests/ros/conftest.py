"""Run these through scripts/test-ros, which builds the node and sets the environment."""

import contextlib
import os
import subprocess

import clouds
import numpy as np
import pytest
import sweeps
import vehicle
from geometry_msgs.msg import TransformStamped
from node_client import BOX, MAX_DELAY, RELIABLE, NodeClient, node_command, stay_on_loopback
from tf2_msgs.msg import TFMessage

DEMO = {"onnx_path": "demo", "sensor_model": "qt128"}


@pytest.fixture(scope="session", autouse=True)
def loopback(tmp_path_factory):
    stay_on_loopback()
    os.environ["ROS_LOG_DIR"] = str(tmp_path_factory.mktemp("ros_log"))


@pytest.fixture(scope="session")
def scenes():
    """Two sweeps with whole-number intensities, so that every layout holds the same values."""
    scenes = [clouds.resampled(sweep.points, 20_000) for sweep in sweeps.generate(2, "qt128")]
    for scene in scenes:
        scene["intensity"] = np.clip(np.round(scene["intensity"]), 0, 255)
    return scenes


@pytest.fixture(scope="session")
def scene(scenes):
    return scenes[0]


@pytest.fixture
def start():
    """Starts a node with the demo model: reliable and without the box, unless told otherwise."""
    with contextlib.ExitStack() as stack:

        def start_node(parameters=None, *arguments, box=False, reliable=True):
            base = {**DEMO, **(BOX if box else {}), **(RELIABLE if reliable else {})}
            command = node_command({**base, **(parameters or {})}, *arguments)
            return stack.enter_context(NodeClient(command, reliable))

        yield start_node


@pytest.fixture
def start_vehicle():
    """Starts the example's node with its mounts. Unless told otherwise, merging waits for all."""
    with contextlib.ExitStack() as stack:

        def start_node(parameters):
            base = {"onnx_path": "demo", "merge.timeout_ms": 100_000, MAX_DELAY: 100_000}
            node = stack.enter_context(vehicle.VehicleClient({**base, **parameters}))
            node.publish_static(vehicle.mounts())
            return node

        yield start_node


@pytest.fixture
def frnet():
    """Runs the `frnet` command with the node's model."""

    def run(*arguments):
        model = ["--model", DEMO["onnx_path"], "--sensor", DEMO["sensor_model"]]
        subprocess.run([os.environ["FRNET_BIN"], *map(str, arguments), *model], check=True)

    return run


@pytest.fixture(scope="session")
def mounting():
    """base_link -> kit -> lidar: the sensor is 1 m ahead and 2 m up, turned 90 degrees left."""
    kit, lidar = TransformStamped(child_frame_id="kit"), TransformStamped(child_frame_id="lidar")
    kit.header.frame_id, lidar.header.frame_id = "base_link", "kit"
    kit.transform.translation.x = 1.0
    kit.transform.rotation.z = kit.transform.rotation.w = 0.5**0.5
    lidar.transform.translation.z = 2.0
    lidar.transform.rotation.w = 1.0
    return TFMessage(transforms=[kit, lidar])
