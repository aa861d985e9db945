"""Writes a network as the engine will load it. Scores and speeds are measured on that file."""

import json
import statistics
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

import frnet
from frnet.reference_model import FRNet, export_onnx
from frnet.train.examples import Examples
from frnet.train.network import network_of
from frnet.train.record import Scores
from frnet.train.streets import Streets

Description = dict[str, Any]
"""By the keys of docs/reference/descriptions.md."""

IDS = 256  # a class id is one byte
TIMED_CALLS = 9


def export(model: FRNet, description: Mapping[str, Any], path: Path) -> None:
    export_onnx(network_of(model.config, model.state_dict()), path)
    describe(path.read_bytes(), description, path)


def describe(model: bytes, description: Mapping[str, Any], path: Path) -> None:
    """Writes an ONNX file with this description, in place of any that it had."""
    contents = onnx.load_from_string(model)
    metadata = {**description, "trained_by": f"frnet.train {frnet.__version__}"}
    onnx.helper.set_model_props(
        contents, {f"frnet.{key}": json.dumps(value) for key, value in metadata.items()}
    )
    onnx.save(contents, path)


def parameter_file(description: Mapping[str, Any]) -> str:
    """JSON's values are YAML's too."""
    lines = (
        f"    {key}: {json.dumps(value, ensure_ascii=False)}\n"
        for key, value in description.items()
    )
    return "/**:\n  ros__parameters:\n" + "".join(lines)


def open_for_examples(path: Path, threads: int | None) -> frnet.FRNet:
    """Examples are already placed, cropped and scaled."""
    return frnet.FRNet.from_pretrained(
        path, backend="cpu", threads=threads, intensity_scale=1.0, check_pose=False
    )


def confusion(engine: frnet.FRNet, examples: Examples | Streets) -> NDArray[np.int64]:
    """The labelled points, with a row for each true class and a column for each label."""
    counts = np.zeros((IDS, IDS), np.int64)
    for index in range(len(examples)):
        points, targets = examples[index]
        labels = engine(points, warn=False).labels
        classes, shares = targets[:, :, 0].T
        pairs = np.ravel_multi_index((classes, labels), counts.shape)[shares > 0]
        counts += np.bincount(pairs, minlength=counts.size).reshape(counts.shape)
    return counts


def scores_of(counts: NDArray[np.int64], class_names: list[str]) -> Scores:
    """As `frnet eval` scores: a class with no true point has no IoU."""
    counts = counts[: len(class_names)]
    hits, points = counts.diagonal(), counts.sum(1)
    unions = points + counts.sum(0)[: len(points)] - hits
    iou = {name: float(hits[k] / unions[k]) for k, name in enumerate(class_names) if points[k]}
    return {
        "iou": dict.fromkeys(class_names) | iou,
        "points": points.tolist(),
        "mean_iou": statistics.mean(iou.values()),
        "accuracy": float(hits.sum() / points.sum()),
    }


def deleted(engine: frnet.FRNet, counts: NDArray[np.int64], class_names: list[str]) -> Scores:
    """The share of each true class that `engine`, whose labels are counted, takes for no obstacle."""
    is_removed = np.isin(engine.class_names, engine.description["obstacles.remove"])
    shares = counts[:, np.flatnonzero(is_removed)].sum(1) / np.maximum(counts.sum(1), 1)
    return {"deleted": dict(zip(class_names, shares.tolist(), strict=False))}


def score(engine: frnet.FRNet, examples: Examples | Streets, class_names: list[str]) -> Scores:
    counts = confusion(engine, examples)
    return scores_of(counts, class_names) | deleted(engine, counts, class_names)


def frame_ms(engine: frnet.FRNet, points: NDArray[np.float32]) -> float:
    """The median of warm calls, pre-processing included. They stop after a second."""
    times: list[float] = []
    while len(times) < 2 or (len(times) <= TIMED_CALLS and sum(times) < 1):
        started = time.perf_counter()
        engine(points, warn=False)
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times[1:])
