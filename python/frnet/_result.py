"""What a model makes of one sweep."""

import time

import numpy as np
from numpy.typing import NDArray

from . import _native, _warnings
from ._cloud import Cloud, format_of
from ._options import FilePath

NO_LABEL = 255
"""The label of a point that is not `valid`."""


def palette_of(setup: _native.Setup) -> NDArray[np.uint8]:
    return np.frombuffer(setup.palette, np.uint8).reshape(-1, 3)


class Result:
    """A labelled sweep. Each array has a row for each point of the input, in its order.

    The arrays are yours to change, but `save`, `encode` and `to_cloud` give the model's own labels.

    Attributes:
        labels: The class ids, as uint8. A point that is not valid has `frnet.NO_LABEL`, 255.
        scores: The probability of each label, as float32, or 0.
        valid: False for a point that got no label: not finite, at the origin or cropped.
        kept: True for a valid point that passes the class filter.
        probabilities: With shape (N, classes), if they were asked for. Otherwise `None`.
        timing_ms: The stages `preprocess`, `inference` and `postprocess`, and the call's `total`.
        warnings: Every warning that this sweep earns, its reader's too, whether or not it was shown.
        cloud: The input.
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

    def __len__(self) -> int:
        return len(self.labels)

    def counts(self) -> dict[str, int]:
        """The number of points of each class that has any, the most common first."""
        names = self.class_names
        counts = np.bincount(self.labels[self.valid])
        order = np.argsort(-counts, kind="stable")
        return {names[class_id]: int(counts[class_id]) for class_id in order if counts[class_id]}

    def to_cloud(self, *, filtered: bool = False) -> Cloud:
        """The cloud that the command writes, interpolated points included.

        It has `x y z class_id probability`, unless the model had `keep_fields`. With `filtered`, it
        is the points that pass the class filter, with the input's fields.
        """
        cloud = Cloud._from_packed(*self._native.cloud(filtered))
        cloud._file = self.cloud._file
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

        Changes to this result's arrays do not reach it.

        Args:
            format: One of `frnet.OUTPUT_FORMATS`.
            filtered: As in `to_cloud`.
            label_ids: For `label`: "semantickitti", or a YAML file of lines such as `car: 10`.
            picture_range: For `png`: the metres from the middle to the sides.
        """
        title = self.cloud._title()
        contents, warnings = self._native.encode(format, title, filtered, label_ids, picture_range)
        _warnings.show(warnings)
        return contents

    def save(
        self,
        path: FilePath,
        *,
        filtered: bool = False,
        label_ids: FilePath | None = None,
        picture_range: float | None = None,
    ) -> None:
        """Writes what `encode` gives for the path's extension, whole or not at all."""
        contents = self.encode(
            format_of(path), filtered=filtered, label_ids=label_ids, picture_range=picture_range
        )
        self.cloud._write_output(path, contents)

    def _repr_png_(self) -> bytes:
        return self.encode("png")

    def __reduce__(self) -> str:
        raise TypeError("a Result cannot be pickled; send its arrays, or its to_cloud()")

    def __repr__(self) -> str:
        return f"<frnet.Result: {np.count_nonzero(self.valid)} of {len(self)} points labelled>"
