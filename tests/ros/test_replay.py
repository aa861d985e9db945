"""Live replay, and large clouds on the wire."""

import clouds
import numpy as np
from rclpy.serialization import deserialize_message, serialize_message
from rosbags.rosbag2 import Reader, Writer
from rosbags.typesys import Stores, get_typestore
from sensor_msgs.msg import PointCloud2
from tf2_msgs.msg import TFMessage


def write_bag(path, mounting, messages):
    store = get_typestore(Stores.ROS2_JAZZY)
    with Writer(path, version=8) as bag:
        static = bag.add_connection("/tf_static", "tf2_msgs/msg/TFMessage", typestore=store)
        points = bag.add_connection("/points", "sensor_msgs/msg/PointCloud2", typestore=store)
        bag.write(static, 1, serialize_message(mounting))
        for number, message in enumerate(messages):
            bag.write(points, 2 + number, serialize_message(message))


def read_topic(path, topic, kind):
    with Reader(path) as bag:
        return [
            deserialize_message(bytes(data), kind)
            for connection, _, data in bag.messages()
            if connection.topic == topic
        ]


def test_lock_step_replay_gives_the_same_bytes_as_offline(start, scenes, mounting, frnet, tmp_path):
    on_the_roof = np.array([(0, -1, -0.5, 9)], clouds.XYZI)
    layouts = [clouds.XYZIRCAEDT, clouds.XYZI, clouds.XYZIRC]
    sweeps = [np.concatenate([on_the_roof, scenes[n % 2][n * 1000 :]]) for n in range(3)]
    recorded = [
        clouds.to_message(clouds.with_layout(sweep, layout), "lidar", number * 10**8)
        for number, (sweep, layout) in enumerate(zip(sweeps, layouts, strict=True))
    ]
    bag = tmp_path / "drive"
    write_bag(bag, mounting, recorded)
    frnet("segment", bag, "-o", tmp_path / "labelled.mcap")
    offline = read_topic(tmp_path / "labelled.mcap", "/lidar_frnet/segmentation", PointCloud2)

    node = start({"use_sim_time": True}, box=True)
    node.publish_static(*read_topic(bag, "/tf_static", TFMessage))
    node.connect(["segmentation"])
    live = [
        node.segment(cloud)["segmentation"] for cloud in read_topic(bag, "/points", PointCloud2)
    ]

    assert len(live) == 3 and live == offline
    assert clouds.to_points(live[0])["y"][0] != on_the_roof["y"][0]


def test_large_best_effort_clouds_all_come_back(start, scene):
    """Fast DDS's default segment loses most clouds of 4.8 MB; the shipped profile loses none."""
    large = clouds.with_layout(clouds.resampled(scene, 150_000), clouds.XYZIRCAEDT)
    node = start({"publish_interpolated": False}, reliable=False)
    node.connect(["segmentation"])
    node.ping()
    for number in range(10):
        sent = clouds.to_message(large, stamp_ns=number)
        answer = node.segment(sent)["segmentation"]
        assert (answer.header, answer.width) == (sent.header, len(large))
