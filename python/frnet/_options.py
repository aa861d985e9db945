"""The keywords. Each is a parameter of the node, with `_` for its dots."""

from __future__ import annotations

import difflib
import os
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypedDict

from . import _native, _warnings

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from typing_extensions import Unpack

FilePath = str | os.PathLike[str]


class Options(TypedDict, total=False):
    """What may change from call to call. `None` asks for the model's value, or the default."""

    intensity_scale: float | None
    intensity_field: str | None

    extrinsics: ArrayLike | None
    sensor_pose: ArrayLike | None
    sensor_frame: str | None
    output_frame: str | None
    level: bool | None
    model_height: float | None
    unit_scale: float | None
    check_pose: bool | None

    crop: bool | None
    filter_ego_crop_box_enabled: bool | None
    filter_ego_crop_box_reference_frame: str | None
    filter_ego_crop_box_min_x: float | None
    filter_ego_crop_box_min_y: float | None
    filter_ego_crop_box_min_z: float | None
    filter_ego_crop_box_max_x: float | None
    filter_ego_crop_box_max_y: float | None
    filter_ego_crop_box_max_z: float | None

    filter_classes: Collection[str] | None
    filter_class_probability_threshold: float | None
    filter_output_format: str | None

    publish_interpolated: bool | None
    keep_fields: bool | None
    only: Collection[str] | None
    without: Collection[str] | None


class ModelOptions(Options, total=False):
    """`Options`, and what is fixed once the model is open."""

    sensor: str | None
    sensor_model: str | None
    fov_up_deg: float | None
    fov_down_deg: float | None
    frustum_width: int | None
    frustum_height: int | None
    interpolation_width: int | None
    interpolation_height: int | None
    class_names: Sequence[str] | None
    palette: ArrayLike | None
    unknown_class: str | None
    intensity_max: float | None

    backend: str | None
    precision: str | None
    threads: int | None
    onnxruntime_provider: str | None
    trt_precision: str | None
    cuda_device_id: int | None
    cuda_timeout_ms: float | None
    p150_device_id: int | None
    p150_timeout_ms: float | None
    p150_dispatch: str | None
    p150_point_capacity: int | None
    p150_recipe: FilePath | None
    p150_profile: FilePath | None


_SHORT_KEYWORDS = {"sensor": "sensor_model", "crop": "filter.ego_crop_box.enabled"}
_CLASS_LISTS = ("filter.classes", "only", "without")

PARAMETER_OF = {name.replace(".", "_"): name for name in _native.PARAMETER_NAMES} | _SHORT_KEYWORDS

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
            [value] if name in _CLASS_LISTS and isinstance(value, str) else value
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
        return (
            f"`{keyword}` has no effect in Python, which labels one cloud at a time; leave it out"
        )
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
