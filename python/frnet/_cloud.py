"""One sweep, with all of its fields and what is known of where it came from."""

from __future__ import annotations

import functools
import io
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native, _warnings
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


class Origin(NamedTuple):
    """What saving a cloud needs to know of its past."""

    # The file that the points came from, which no output may replace.
    file: object = None
    # That of a LAS file.
    georeference: bytes | None = None
    # The sensor's pose and the metres in a unit, if the file says them.
    stated: tuple[str | None, float | None] = (None, None)
    # Whether the points have left the file's coordinates.
    is_moved: bool = False
    # Whether any labels in it are the user's own, which no run could make again.
    is_edited: bool = False
    # Than Autoware's. This outlives pickling, unlike the model that labelled it.
    has_other_classes: bool = False


class Encoding(NamedTuple):
    name: str
    origin: Origin
    format: str
    label_ids: FilePath | None
    filtered: bool = False
    picture_range: float | None = None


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
    _origin = Origin(is_edited=True)
    # What labelled it, if that is known.
    _setup: _native.Setup | None = None

    def __init__(self, points: Points) -> None:
        """Copies an array or a `PointCloud2`, or reads a cloud file."""
        self.warnings = []
        if isinstance(points, Cloud):
            vars(self).update(vars(points))
        elif isinstance(points, str | os.PathLike):
            vars(self).update(vars(read(points)))
        elif is_message(points):
            self._packed = pack_message(points)
            self.frame_id, self.stamp_ns = header_of(points) or (None, None)
        else:
            self._packed = pack_array(points)
            _native.refuse_batch(self._packed)

    @classmethod
    def _of(cls, packed: tuple[Any, ...], *origin: Any, **attributes: Any) -> Cloud:
        """From the compiled module. `origin` is the first fields of an `Origin`."""
        cloud = cls.__new__(cls)
        cloud._packed, cloud._origin, cloud.warnings = Packed(*packed), Origin(*origin), []
        vars(cloud).update(attributes)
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
        array: NDArray[np.void] = np.load(io.BytesIO(_native.encode_array(self._packed)))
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
        rows = self._transforms.at(self.frame_id, frame, self.stamp_ns or 0)
        return np.array([*rows, [0, 0, 0, 1]], np.float64)

    def _input(self) -> _native._Input:
        header = None if self.frame_id is None else (self.frame_id, self.stamp_ns or 0)
        stated = (None, None) if self._origin.is_moved else self._origin.stated
        return self._packed, header, self._transforms, stated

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
        how = Encoding(self.name, self._origin, Path(path).suffix, label_ids)
        _native.save_cloud(self._packed, how, path, bool(force), setup)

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


def read(
    source: FilePath | bytes | bytearray | memoryview,
    format: str | None = None,
    *,
    columns: int | str | None = None,
    max_unpacked_bytes: int | None = None,
    max_points: int | None = None,
    warn: bool = True,
) -> Cloud:
    """Reads one cloud, with all of its fields.

    Args:
        source: A path, whose extension gives the format, or a file's bytes.
        format: For bytes, one of `frnet.INPUT_FORMATS`.
        columns: The floats of a point in a `.bin`, or the names of a file's unnamed columns with any
            types, such as `"x,y,z,intensity,ring:u16"`. By default they are found from the values.
        max_unpacked_bytes: Lowers the limit on what a compressed file may unpack to.
        max_points: Lowers the limit on points. Reading stops as soon as it is passed.
        warn: If false, warnings are only in the cloud's `warnings`.

    Raises:
        OSError: The file cannot be opened or read.
        ValueError: It is damaged or holds no cloud, or is over a limit (`TooLargeError`).
    """
    limits = max_unpacked_bytes, max_points
    if isinstance(source, bytes | bytearray | memoryview):
        if format is None:
            raise TypeError(f"bytes need a format, one of {', '.join(_native.INPUT_FORMATS)}")
        name = ""
        contents, warnings = _native.read_cloud((bytes(source), format), columns, *limits)
    elif format is not None:
        raise TypeError("a path's extension gives its format; to name another, give its bytes")
    else:
        name = os.fspath(source)
        contents, warnings = _native.read_cloud(name, columns, *limits)
    if warn:
        _warnings.show(warnings)
    return Cloud._of(*contents, name=name, _source=name, warnings=warnings)
