"""Made-up vehicles: poses, and bags of their clouds and transforms."""

import numpy as np
from rosbags import rosbag2
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

STORE = get_typestore(Stores.ROS2_JAZZY)
MS = 10**6
START = 1_700_000_000 * 10**9
TYPES = {2: "u1", 4: "<u2", 6: "<u4", 7: "<f4"}


def pose(x=0.0, y=0.0, z=0.0, roll=0.0, pitch=0.0, yaw=0.0):
    """x, y, z and a quaternion, from angles in degrees about the fixed axes."""
    half = np.radians([roll, pitch, yaw]) / 2
    (cr, cp, cy), (sr, sp, sy) = np.cos(half), np.sin(half)
    axis = [sr * cp * cy - cr * sp * sy, cr * sp * cy + sr * cp * sy, cr * cp * sy - sr * sp * cy]
    return np.array([x, y, z, *axis, cr * cp * cy + sr * sp * sy])


def option(placed):
    return ",".join(map(str, placed))


def rotate(vectors, axis, scalar):
    return vectors + 2 * np.cross(axis, np.cross(axis, vectors) + scalar * vectors)


def into_parent(placed, points):
    moved = points.astype("f8")
    moved[:, :3] = rotate(moved[:, :3], placed[3:6], placed[6]) + placed[:3]
    return moved


def into_child(placed, points):
    moved = points.astype("f8")
    moved[:, :3] = rotate(moved[:, :3] - placed[:3], -placed[3:6], placed[6])
    return moved


def make(name, *values):
    return STORE.types[name.replace("/", "/msg/")](*values)


def header(frame, stamp):
    return make("std_msgs/Header", make("builtin_interfaces/Time", *divmod(stamp, 10**9)), frame)


def cloud(frame, stamp, points, names=("x", "y", "z", "intensity")):
    points = np.ascontiguousarray(points, "<f4")
    fields = [make("sensor_msgs/PointField", name, 4 * k, 7, 1) for k, name in enumerate(names)]
    shape = 1, len(points), fields, False, 4 * len(names), points.nbytes
    data = points.ravel().view("u1")
    return make("sensor_msgs/PointCloud2", header(frame, stamp), *shape, data, True)


def transforms(*links, stamp=0):
    """Each link is a parent, a child and a pose."""

    def stamped(parent, child, placed):
        shift = make("geometry_msgs/Vector3", *placed[:3])
        transform = make(
            "geometry_msgs/Transform", shift, make("geometry_msgs/Quaternion", *placed[3:])
        )
        return make("geometry_msgs/TransformStamped", header(parent, stamp), child, transform)

    return make("tf2_msgs/TFMessage", [stamped(*link) for link in links])


def write_bag(path, messages):
    """Each message comes with the time at which it is recorded and its topic."""
    with rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin.MCAP) as writer:
        connections = {}
        for time, topic, message in sorted(messages, key=lambda entry: entry[0]):
            kind = message.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=STORE)
            writer.write(connections[topic], time, STORE.serialize_cdr(message, kind))
    return path


def read_clouds(path, topic):
    """The frame, the stamp and the points of each cloud."""
    clouds = []
    with AnyReader([path]) as reader:
        for connection, _, data in reader.messages():
            if connection.topic == topic:
                message = reader.deserialize(data, connection.msgtype)
                layout = {f.name: (TYPES[f.datatype], f.offset) for f in message.fields}
                stamp = message.header.stamp.sec * 10**9 + message.header.stamp.nanosec
                clouds.append((message.header.frame_id, stamp, message.data.view(np.dtype(layout))))
    return clouds


def xyz(points):
    return np.stack([points[axis] for axis in "xyz"], axis=1)


# The crop box of Autoware's parameter file, as parameters, as Python's keywords and as options.
BOX = {
    f"filter.ego_crop_box.{end}_{axis}": metres
    for end, corner in [("min", (-1.53, -1.15, -0.1)), ("max", (6.1, 1.15, 3.1))]
    for axis, metres in zip("xyz", corner, strict=True)
}
BOX_OPTIONS = [f"--param={name}:={metres}" for name, metres in BOX.items()]
