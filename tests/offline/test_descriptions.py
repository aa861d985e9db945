"""Exports of other shapes, through the command, and the manual's example of one."""

import re

import numpy as np
import onnx
import pytest
import torch
from conftest import frnet, frnet_json
from manual import blocks

from frnet import oracle
from frnet.reference_model import Config, export_onnx, seeded_model
from frnet.testing import read_sweep

EXAMPLES = {block.language: block.text for block in blocks("docs/guides/models.md")}


def export(path, config):
    path.parent.mkdir(exist_ok=True)
    with torch.random.fork_rng():
        export_onnx(seeded_model(config, seed=1), path)
    return path


def without_softmax(source, path):
    model = onnx.load(source)
    [softmax] = [node for node in model.graph.node if node.op_type == "Softmax"]
    [last] = [node for node in model.graph.node if softmax.input[0] in node.output]
    model.graph.node.remove(softmax)
    last.output[0] = model.graph.output[0].name = "seg_logit"
    onnx.save(model, path)
    return path


def labelled(sweep, model, *options):
    output = sweep.with_suffix(".npy")
    log = frnet("segment", sweep, "-o", output, "--model", model, "--interpolated", *options).stderr
    return np.load(output), log


def check_against_the_oracle(found, model, points, sensor):
    expected = oracle.postprocess(oracle.infer(model, oracle.preprocess(points, sensor)))
    assert len(np.unique(expected.labels)) > 1
    assert np.mean(found["class_id"] == expected.labels) >= 0.999
    assert np.abs(found["probability"] - expected.scores).max() <= 1e-3


@pytest.fixture
def sweep(street, tmp_path):
    points = read_sweep(street)[::23].copy()
    points[0] = np.nan
    points.tofile(tmp_path / "sweep.bin")
    return tmp_path / "sweep.bin"


def test_the_manuals_new_sensor_runs(sweep, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = Config(rows=16, cols=256, fov_up=15, fov_down=-15, width=8, blocks=(1,), classes=4)
    model = export(tmp_path / "warehouse/model.onnx", config)
    refusal = frnet("segment", sweep, "-o", "out.pcd", "--model", "warehouse", status=1).stderr
    assert "give fov_up_deg, fov_down_deg, class_names" in refusal

    model.with_name("ml_package_model.param.yaml").write_text(EXAMPLES["yaml"])
    for command in EXAMPLES["sh"].splitlines():
        log = frnet(*command.split()[1:]).stderr
        assert not re.search("assuming|ignoring|intensity looks", log), log
    assert np.fromfile("sweep.label", "<u4")[0] == 255
    points = read_sweep(sweep) * np.float32([1, 1, 1, 0.0039216])
    sensor = oracle.Sensor(15.0, -15.0, (16, 256), (16, 1024))
    check_against_the_oracle(labelled(sweep, "warehouse")[0], model, points, sensor)
    assert "intensity looks" not in frnet("demo", "--model", "warehouse").stderr

    exec(EXAMPLES["python"], {})  # noqa: S102
    names = frnet_json("info", "described.onnx")["description"]["class_names"]
    assert names["value"][1] == "rack" and names["origin"] == "the ONNX metadata"


def test_a_nuscenes_export_that_ends_in_logits_needs_no_description(sweep, tmp_path):
    config = Config(32, 480, fov_up=10, fov_down=-30, width=8, blocks=(1, 1, 1, 1), classes=17)
    with_softmax = export(tmp_path / "softmax.onnx", config)
    model = without_softmax(with_softmax, tmp_path / "logits.onnx")
    sensor = oracle.Sensor(10.0, -30.0, (32, 480), (32, 1920))
    for backend in ("cpu", "onnxruntime"):
        found, log = labelled(sweep, model, "--backend", backend)
        check_against_the_oracle(found, with_softmax, read_sweep(sweep), sensor)
        assert re.search("assuming fov_up_deg 10.0.*as for the nuScenes model", log), log
    assert frnet_json("verify", "--model", model, sweep)["largest_difference"] <= 1e-3
