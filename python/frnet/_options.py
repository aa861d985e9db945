"""Turns keywords into the parameters' names and values."""

from __future__ import annotations

import difflib
import os
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

from . import _native, _warnings
from ._keywords import DECLARED

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._typed_keywords import ModelOptions, Options
else:
    from ._keywords import ModelOptions, Options

__all__ = ["ModelOptions", "Options"]

FilePath = str | os.PathLike[str]

PARAMETER_OF = {keyword: declared.name for keyword, declared in DECLARED.items()}

Changes = list[tuple[str, Any]]


def changes_of(options: Mapping[str, object], *, is_opening: bool) -> Changes:
    """Each keyword as its parameter's name and a plain value. While opening, `None` is left out."""
    allowed = (ModelOptions if is_opening else Options).__annotations__
    changes: dict[str, Any] = {}
    for given, value in options.items():
        keyword = given.replace(".", "_")
        if keyword not in allowed:
            raise TypeError(_refusal(keyword, allowed))
        if value is None and is_opening:
            continue
        name = PARAMETER_OF[keyword]
        if name in changes:
            raise TypeError(f"{name} is given under two keywords; leave `{given}` out")
        changes[name] = plain_value(
            [value] if DECLARED[keyword].kind == "Names" and isinstance(value, str) else value
        )
        if changes[name] is NotImplemented:
            raise TypeError(f"{given} is {value!r:.80}; give a number, a string or a list of those")
    return list(changes.items())


def crop_requests(options: Mapping[str, object], earlier: frozenset[str]) -> frozenset[str]:
    """The crop box's parameters that keywords have set. `None` takes one back."""
    values = {PARAMETER_OF[given.replace(".", "_")]: value for given, value in options.items()}
    box = {name for name in values if name.startswith("filter.ego_crop_box.")}
    return (earlier - box) | {name for name in box if values[name] is not None}


def _refusal(keyword: str, allowed: Collection[str]) -> str:
    if keyword in ModelOptions.__annotations__:
        return f"`{keyword}` is fixed once the model is open; give it to from_pretrained"
    if keyword == "onnx_path":
        return "give the model as the first argument of from_pretrained, not as `onnx_path`"
    if keyword == "columns":
        return "`columns` is for reading a .bin; give it to frnet.read or frnet.frames"
    if keyword in PARAMETER_OF:
        return f"`{keyword}` has no effect in Python, since only the node reads it; leave it out"
    [nearest] = difflib.get_close_matches(keyword, allowed, n=1, cutoff=0)
    return f"there is no keyword `{keyword}`; the nearest is `{nearest}`"


def plain_value(value: Any, axes_left: int = 2) -> Any:
    """A scalar or a flat list, or else `NotImplemented`. A matrix or a palette goes by rows."""
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if not axes_left or not isinstance(value, Collection) or isinstance(value, bytes | Mapping):
        return NotImplemented
    flat = []
    for item in value:
        plain = plain_value(item, axes_left - 1)
        if plain is None or plain is NotImplemented:
            return NotImplemented
        flat += plain if isinstance(plain, list) else [plain]
    return flat


def prepare_environment(**options: Unpack[ModelOptions]) -> None:
    """Sets the environment variables that the p150's runtime needs. Other builds need no call.

    Changing them can crash a C library that reads them on another thread. So call this before
    importing NumPy or rclpy, with the `p150_` keywords that the model will get.
    """
    _warnings.show(_native.set_environment(changes_of(options, is_opening=True)))
