"""Arrays and ROS messages, in the one form that the compiled module takes."""

# NumPy 1.21 cannot evaluate `np.dtype[Any]`.
from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _native

# PointField's codes.
_TYPES = ("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8", "i8", "u8")
_TYPE_CODES = {name: code for code, name in enumerate(_TYPES, start=1)}
_FIRST_COLUMNS = ("x", "y", "z", "intensity")
# A plain array that is wider has its points along the wrong axis.
_MOST_COLUMNS = 64
_MOST_BYTES = 2**32 - 1


class Packed(NamedTuple):
    """The body of a `PointCloud2`. Each field is its name, offset, type code and count."""

    fields: list[tuple[str, int, int, int]]
    width: int
    height: int
    point_step: int
    row_step: int
    is_bigendian: bool
    data: bytes


def is_message(points: object) -> bool:
    return all(hasattr(points, name) for name in Packed._fields)


def pack_message(message: Any) -> Packed:
    """Takes the classes of rclpy, rospy and rosbags alike."""
    fields = [
        (str(field.name), _unsigned(field, "offset"), field.datatype, _unsigned(field, "count"))
        for field in message.fields
        if field.datatype in _TYPE_CODES.values()
    ]
    width, height, point_step, row_step = (_unsigned(message, name) for name in Packed._fields[1:5])
    is_bigendian = bool(message.is_bigendian)
    return Packed(fields, width, height, point_step, row_step, is_bigendian, bytes(message.data))


def header_of(message: Any) -> tuple[str, int] | None:
    """The frame, and the stamp in nanoseconds."""
    header = getattr(message, "header", None)
    if header is None:
        return None
    stamp = header.stamp
    # ROS 1 has other names for the parts.
    seconds, rest = (
        (stamp.sec, stamp.nanosec) if hasattr(stamp, "sec") else (stamp.secs, stamp.nsecs)
    )
    return header.frame_id.lstrip("/"), int(seconds) * 10**9 + int(rest)


def _unsigned(part: object, name: str) -> int:
    value = int(getattr(part, name))
    if not 0 <= value < 2**32:
        raise ValueError(f"the message has the {name} {value}; its source must give a uint32")
    return value


def pack_array(points: Any) -> Packed:
    """Takes whatever NumPy can make an array of. The numbers keep their type where a cloud has it."""
    # A table's columns go by their names, and not by their order.
    if hasattr(points, "to_records"):
        points = points.to_records(index=False)
    elif (column_names := _column_names(points)) is not None:
        return _pack_table(points, column_names)
    array = _unmasked(points)
    if array.dtype.names is not None:
        return _pack_columns({name: array[name] for name in array.dtype.names}, array.shape, array)

    number = _stored_as(array.dtype)
    if number is None:
        given = array.dtype if isinstance(points, np.ndarray) else type(points).__name__
        raise TypeError(
            f"cannot take points from {given}; give an array of real numbers, a path or a "
            "PointCloud2, or read a file's bytes with frnet.read"
        )
    if array.ndim < 2 or not 3 <= array.shape[-1] <= _MOST_COLUMNS:
        raise ValueError(
            f"the array has shape {array.shape}, but a cloud has a row for each point and the "
            "columns x, y, z and perhaps intensity; reshape or transpose it"
        )
    columns = array.shape[-1]
    names = [*_FIRST_COLUMNS, *(f"column_{index}" for index in range(4, columns))][:columns]
    code = _TYPE_CODES[number.str[1:]]
    fields = [(name, index * number.itemsize, code, 1) for index, name in enumerate(names)]
    step = columns * number.itemsize
    width, height = _grid(array.shape[:-1], step)
    # NumPy reorders far faster into an array than straight into bytes.
    data = np.ascontiguousarray(array, number).tobytes()
    return Packed(fields, width, height, step, width * step, False, data)


def _unmasked(values: Any) -> NDArray[Any]:
    if hasattr(values, "filled"):
        raise TypeError("a masked array's hidden values would be labelled; give .filled(np.nan)")
    return np.asarray(values)


def _column_names(points: Any) -> list[Any] | None:
    """Those of a dict, of pyarrow's tables or of polars'. `None` for anything that is no table."""
    if isinstance(points, Mapping):
        return list(points)
    for attribute in "column_names", "columns":
        if hasattr(points, attribute):
            return list(getattr(points, attribute))
    return None


def _pack_table(table: Any, names: list[Any]) -> Packed:
    if len(set(map(str, names))) < len(names):
        raise ValueError(f"the table has the columns {names}; give each a name of its own")
    columns = {str(name): _unmasked(table[name]) for name in names}
    shapes = {name: column.shape for name, column in columns.items()}
    shape = min(shapes.values(), key=len, default=())
    if not shape or any(other[: len(shape)] != shape for other in shapes.values()):
        raise ValueError(f"the columns have the shapes {shapes}; give each a value for every point")
    return _pack_columns(columns, shape)


def _pack_columns(
    columns: dict[str, NDArray[Any]], shape: tuple[int, ...], records: NDArray[Any] | None = None
) -> Packed:
    """Columns that hold no numbers are left out. `records` may hold them all, to save a copy."""
    layout, fields, step = [], [], 0
    for name, column in columns.items():
        number, values = _stored_as(column.dtype), column.shape[len(shape) :]
        if number is not None and (count := math.prod(values)):
            layout.append((name, number, values))
            fields.append((name, step, _TYPE_CODES[number.str[1:]], count))
            step += count * number.itemsize
    width, height = _grid(shape, step)
    if records is None or records.dtype != np.dtype(layout):
        records = np.empty(shape, layout)
        for name, *_ in layout:
            records[name] = columns[name]
    return Packed(fields, width, height, step, width * step, False, records.tobytes())


def _stored_as(dtype: np.dtype[Any]) -> np.dtype[Any] | None:
    """The nearest little-endian type that a cloud has. `None` if it is no real number."""
    if dtype.kind == "b":
        return np.dtype("u1")
    if dtype.kind in "iu":
        return dtype.newbyteorder("<")
    # Types from outside NumPy, such as bfloat16, have a kind of their own.
    if dtype.kind == "f" or np.can_cast(dtype, np.float32):
        return np.dtype("<f4" if dtype.itemsize <= 4 else "<f8")
    return None


def _grid(shape: tuple[int, ...], point_bytes: int) -> tuple[int, int]:
    """The width and the height. It comes before any copy, as a broadcast array can be any size."""
    if len(shape) not in (1, 2):
        raise ValueError(f"the array has {len(shape)} axes of points; give one sweep at a time")
    points = math.prod(shape)
    if points > _native.MAX_POINTS or points * point_bytes > _MOST_BYTES:
        raise _native.TooLargeError(
            f"the array has {points} points of {point_bytes} bytes, over the limit of "
            f"{_native.MAX_POINTS} points or 4 GiB; give one sweep at a time"
        )
    return (shape[-1], points // shape[-1]) if points else (0, 1)
