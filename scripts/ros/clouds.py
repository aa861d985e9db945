"""PointCloud2 messages to and from NumPy's structured arrays."""

import array
from pathlib import Path

import numpy as np
from builtin_interfaces.msg import Time
from sensor_msgs.msg import PointCloud2, PointField

# In the order of PointField's constants, which start at 1.
DATATYPES = ["i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"]

XYZ = [("x", "f4"), ("y", "f4"), ("z", "f4")]
XYZI = np.dtype([*XYZ, ("intensity", "f4")])
XYZIRC = np.dtype([*XYZ, ("intensity", "u1"), ("return_type", "u1"), ("channel", "u2")])
XYZIRCAEDT = np.dtype(
    [
        *XYZIRC.descr,
        ("azimuth", "f4"),
        ("elevation", "f4"),
        ("distance", "f4"),
        ("time_stamp", "u4"),
    ]
)
XYZIRADRT = np.dtype(
    [
        *XYZI.descr,
        ("ring", "u2"),
        ("azimuth", "f4"),
        ("distance", "f4"),
        ("return_type", "u1"),
        ("time_stamp", "f8"),
    ]
)
# What Autoware's validation expects, and its drivers send: the same fields, aligned.
XYZIRADRT_ALIGNED = np.dtype(XYZIRADRT.descr, align=True)


def read_bin(path: Path) -> np.ndarray:
    """A KITTI-style file of x, y, z and intensity."""
    return np.fromfile(path, XYZI)


def with_layout(points: np.ndarray, layout: np.dtype) -> np.ndarray:
    """The same points in another layout, with zeros in the fields that they lack."""
    converted = np.zeros(len(points), layout)
    for name in set(points.dtype.names or ()) & set(layout.names or ()):
        converted[name] = points[name]
    return converted


def resampled(points: np.ndarray, count: int) -> np.ndarray:
    """Exactly `count` points: an even selection, or copies that are each turned a little."""
    index = np.arange(count) * len(points) // count
    result = points[index]
    turn = (np.arange(count) - np.searchsorted(index, index)) * 3e-4
    position = (result["x"] + 1j * result["y"]) * np.exp(1j * turn)
    result["x"], result["y"] = position.real, position.imag
    return result


def positions(points: np.ndarray) -> np.ndarray:
    return np.column_stack([points[axis] for axis in "xyz"])


def stamp(nanoseconds: int) -> Time:
    return Time(sec=nanoseconds // 10**9, nanosec=nanoseconds % 10**9)


def to_message(points: np.ndarray, frame_id: str = "lidar", stamp_ns: int = 0) -> PointCloud2:
    message = PointCloud2(height=1, width=len(points), point_step=points.itemsize)
    message.header.frame_id = frame_id
    message.header.stamp = stamp(stamp_ns)
    message.row_step = points.nbytes
    message.fields = [
        PointField(name=name, offset=at, datatype=DATATYPES.index(kind.str[1:]) + 1, count=1)
        for name, (kind, at, *_) in (points.dtype.fields or {}).items()
    ]
    message.data = array.array("B", points.tobytes())
    return message


def to_points(message: PointCloud2) -> np.ndarray:
    layout = np.dtype(
        {
            "names": [field.name for field in message.fields],
            "formats": [DATATYPES[field.datatype - 1] for field in message.fields],
            "offsets": [field.offset for field in message.fields],
            "itemsize": message.point_step,
        }
    )
    return np.frombuffer(message.data, layout, message.width * message.height)
