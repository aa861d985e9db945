"""One sweep, with all of its fields and what is known of where it came from."""

from __future__ import annotations

import functools
import io
import os
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native, _warnings
from ._options import FilePath
from ._packing import Packed, header_of, is_message, pack_array, pack_message


class PointCloud2(Protocol):
    """A `sensor_msgs/PointCloud2` of rclpy, rospy or rosbags."""

    fields: Any
    point_step: Any
    data: Any


Points: TypeAlias = "Cloud | ArrayLike | FilePath | PointCloud2"


class Cloud:
    """A sweep that never changes. `frnet.read` and `frnet.frames` give these, and a model takes them.

    Attributes:
        name: The file's path, or the bag's path and the frame's number. Empty for other clouds.
        topic: A bag's topic, or `None`.
        frame_id: The frame in its header, or `None` if it has no header.
        stamp_ns: The stamp in its header, in nanoseconds, or `None`.
        warnings: What its reader guessed or lost.
    """

    name: str = ""
    topic: str | None = None
    frame_id: str | None = None
    stamp_ns: int | None = None
    warnings: list[str]
    _packed: Packed
    _transforms: _native.Transforms | None = None
    # The file, bag or folder that the user named.
    _source: str = ""
    # The full path of the file that the points came from, which no output may replace.
    _file: str = ""

    def __init__(self, points: Points) -> None:
        """Copies an array or a `PointCloud2`, or reads a cloud file."""
        self.warnings = []
        if isinstance(points, Cloud):
            vars(self).update(vars(points))
        elif isinstance(points, str | os.PathLike):
            vars(self).update(vars(Cloud._from_file(points)))
            _warnings.show(self.warnings)
        elif is_message(points):
            self._packed = pack_message(points)
            self.frame_id, self.stamp_ns = header_of(points) or (None, None)
        else:
            self._packed = pack_array(points)

    @classmethod
    def _from_packed(cls, packed: tuple[Any, ...], warnings: list[str]) -> Cloud:
        cloud = cls.__new__(cls)
        cloud._packed = Packed(*packed)
        cloud.warnings = warnings
        return cloud

    @classmethod
    def _from_file(
        cls, path: FilePath, columns: int | None = None, max_unpacked_bytes: int | None = None
    ) -> Cloud:
        cloud = cls._from_packed(*_native.read_file(path, columns, max_unpacked_bytes))
        cloud.name = cloud._source = os.fspath(path)
        cloud._file = os.path.realpath(path)
        return cloud

    def __len__(self) -> int:
        return self._packed.width * self._packed.height

    @property
    def shape(self) -> tuple[int, ...]:
        """The rows and columns of an organised cloud, or else the number of points."""
        packed = self._packed
        return (packed.height, packed.width) if packed.height > 1 else (len(self),)

    @functools.cached_property
    def array(self) -> NDArray[np.void]:
        """A read-only structured array with a row for each point, as in a saved `.npy`."""
        contents, _ = _native.encode_cloud(self._packed, "npy", "")
        array: NDArray[np.void] = np.load(io.BytesIO(contents))
        array.flags.writeable = False
        return array

    @property
    def fields(self) -> tuple[str, ...]:
        """The names of the fields of `array`."""
        return self.array.dtype.names or ()

    @property
    def xyz(self) -> NDArray[Any]:
        """The coordinates, with shape (N, 3) and in their own type."""
        return np.stack([self[axis] for axis in "xyz"], axis=1)

    def __getitem__(self, field: str) -> NDArray[Any]:
        """A field's values. A name in another case serves if there is no exact match."""
        if not isinstance(field, str):
            raise TypeError("a cloud is indexed by a field's name; take its rows from .array")
        alike = (name for name in self.fields if name.lower() == field.lower())
        name = field if field in self.fields else next(alike, None)
        if name is None:
            raise KeyError(f"the cloud has no field `{field}`, only {list(self.fields)}")
        return self.array[name]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.array, dtype) if copy else np.asarray(self.array, dtype)

    def save(self, path: FilePath) -> None:
        """Writes the format that the extension names. `.png` and `.label` need `class_id`."""
        contents, warnings = _native.encode_cloud(self._packed, format_of(path), self._title())
        _warnings.show(warnings)
        self._write_output(path, contents)

    def _title(self) -> str:
        return os.fsencode(Path(self.name).name).decode(errors="replace")

    def _write_output(self, path: FilePath, contents: bytes) -> None:
        if (
            os.path.exists(path)
            and os.path.exists(self._file)
            and os.path.samefile(path, self._file)
        ):
            raise ValueError(f"{path} is the input, which is never replaced; choose another name")
        _native.write_file(path, contents)

    def __getstate__(self) -> dict[str, Any]:
        if self._transforms is not None:
            raise TypeError(
                "a bag's frame cannot take the bag's transforms to another process; give each "
                "process a bag to read, or send .array and give the model `extrinsics`"
            )
        return {name: value for name, value in vars(self).items() if name != "array"}

    def __repr__(self) -> str:
        fields = ", ".join(name for name, *_ in self._packed.fields)
        origin = f" {self.name!r}" if self.name else ""
        return f"<frnet.Cloud{origin}: {len(self)} points of {fields}>"


def format_of(path: FilePath) -> str:
    return Path(path).suffix
