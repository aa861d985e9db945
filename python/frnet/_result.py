"""What a model makes of one sweep."""

import json
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._cloud import Cloud, Encoding, Origin
from ._options import FilePath

NO_LABEL = 255
"""The label of a point that is not `valid`."""


def palette_of(setup: _native.Setup) -> NDArray[np.uint8]:
    return np.frombuffer(setup.palette, np.uint8).reshape(-1, 3)


class Merged(NamedTuple):
    """The clouds of one moment, from all of a vehicle's sensors. One not asked for is `None`."""

    obstacles: Cloud | None
    ground: Cloud | None
    segmented: Cloud | None
    stamp_ns: int
    frame_id: str
    missing: dict[str, str]
    """Each sensor that they lack, with the reason."""


class Result:
    """A labelled sweep. Each array has a row for each point of the input, in its order.

    You may change `labels` and `scores`, and `save`, `encode` and `to_cloud` then give yours. A
    changed label whose score is unchanged gets the score 1.

    Attributes:
        labels: The class ids, as uint8. A point that is not valid has `frnet.NO_LABEL`, 255.
        scores: The probability of each label, as float32, or 0.
        valid: False for a point that got no label: not finite, at the origin or cropped.
        kept: True for a valid point that passes the class filter.
        probabilities: With shape (N, classes), if they were asked for. Otherwise `None`.
        timing_ms: The stages `preprocess`, `inference` and `postprocess`, and the call's `total`.
        warnings: Every warning that this sweep earns, its reader's too, whether or not it was shown.
        cloud: The input.
        merged: From a stream or a vehicle, the merged clouds that fell due with this sweep.
        instances: From a drive that gives them, each point's object as uint32, or 0. Read-only.
        objects: Likewise, the rows of `--objects` for this sweep.
        pose: From a drive, the 4x4 matrix that takes the sweep, in metres, into the world.
        part: From a drive, how often odometry has started afresh. Only one part's poses agree.
    """

    def __init__(
        self,
        native: _native.Labels,
        setup: _native.Setup,
        cloud: Cloud,
        warnings: list[str],
        started: float,
    ) -> None:
        self._native = native
        self._setup = setup
        self.cloud = cloud
        self.warnings = warnings
        self.merged: list[Merged] = []
        self.objects: list[dict[str, Any]] = []
        self.pose: NDArray[np.float64] | None = None
        self.part = 0
        self.instances: NDArray[np.uint32] | None = None
        if (ids := native.instances()) is not None:
            self.instances = np.frombuffer(ids, np.uint32)

        labels, scores, valid, kept = native.columns()
        self.labels: NDArray[np.uint8] = np.frombuffer(labels, np.uint8)
        self.scores: NDArray[np.float32] = np.frombuffer(scores, np.float32)
        self.valid: NDArray[np.bool_] = np.frombuffer(valid, np.bool_)
        self.kept: NDArray[np.bool_] = np.frombuffer(kept, np.bool_)
        self.probabilities: NDArray[np.float32] | None = None
        if (values := native.probabilities()) is not None:
            self.probabilities = np.frombuffer(values, np.float32).reshape(-1, len(self.palette))

        stages = ("preprocess", "inference", "postprocess")
        self.timing_ms = dict(zip(stages, native.milliseconds(), strict=True))
        self.timing_ms["total"] = 1000 * (time.perf_counter() - started)

    @property
    def class_names(self) -> list[str]:
        """The name of each class id."""
        return self._setup.class_names

    @property
    def palette(self) -> NDArray[np.uint8]:
        """Red, green and blue for each class id."""
        return palette_of(self._setup)

    @property
    def placement(self) -> dict[str, Any]:
        """Where the sensor was found to be, the unit and the intensity scale, and what was done."""
        placement: dict[str, Any] = json.loads(self._native.placement())
        return placement

    def __len__(self) -> int:
        return len(self.labels)

    def counts(self) -> dict[str, int]:
        """The number of points of each class that has any, the most common first."""
        names = self.class_names
        counts = np.bincount(self.labels[self.valid | (self.labels != NO_LABEL)])[: len(names)]
        order = np.argsort(-counts, kind="stable")
        return {names[class_id]: int(counts[class_id]) for class_id in order if counts[class_id]}

    def to_cloud(self, *, filtered: bool = False) -> Cloud:
        """The cloud that the command writes: the input's fields, then `class_id` and `probability`.

        With `filtered`, it is the points that pass the class filter, with the input's fields alone.
        """
        edits = self._edits(filtered)
        packed, warnings = self._native.cloud(filtered, edits)
        origin = self._origin()._replace(
            is_edited=edits is not None, has_other_classes=not self._setup.has_autowares_classes
        )
        cloud = Cloud._of(packed, *origin, warnings=warnings, _setup=self._setup)
        cloud.stamp_ns = self.cloud.stamp_ns
        if self.cloud.frame_id is not None:
            cloud.frame_id = self._setup.parameter("output_frame") or self.cloud.frame_id
        return cloud

    def encode(
        self,
        format: str,
        *,
        filtered: bool = False,
        label_ids: FilePath | None = None,
        picture_range: float | None = None,
    ) -> bytes:
        """The bytes of the file that the command writes, without its provenance.

        Args:
            format: One of `frnet.OUTPUT_FORMATS`.
            filtered: As in `to_cloud`.
            label_ids: "model", "semantickitti", "nuscenes", or a YAML file of lines such as
                `car: 10`. `label` needs it, and `las` and `laz` otherwise have the ASPRS's classes.
            picture_range: For `png`: the metres from the middle to the sides.
        """
        how = Encoding(self.cloud.name, self._origin(), format, label_ids, filtered, picture_range)
        return self._native.encode(how, self._edits(filtered))

    def save(
        self,
        path: FilePath,
        *,
        filtered: bool = False,
        label_ids: FilePath | None = None,
        picture_range: float | None = None,
        force: bool = False,
    ) -> None:
        """Writes what `encode` gives for the path's extension, with its provenance.

        The file appears whole or not at all.

        Raises:
            FileExistsError: A file is there that is no output of frnet, was changed since, or has
                edited labels. `force` replaces it, unless it is the input.
        """
        format = Path(path).suffix
        how = Encoding(self.cloud.name, self._origin(), format, label_ids, filtered, picture_range)
        self._native.save(self._setup, how, path, bool(force), self._edits(filtered))

    def _origin(self) -> Origin:
        origin = self.cloud._origin
        return origin._replace(is_moved=origin.is_moved or self._native.is_moved())

    def _edits(self, filtered: bool) -> tuple[bytes, bytes] | None:
        """The labels and the scores, unless they are the model's own."""
        own_labels, own_scores, valid, kept = self._native.columns()
        if not np.array_equal(self.valid, np.frombuffer(valid, np.bool_)):
            raise ValueError("`valid` was changed, which no file holds; set `labels` to NO_LABEL")
        if filtered and not np.array_equal(self.kept, np.frombuffer(kept, np.bool_)):
            raise ValueError("`kept` was changed; save frnet.Cloud(cloud.array[kept]) instead")
        labels, scores = np.asarray(self.labels), np.asarray(self.scores, np.float32)
        if labels.shape != (len(valid),) or scores.shape != labels.shape:
            raise ValueError(f"`labels` and `scores` must each have {len(valid)} values")
        is_relabelled = labels != np.frombuffer(own_labels, np.uint8)
        is_rescored = scores.view(np.uint32) != np.frombuffer(own_scores, np.uint32)
        if not (is_relabelled.any() or is_rescored.any()):
            return None
        classes = len(self.class_names)
        if not np.isin(labels, [*range(classes), NO_LABEL]).all():
            raise ValueError(f"`labels` must be class ids from 0 to {classes - 1}, or NO_LABEL")
        scores = np.where(is_relabelled & ~is_rescored, labels != NO_LABEL, scores)
        return labels.astype(np.uint8).tobytes(), scores.astype(np.float32).tobytes()

    def _repr_png_(self) -> bytes:
        return self.encode("png")

    def __reduce__(self) -> str:
        raise TypeError("a Result cannot be pickled; send its arrays, or its to_cloud()")

    def __repr__(self) -> str:
        return f"<frnet.Result: {np.count_nonzero(self.valid)} of {len(self)} points labelled>"
