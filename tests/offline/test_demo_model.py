"""The built-in models on generated streets, and on public sweeps.

With -s, these print the figures of docs/background/demo-model.md.
"""

import hashlib
import re
from pathlib import Path

import numpy as np
import pytest
from conftest import DATA, frnet, frnet_json

from frnet.testing import beams_of, read_sweep

needs_data = pytest.mark.skipif(not DATA, reason="set FRNET_TEST_DATA to the public recordings")


def distinct_sweeps():
    """Five of the single sweeps are copies of the clips' frames."""
    paths = [*Path(DATA).glob("clips/*/velodyne/*.bin"), *Path(DATA).glob("labelled/semantic*.bin")]
    return list({hashlib.sha256(path.read_bytes()).digest(): path for path in paths}.values())


def scores(model, every, folder):
    """On SemanticKITTI's clips and sweeps. Each choice of every so many beams is a sweep."""
    for number, path in enumerate(distinct_sweeps()):
        points = read_sweep(path)
        truth = np.fromfile(str(path.with_suffix(".label")).replace("velodyne", "labels"), "<u4")
        choices = beams_of(points) % every
        for choice in range(every):
            points[choices == choice].tofile(folder / f"{number}_{choice}.bin")
            truth[choices == choice].tofile(folder / f"{number}_{choice}.label")
    options = "--classes", "semantickitti", "--intensity-scale", 255, "--backend", "cpu"
    report = frnet_json("eval", folder, "--model", model, *options)
    print(model, every, {key: report[key] for key in report if "iou" in key or "obstacle" in key})
    return report


@pytest.mark.slow
@needs_data
def test_the_demo_model_finds_people_and_keeps_them_as_obstacles(tmp_path):
    report = scores("demo", 1, tmp_path)
    assert report["mean_iou_without_pedestrian"] > 0.77
    assert report["iou"]["pedestrian"] > 0.35
    # It keeps 98.4 %, two points short of the 98.5 % that we aim for.
    points = np.sum(report["confusion"][list(report["iou"]).index("pedestrian")])
    assert points == 1728
    assert round(points * report["obstacles"]["deleted"]["pedestrian"]) <= 27


@pytest.mark.slow
@needs_data
def test_the_demo_model_finds_vehicles_with_16_beams(tmp_path):
    assert scores("demo", 4, tmp_path)["iou"]["vehicle"] > 0.45


@pytest.mark.slow
@needs_data
def test_the_small_model_finds_the_ground_with_16_beams(tmp_path):
    assert scores("demo-small", 4, tmp_path)["iou"]["ground"] > 0.9


@needs_data
def test_the_demo_model_beats_the_first_releases_on_pandaset_and_keeps_its_people():
    sweeps = Path(DATA).glob("labelled/*pandaset*.bin")
    report = frnet_json("eval", *sweeps, "--model", "demo", "--classes", "pandaset")
    released = {"ground": 0.909, "vehicle": 0.670, "manmade": 0.766, "vegetation": 0.339}
    for name, iou in (released | {"pedestrian": 0.123}).items():
        assert report["iou"][name] >= iou, name
    assert report["obstacles"]["deleted"]["pedestrian"] < 0.015


def test_the_demo_model_labels_the_first_streets_well_on_average(tmp_path):
    """The street that `frnet demo` shows by default was picked, so its score proves little."""
    shares = []
    for seed in range(1, 5):
        options = "--backend", "cpu", "-o", tmp_path / f"{seed}.png"
        text = frnet("demo", "--seed", seed, *options).stdout
        shares.append(float(re.search(r"([\d.]+) % of the", text)[1]))
    assert np.mean(shares) > 85, shares
