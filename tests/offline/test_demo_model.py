"""The built-in models on SemanticKITTI's clips and sweeps, pooled.

With -s, these print the figures of docs/background/demo-model.md.
"""

from pathlib import Path

import numpy as np
import pytest
from conftest import DATA, frnet_json

from frnet.testing import beams_of, read_sweep

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not DATA, reason="set FRNET_TEST_DATA to the public recordings"),
]


def scores(model, every, folder):
    """With only every so many beams of each sweep."""
    paths = [*Path(DATA).glob("clips/*/velodyne/*.bin"), *Path(DATA).glob("labelled/semantic*.bin")]
    for number, path in enumerate(paths):
        points = read_sweep(path)
        truth = np.fromfile(str(path.with_suffix(".label")).replace("velodyne", "labels"), "<u4")
        kept = beams_of(points) % every == 0
        points[kept].tofile(folder / f"{number}.bin")
        truth[kept].tofile(folder / f"{number}.label")
    options = "--classes", "semantickitti", "--intensity-scale", 255, "--backend", "cpu"
    report = frnet_json("eval", folder, "--model", model, *options)
    print(model, every, {key: report[key] for key in report if "iou" in key or "obstacle" in key})
    return report


def test_the_demo_model_finds_people_and_keeps_them_as_obstacles(tmp_path):
    report = scores("demo", 1, tmp_path)
    assert report["mean_iou_without_pedestrian"] > 0.77
    assert report["iou"]["pedestrian"] > 0.35
    assert report["obstacles"]["deleted"]["pedestrian"] < 0.015


def test_the_demo_model_finds_vehicles_with_16_beams(tmp_path):
    assert scores("demo", 4, tmp_path)["iou"]["vehicle"] > 0.45


def test_the_small_model_finds_the_ground_with_16_beams(tmp_path):
    assert scores("demo-small", 4, tmp_path)["iou"]["ground"] > 0.9
