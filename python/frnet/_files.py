"""What the compiled module needs to know to write a cloud's file."""

import os
from typing import NamedTuple

from ._options import FilePath


class Encoding(NamedTuple):
    format: str
    title: str
    georeference: bytes | None
    is_moved: bool
    label_ids: FilePath | None = None
    filtered: bool = False
    picture_range: float | None = None


class Target(NamedTuple):
    path: FilePath
    force: bool
    source: str | None
    columns: int | None


class SourceFile(NamedTuple):
    """The file that a cloud was read from, as it was then."""

    path: str
    state: tuple[int, int] | None
    columns: int | None

    @classmethod
    def of(cls, path: FilePath, columns: int | None) -> "SourceFile":
        applies = os.fspath(path).lower().endswith(".bin")
        return cls(os.path.realpath(path), _state_of(path), columns if applies else None)

    def target(self, path: FilePath, force: bool) -> Target:
        state = _state_of(self.path)
        if state and os.path.exists(path) and os.path.samefile(path, self.path):
            raise ValueError(f"{path} is the input, which is never replaced; choose another name")
        is_unchanged = state is not None and state == self.state
        return Target(path, bool(force), self.path if is_unchanged else None, self.columns)


NO_FILE = SourceFile("", None, None)


def _state_of(path: FilePath) -> tuple[int, int] | None:
    """`None` if there is no such file, which its reader will explain."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_mtime_ns
