"""Live replay, and large clouds on the wire."""

import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import clouds
import numpy as np
import vehicle
import yaml
from node_client import BOX, OUTPUTS
from rclpy.serialization import deserialize_message, serialize_message
from rosbags.rosbag2 import Reader, Writer
from rosbags.typesys import Stores, get_typestore
from sensor_msgs.msg import PointCloud2
from tf2_msgs.msg import TFMessage
from vehicle import LIDARS, MERGED, Mount


def write_bag(path, records):
    """Each record is a topic and a message."""
    store = get_typestore(Stores.ROS2_JAZZY)
    kinds = {TFMessage: "tf2_msgs/msg/TFMessage", PointCloud2: "sensor_msgs/msg/PointCloud2"}
    with Writer(path, version=8) as bag:
        topics = {topic: kinds[type(message)] for topic, message in records}
        connections = {
            t: bag.add_connection(t, kind, typestore=store) for t, kind in topics.items()
        }
        for log_time, (topic, message) in enumerate(records, 1):
            bag.write(connections[topic], log_time, serialize_message(message))


def read_topic(path, topic, kind):
    with Reader(path) as bag:
        return [
            deserialize_message(bytes(data), kind)
            for connection, _, data in bag.messages()
            if connection.topic == topic
        ]


def drive_in_python(bag, *parameter_files):
    """By output, each cloud's frame, stamp and bytes. This process has only the package's source."""
    run = subprocess.run(
        [sys.executable, Path(__file__).with_name("python_drive.py"), bag, *parameter_files],
        input=json.dumps({name: lidar["topic"] for name, lidar in LIDARS.items()}).encode(),
        env={**os.environ, "PYTHONPATH": os.environ["FRNET_PYTHON_SITE"]},
        stdout=subprocess.PIPE,
        check=True,
    )
    return pickle.loads(run.stdout)


def outline(cloud):
    stamp = cloud.header.stamp
    return cloud.header.frame_id, stamp.sec * 10**9 + stamp.nanosec, bytes(cloud.data)


def test_lock_step_replay_gives_the_same_bytes_as_offline(start, scenes, mounting, frnet, tmp_path):
    on_the_roof = np.array([(0, -1, -0.5, 9)], clouds.XYZI)
    layouts = [clouds.XYZIRCAEDT, clouds.XYZI, clouds.XYZIRC]
    sweeps = [np.concatenate([on_the_roof, scenes[n % 2][n * 1000 :]]) for n in range(3)]
    recorded = [
        clouds.to_message(clouds.with_layout(sweep, layout), "lidar", number * 10**8)
        for number, (sweep, layout) in enumerate(zip(sweeps, layouts, strict=True))
    ]
    bag = tmp_path / "drive"
    write_bag(bag, [("/tf_static", mounting), *(("/points", cloud) for cloud in recorded)])
    box = (f"--param={name}:={metres}" for name, metres in BOX.items())
    frnet("segment", bag, "-o", tmp_path / "labelled.mcap", *box)
    offline = read_topic(tmp_path / "labelled.mcap", "/lidar_frnet/segmentation", PointCloud2)

    node = start({"use_sim_time": True}, box=True)
    node.publish_static(*read_topic(bag, "/tf_static", TFMessage))
    node.connect(["segmentation"])
    live = [
        node.segment(cloud)["segmentation"] for cloud in read_topic(bag, "/points", PointCloud2)
    ]

    assert len(live) == 3 and live == offline
    assert clouds.to_points(live[0])["y"][0] != on_the_roof["y"][0]


def test_a_moving_vehicle_gives_the_same_bytes_in_the_node_the_command_and_python(
    start_vehicle, scenes, tmp_path
):
    parameters = {
        "keep_fields": False,
        "merge.timeout_ms": 100_000,
        "queue_depth": 3,
        "lidars.top.output_frame": "odom",
        "lidars.left.keep_fields": True,
        "lidars.right.output_frame": "lidar_right",
        "lidars.right.model_height": 1.8,
    }
    # The vehicle drives and sways, and no cloud has the stamp of a pose.
    poses = [Mount((7.0 * n, 0.3 * n, 0), 0.05 * n) for n in range(2)]
    odometry = TFMessage(
        transforms=[
            pose.transform("odom", "base_link", n * 10**9) for n, pose in enumerate(poses, 1)
        ]
    )
    sent = [
        (name, vehicle.cloud(name, scenes[place % 2][moment::3], stamp_ms * 10**6))
        for moment in range(3)
        for place, name in enumerate(LIDARS)
        for stamp_ms in [1100 + 100 * moment + 13 * place]
        if (moment, name) != (1, "left")
    ]
    records = [(LIDARS[name]["topic"], cloud) for name, cloud in sent]
    write_bag(tmp_path / "drive", [("/tf_static", vehicle.mounts()), *records, ("/tf", odometry)])
    (tmp_path / "own.yaml").write_text(yaml.safe_dump({"/**": {"ros__parameters": parameters}}))
    options = ["--params", vehicle.EXAMPLE, "--params", tmp_path / "own.yaml"]
    options += ["--visualization", "--filtered", "--no-strict"]
    options += ["--obstacles", "--ground", "--segmented"]
    options += ["--model", "demo", "-o", tmp_path / "labelled.mcap"]
    subprocess.run([os.environ["FRNET_BIN"], "segment", tmp_path / "drive", *options], check=True)
    in_python = drive_in_python(tmp_path / "drive", vehicle.EXAMPLE, tmp_path / "own.yaml")

    outputs = [*MERGED, "ground", *(f"{name}/{output}" for name in LIDARS for output in OUTPUTS)]
    node = start_vehicle(parameters)
    node.publish_moving(odometry)
    node.connect(outputs)
    for name, cloud in sent:
        node.send({name: cloud})
    for output in outputs:
        offline = read_topic(tmp_path / "labelled.mcap", f"/lidar_frnet/{output}", PointCloud2)
        assert len(offline) == (2 if output.startswith("left") else 3), output
        live = [node.take([output])[output] for _ in offline]
        assert live == offline and live[0].width > 1000, output
        # Python draws pictures instead.
        if not output.endswith("visualization"):
            assert in_python[output] == [outline(cloud) for cloud in live], output
    node.wait_for_counts("merge_status", published=3, incomplete=1, missing_left=1)
    assert "motion is not removed" not in node.log()


def test_large_best_effort_clouds_all_come_back(start, scene):
    """Fast DDS's default segment loses most clouds of 4.8 MB; the shipped profile loses none."""
    large = clouds.with_layout(clouds.resampled(scene, 150_000), clouds.XYZIRCAEDT)
    node = start(reliable=False)
    node.connect(["segmentation"])
    node.ping()
    for number in range(10):
        sent = clouds.to_message(large, stamp_ns=number)
        answer = node.segment(sent)["segmentation"]
        assert (answer.header, answer.width) == (sent.header, len(large))
