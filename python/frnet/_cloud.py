"""One sweep, with all of its fields and what is known of where it came from."""

from __future__ import annotations

import functools
import io
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native, _warnings
from ._files import NO_FILE, Encoding, SourceFile
from ._options import FilePath
from ._packing import Packed, header_of, is_message, pack_array, pack_message

if TYPE_CHECKING:
    from ._model import FRNet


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
    # The file that the points came from, which no output may replace.
    _file: SourceFile = NO_FILE
    # That of a LAS file, and whether the points have left its coordinates.
    _georeference: bytes | None = None
    _is_moved: bool = False
    # Whether any labels in it are the user's own, which no run could make again.
    _is_edited: bool = True
    # What labelled it, if that is known. Pickling keeps only whether that had Autoware's classes.
    _setup: _native.Setup | None = None
    _has_other_classes: bool = False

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
        cloud._is_edited = False
        return cloud

    @classmethod
    def _from_read(cls, read: tuple[tuple[Any, ...], bytes | None], warnings: list[str]) -> Cloud:
        cloud = cls._from_packed(read[0], warnings)
        cloud._georeference = read[1]
        return cloud

    @classmethod
    def _from_file(
        cls,
        path: FilePath,
        columns: int | None = None,
        max_unpacked_bytes: int | None = None,
        max_points: int | None = None,
    ) -> Cloud:
        file = SourceFile.of(path, columns)
        cloud = cls._from_read(*_native.read_file(path, columns, max_unpacked_bytes, max_points))
        cloud.name = cloud._source = os.fspath(path)
        cloud._file = file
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
        contents, _ = _native.encode_array(self._packed)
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

    def pose(self, frame: str) -> NDArray[np.float64]:
        """For a bag's frame, the 4x4 matrix that takes its points into a TF frame, such as "odom".

        Raises:
            ValueError: No transform joins the two frames at this cloud's stamp.
        """
        if self._transforms is None or self.frame_id is None:
            raise ValueError("this cloud has no transforms; take it from a bag that has /tf")
        rows, warnings = self._transforms.at(self.frame_id, frame, self.stamp_ns or 0)
        _warnings.show(warnings)
        return np.array([*rows, [0, 0, 0, 1]], np.float64)

    def _input(self) -> tuple[Packed, tuple[str, int] | None, _native.Transforms | None]:
        header = None if self.frame_id is None else (self.frame_id, self.stamp_ns or 0)
        return self._packed, header, self._transforms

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

    def save(
        self,
        path: FilePath,
        *,
        label_ids: FilePath | None = None,
        model: FRNet | None = None,
        force: bool = False,
    ) -> None:
        """Writes the format that the extension names. `.png` and `.label` need `class_id`.

        Args:
            path: The file, which appears whole or not at all.
            label_ids: As in `Result.encode`.
            model: The one whose classes `class_id` holds. By default the one that labelled this
                cloud, and otherwise they are Autoware's.
            force: As in `Result.save`.
        """
        setup = model._setup if model else self._setup
        encoding = self._encoding(format_of(path))._replace(label_ids=label_ids)
        target = self._file.target(path, force)
        _, warnings = _native.save_cloud(
            self._packed, encoding, target, setup, self._is_edited, self._has_other_classes
        )
        _warnings.show(warnings)

    def _encoding(self, format: str) -> Encoding:
        title = os.fsencode(Path(self.name).name).decode(errors="replace")
        return Encoding(format, title, self._georeference, self._is_moved)

    def __getstate__(self) -> dict[str, Any]:
        if self._transforms is not None:
            raise TypeError(
                "a bag's frame cannot take the bag's transforms to another process; give each "
                "process a bag to read, or send .array and give the model `extrinsics`"
            )
        return {
            name: value for name, value in vars(self).items() if name not in ("array", "_setup")
        }

    def __repr__(self) -> str:
        fields = ", ".join(name for name, *_ in self._packed.fields)
        origin = f" {self.name!r}" if self.name else ""
        return f"<frnet.Cloud{origin}: {len(self)} points of {fields}>"


def format_of(path: FilePath) -> str:
    return Path(path).suffix
