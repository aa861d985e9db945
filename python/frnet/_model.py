"""The model, as a function from a sweep to its labels."""

from __future__ import annotations

import contextlib
import hashlib
import os
import time
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native, _warnings
from ._cloud import Cloud, Points, read
from ._drive import Drive
from ._engine import SharedEngine
from ._options import (
    PARAMETER_OF,
    FilePath,
    ModelOptions,
    Options,
    changes_of,
    crop_requests,
    listed,
)
from ._result import Result, palette_of
from ._vehicle import Stream, Vehicle

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

BUILT_IN = ("demo", "demo-small")


class FRNet:
    """A model that is ready to run. `FRNet.from_pretrained` opens one, and calling it labels a sweep.

    Any number of threads may call it. They take turns on its threads or card, without the GIL.
    """

    _setup: _native.Setup
    _engine: SharedEngine
    _crop_requests: frozenset[str]
    _warnings: _warnings.OncePerSource

    def __init__(self, *arguments: object, **options: object) -> None:
        raise TypeError('open a model with from_pretrained, as in FRNet.from_pretrained("demo")')

    @classmethod
    def _of(cls, setup: _native.Setup, engine: SharedEngine, requests: frozenset[str]) -> Self:
        model = cls.__new__(cls)
        model._setup = setup
        model._engine = engine
        model._crop_requests = requests
        model._warnings = _warnings.OncePerSource()
        return model

    @classmethod
    def from_pretrained(
        cls,
        model: FilePath | None = None,
        *,
        parameter_files: FilePath | Iterable[FilePath] = (),
        lidar: str | None = None,
        **options: Unpack[ModelOptions],
    ) -> FRNet:
        """Loads a model, and prepares it on a backend. It never downloads anything.

        Args:
            model: An ONNX file, a model folder, or "demo" or "demo-small" for a built-in one.
                Those are not for real use. By default Autoware's, where `frnet download` puts it.
            parameter_files: The node's YAML files. Later ones win, and keywords win over all.
            lidar: Which sensor's values to take, if the files have several `lidars`.
            **options: Any of `frnet.ModelOptions`, such as `backend="cpu"` or `sensor="qt128"`.

        Raises:
            FileNotFoundError: There is no such model.
            ValueError: The model is no FRNet, or a value is wrong.
            RuntimeError: The backend cannot be opened.
        """
        setup = _load(model, parameter_files, lidar, options)
        return cls._of(setup, SharedEngine(setup), crop_requests(options, frozenset()))

    def __call__(
        self,
        points: Points,
        *,
        probabilities: bool = False,
        strict: bool = True,
        warn: bool = True,
        **options: Unpack[Options],
    ) -> Result:
        """Labels one sweep.

        Args:
            points: An array with a row of x, y, z and perhaps intensity for each point; a structured
                array or table with those names; a cloud file's path; a `PointCloud2`; or a
                `Cloud`.
            probabilities: Whether the result has every class's probability.
            strict: If false, a sweep with no point to label is no error, and has none `valid`.
            warn: If false, warnings about the sweep are only in the result's `warnings`.
            **options: Any of `frnet.Options`, for this call alone.

        Raises:
            ValueError: This sweep cannot be labelled, or a value is wrong. The model is unharmed.
            RuntimeError: The backend has failed.
        """
        started = time.perf_counter()
        model, warnings = self._changed(options)
        model._warnings = self._warnings

        def label(cloud: Cloud) -> tuple[_native.Labels, list[str]]:
            engine = self._engine.for_this_process()
            labels, hints = engine.label(model._setup, cloud._input(), bool(probabilities))
            return labels, warnings + hints

        return model._label(points, label, strict, warn, started)

    def _label(
        self,
        points: Points,
        label: Callable[[Cloud], tuple[_native.Labels, list[str]]],
        strict: bool,
        warn: bool,
        started: float,
    ) -> Result:
        if isinstance(points, str | os.PathLike):
            cloud = read(points, warn=False)
            unshown = cloud.warnings
        else:
            cloud = points if isinstance(points, Cloud) else Cloud(points)
            unshown = []
        labels, warnings = label(cloud)
        # The engine itself says when it cannot crop a cloud that has a header.
        if cloud.frame_id is None and self._crop_requests:
            warnings = _unplaced_box(self._setup) + warnings
        if strict and (loss := labels.loss()):
            raise ValueError(
                f"{cloud.name or 'the sweep'} has no point to label: lost {loss}; check its "
                "source, or accept that with strict=False"
            )
        if warn:
            _warnings.show(unshown)
            self._warnings.show(warnings, cloud._source)
        return Result(labels, self._setup, cloud, cloud.warnings + warnings, started)

    def stream(
        self,
        *,
        obstacles: bool = False,
        ground: bool = False,
        segmented: bool = False,
        probabilities: bool = False,
        **options: Unpack[Options],
    ) -> Stream:
        """Takes one sensor's sweeps in order, as the node does. The arguments are `Vehicle`'s.

        It finds their placement once, where a call of the model finds it for each sweep.
        """
        sensors = {"lidar": self.with_options(**options)}
        merged = {"obstacles": obstacles, "ground": ground, "segmented": segmented}
        return Stream(Vehicle(sensors, **merged, probabilities=probabilities))

    def drive(
        self,
        sweeps: Iterable[Points],
        *,
        poses: ArrayLike | Literal["odometry"] | None = None,
        stamps_ns: Iterable[int] | None = None,
        vote: bool = True,
        instances: bool = False,
        voxel: float | None = None,
        deskew: bool = True,
        strict: bool = True,
        **options: Unpack[Options],
    ) -> Drive:
        """Labels one sensor's consecutive sweeps from the whole drive, as `segment --vote` does.

        Args:
            sweeps: Anything that the model takes, in order. They are read as they are needed.
            poses: A 4x4 matrix for each sweep, from its frame into the world. By default they come
                from a bag's TF, or else from odometry.
            stamps_ns: For sweeps with no header, which are otherwise taken to come at 10 Hz.
            vote: Whether the results have the voted labels, or each sweep's own.
            instances: Whether they have `instances` and `objects`.
            voxel: With this, in metres, the drive also makes a `map`, which stays in memory.
            deskew: Whether the points' own times remove the motion within a sweep.
            strict: If false, a loss such as a break in odometry is a warning, and no `ValueError`.
        """
        switches = bool(vote), bool(instances), bool(deskew)
        return Drive(
            self.with_options(**options), sweeps, poses, stamps_ns, switches, voxel, strict
        )

    def with_options(self, **options: Unpack[Options]) -> FRNet:
        """This model with other options, as for a second sensor. The two share one engine."""
        model, warnings = self._changed(options)
        _warnings.show(warnings)
        return model

    def _changed(self, options: Mapping[str, object]) -> tuple[FRNet, list[str]]:
        changes = changes_of(options, is_opening=False)
        setup, warnings = self._setup.changed(changes) if changes else (self._setup, [])
        return self._of(setup, self._engine, crop_requests(options, self._crop_requests)), warnings

    def close(self) -> None:
        """Releases the threads or the card, for every model that shares them. Results stay usable."""
        self._engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def name(self) -> str:
        """The path of the ONNX file, or the name of a built-in model."""
        return self._setup.name

    @property
    def is_demo(self) -> bool:
        """Whether it is a demo model, built in or copied to a file."""
        return self._setup.is_demo

    @property
    def model_sha256(self) -> str:
        """The hash of the ONNX file, as in the provenance of the command's outputs."""
        return hashlib.sha256(self.model_bytes).hexdigest()

    @property
    def sensor(self) -> str | None:
        """The sensor, such as "ot128". `None` for a model with a grid of its own."""
        return self._setup.parameter("sensor_model")

    @property
    def backend(self) -> str:
        """The backend that runs the network, which is never "auto"."""
        return self._engine.native.backend

    @property
    def fallback_reason(self) -> str | None:
        """Why "auto" took the CPU although there is a card."""
        return self._engine.native.fallback_reason

    @property
    def depth(self) -> int:
        """How many frames the backend overlaps. It takes that many calling threads to fill it."""
        return self._engine.native.depth

    @property
    def class_names(self) -> list[str]:
        """The name of each class id."""
        return self._setup.class_names

    @property
    def palette(self) -> NDArray[np.uint8]:
        """Red, green and blue for each class id."""
        return palette_of(self._setup)

    @property
    def description(self) -> dict[str, Any]:
        """Every key of the model's description, such as "fov_up_deg", with the value in effect."""
        return {key: value for key, value, _ in self._setup.description()}

    @property
    def description_origins(self) -> dict[str, str]:
        """Where each value of `description` came from, in words."""
        return {key: origin for key, _, origin in self._setup.description()}

    @property
    def model_bytes(self) -> bytes:
        """The ONNX file, the demo model's too."""
        return self._setup.model_bytes

    @property
    def parameters(self) -> dict[str, Any]:
        """The value of each keyword that has one, under the node's name for it."""
        names = (PARAMETER_OF[keyword] for keyword in ModelOptions.__annotations__)
        values = {name: self._setup.parameter(name) for name in names}
        return {name: value for name, value in values.items() if value is not None}

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process opens the same file, with the same options."""
        path = self.name if self.name in BUILT_IN else os.path.abspath(self.name)
        return _reopen, (path, self.parameters, self.model_sha256, self._crop_requests)

    def __repr__(self) -> str:
        sensor = f" for {self.sensor}" if self.sensor else ""
        return f"<frnet.FRNet {self.name!r}{sensor} on {self.backend}>"


def _unplaced_box(setup: _native.Setup) -> list[str]:
    if setup.parameter("filter.ego_crop_box.enabled") and not setup.parameter("extrinsics"):
        return ["nothing was cropped, since the box is on the vehicle; give `extrinsics`"]
    return []


def _reopen(path: str, parameters: dict[str, Any], sha256: str, requests: frozenset[str]) -> FRNet:
    model = FRNet.from_pretrained(path, **parameters)
    if model.model_sha256 != sha256:
        raise ValueError(f"{path} is not the model that was pickled; open it with from_pretrained")
    model._crop_requests = requests
    return model


class Classes(NamedTuple):
    """The name, and the red, green and blue, of each class id."""

    names: list[str]
    palette: NDArray[np.uint8]


def classes(
    model: FilePath | None = None,
    *,
    parameter_files: FilePath | Iterable[FilePath] = (),
    lidar: str | None = None,
    **options: Unpack[ModelOptions],
) -> Classes:
    """A model's classes, without opening a backend. By default Autoware's, which need no file."""
    # Only the names are wanted, so these need neither suit them nor be warned of.
    remove_nothing: dict[str, object] = {"filter.classes": [], "obstacles.remove": []}
    files = listed(parameter_files)
    setup = None
    if model is None and files:
        # The files may name a model.
        with contextlib.suppress(FileNotFoundError):
            setup = _load(None, files, lidar, options, remove_nothing.items())
    # The demo model has Autoware's classes.
    model = "demo" if model is None else model
    setup = setup or _load(model, files, lidar, options, remove_nothing.items())
    return Classes(setup.class_names, palette_of(setup))


def _load(
    model: FilePath | None,
    files: FilePath | Iterable[FilePath],
    lidar: str | None,
    options: Mapping[str, object],
    defaults: Iterable[tuple[str, Any]] = (),
) -> _native.Setup:
    changes = [*defaults, *changes_of(options, is_opening=True)]
    if model is not None:
        changes.append(("onnx_path", os.fsdecode(model)))
    return _native.Setup.load(listed(files), lidar, changes)
