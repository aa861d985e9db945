"""Reads every file, bag and folder that the command does."""

import logging
import os
from collections.abc import Callable, Generator, Iterable
from typing import Literal

from . import _native, _warnings
from ._cloud import Cloud
from ._files import NO_FILE, SourceFile
from ._options import FilePath

OnError = Literal["raise", "skip"] | Callable[[Exception], object]


def read(
    source: FilePath | bytes | bytearray | memoryview,
    format: str | None = None,
    *,
    columns: int | None = None,
    max_unpacked_bytes: int | None = None,
    max_points: int | None = None,
    warn: bool = True,
) -> Cloud:
    """Reads one cloud, with all of its fields.

    Args:
        source: A path, whose extension gives the format, or a file's bytes.
        format: For bytes, one of `frnet.INPUT_FORMATS`.
        columns: The float32 values of a point in a `.bin`. By default 4, or 5 for `.pcd.bin`.
        max_unpacked_bytes: Lowers the limit on what a compressed file may unpack to.
        max_points: Lowers the limit on points. Reading stops as soon as it is passed.
        warn: If false, warnings are only in the cloud's `warnings`.

    Raises:
        OSError: The file cannot be opened or read.
        ValueError: It is damaged or holds no cloud, or is over a limit (`TooLargeError`).
    """
    if isinstance(source, bytes | bytearray | memoryview):
        if format is None:
            raise TypeError(f"bytes need a format, one of {', '.join(_native.INPUT_FORMATS)}")
        cloud = Cloud._from_read(
            *_native.decode(bytes(source), format, columns, max_unpacked_bytes, max_points)
        )
    elif format is not None:
        raise TypeError("a path's extension gives its format; to name another, give its bytes")
    else:
        cloud = Cloud._from_file(source, columns, max_unpacked_bytes, max_points)
    if warn:
        _warnings.show(cloud.warnings)
    return cloud


def frames(
    path: FilePath,
    topic: str | None = None,
    *,
    columns: int | None = None,
    on_error: OnError = "raise",
    warn: bool = True,
) -> Generator[Cloud, None, list[str]]:
    """Goes through the clouds of a bag, a folder or a file, reading each when it is asked for.

    A bag's frame carries the bag's transforms. A model places and crops it by those, as the command
    does, whenever and on whichever thread it is labelled. The generator's return value is the
    warnings that came after the last cloud.

    Args:
        path: A bag, a cloud file, or a folder of either at any depth.
        topic: A bag's cloud topic. By default, its only one.
        columns: As in `read`.
        on_error: By default any loss is raised, a damaged bag's after its last cloud. With "skip"
            it is a warning, and a function is called with it, unless no cloud at all can be read.
        warn: If false, warnings are only in the next cloud's `warnings`; any after the last cloud
            go to the logger `frnet`.
    """
    if on_error not in ("raise", "skip") and not callable(on_error):
        raise ValueError(f"on_error is {on_error!r}; give 'raise', 'skip' or a function")
    reader = _native.Reader(path, topic, columns)
    return _read_frames(reader, os.fspath(path), columns, on_error, warn)


def _read_frames(
    reader: _native.Reader, source: str, columns: int | None, on_error: OnError, warn: bool
) -> Generator[Cloud, None, list[str]]:
    show_last: Callable[[Iterable[str]], None] = _warnings.show if warn else _log
    warnings: list[str] = []
    first_error: Exception | None = None
    has_read_any = False
    while True:
        try:
            frame, new_warnings = reader.read()
        except (OSError, ValueError) as error:
            if on_error == "raise":
                raise
            first_error = first_error or error
            if callable(on_error):
                on_error(error)
            else:
                warnings.append(f"skipping what cannot be read: {error}")
            continue
        warnings += new_warnings
        if frame is None:
            break
        contents, name, topic, header, transforms = frame
        cloud = Cloud._from_read(contents, warnings)
        cloud.name = name
        cloud.topic = topic
        cloud.frame_id, cloud.stamp_ns = header or (None, None)
        cloud._transforms = transforms
        cloud._source = source
        cloud._file = NO_FILE if header else SourceFile.of(name, columns)
        if warn:
            _warnings.show(warnings)
        has_read_any = True
        warnings = []
        yield cloud
    if first_error and not has_read_any:
        raise first_error
    show_last(warnings)
    return warnings


def _log(texts: Iterable[str]) -> None:
    for text in texts:
        logging.getLogger("frnet").warning(text)


def topics(bag: FilePath) -> dict[str, int]:
    """The topics of a bag that hold clouds, each with its number of messages."""
    counts, warnings = _native.cloud_topics(bag)
    _warnings.show(warnings)
    return counts
