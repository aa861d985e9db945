"""An imported model computes what the engine does, and a batch what the whole frame does."""

import warnings
from dataclasses import replace

import numpy as np
import onnx
import onnxsim
import pytest
import torch

import frnet
from frnet import oracle
from frnet.reference_model import Config, Frame, FRNet, export_onnx, seeded_model
from frnet.testing import stand_in
from frnet.train import mosaic
from frnet.train.blend import blended
from frnet.train.front_end import has_front_end
from frnet.train.network import depths_of, network_of, unfold_norms
from frnet.train.onnx_import import import_weights

QT128 = oracle.SENSORS["qt128"]
SMALL = Config(128, 256, 52.6, -52.6, width=6, blocks=(2, 1, 2), inner=10)


@pytest.fixture(scope="module")
def points(streets):
    return np.fromfile(streets / "a_0.bin", "<f4").reshape(-1, 4)[::4] * np.float32([1, 1, 1, 255])


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    path = tmp_path_factory.mktemp("small") / "small.onnx"
    export_onnx(seeded_model(SMALL, seed=3), path)
    return path


@pytest.fixture(autouse=True)
def one_thread():
    torch.set_num_threads(1)  # more would race on colliding cells


def imported(contents):
    weights = import_weights(contents)
    # The width is deliberately not the file's: the weights' own shapes must win.
    return network_of(replace(SMALL, blocks=depths_of(weights)), weights)


def assert_imports(path, points):
    with warnings.catch_warnings(action="ignore"):
        engine = frnet.FRNet.from_pretrained(path, sensor="qt128", backend="cpu")
    expected = engine(points, probabilities=True, warn=False).probabilities
    assert len(np.unique(expected.argmax(1))) > 3
    model = imported(engine.model_bytes)
    with torch.no_grad():
        found = model(*map(torch.from_numpy, oracle.preprocess(points, QT128)[:4]))
    assert np.abs(found.numpy()[: len(points)] - expected).max() < 1e-3
    return model


@pytest.mark.slow
def test_the_released_graph(points):
    model = assert_imports(stand_in("full_qt128"), points)
    assert model.config.blocks == (3, 4, 6, 3) and not has_front_end(model)


def test_the_demo_model_and_its_hand_set_layers(points):
    model = assert_imports("demo", points)
    assert has_front_end(model)
    model.get_parameter("levels.0.trunk.1.0.weight").data[0, 0, 1, 1] += 0.01
    assert not has_front_end(model)


def test_a_blend_lies_between_the_start_and_the_last_step():
    start, last = (FRNet(SMALL).state_dict() for _ in range(2))
    weights = blended(network_of(SMALL, last), start, 0.75).state_dict()
    name = "head.0.0.weight"
    assert torch.allclose(weights[name], 0.25 * start[name] + 0.75 * last[name], atol=1e-6)


def simplified(contents):
    return onnxsim.simplify(contents)[0]


def with_swapped_operands(contents):
    for node in contents.graph.node:
        if node.op_type in ("Add", "Mul"):
            node.input.reverse()
    return contents


def ending_in_logits(contents):
    softmax = contents.graph.node.pop()
    assert softmax.op_type == "Softmax"
    contents.graph.output[0].name = contents.graph.node[-1].output[0] = "seg_logit"
    return contents


@pytest.mark.parametrize(
    "respelt",
    [pytest.param(simplified, marks=pytest.mark.slow), with_swapped_operands, ending_in_logits],
)
def test_other_exports_of_another_size(small, respelt, points, tmp_path):
    onnx.save(respelt(onnx.load(small)), tmp_path / "model.onnx")
    assert assert_imports(tmp_path / "model.onnx", points).config.blocks == SMALL.blocks


def test_a_batch_of_a_whole_sweep_gives_the_frames_logits_and_unfolding_keeps_them(
    small, points, monkeypatch
):
    class NoChance:
        """Starts the one strip at the first column."""

        def __getattr__(self, name):
            return getattr(np.random.default_rng(0), name)

        def choice(self, *_, **__):
            return 0

        def integers(self, low, high=None, size=None):
            return np.zeros(size or (), int) if size != 0 else np.zeros(0, int)

    # With at most two points in a cell, a batch leaves none out.
    sensor = QT128._replace(interpolation=(1, 1))
    pixels = oracle.project(points, sensor, sensor.frustum)
    points = points[np.bincount(pixels)[pixels] <= 2]
    numbers = np.arange(len(points))
    digits = np.stack([numbers // 256, numbers % 256], 1)
    targets = np.stack([digits, np.ones_like(digits)], 1).astype(np.uint8)
    sweep = mosaic.prepare(points, targets, sensor, mosaic.Focus([], []))
    monkeypatch.setattr(mosaic, "blind_patch", lambda shape, _: np.zeros(shape, bool))
    batch = mosaic.Mosaic([sweep], mosaic.Shape(128, 256, 1, 2), NoChance())
    rows = batch.classes[:, 0] * 256 + batch.classes[:, 1]
    assert set(rows.tolist()) == set(numbers)

    model = imported(small.read_bytes())
    with torch.no_grad():
        whole = model.logits(Frame(*map(torch.from_numpy, oracle.preprocess(points, sensor)[:4])))
        assert torch.allclose(model.logits(batch.frame, batch), whole[rows], atol=1e-3)
        before = model.get_parameter("head.0.0.weight").clone()
        unfold_norms(model, batch, untouched=[])
        assert not torch.allclose(model.get_parameter("head.0.0.weight"), before)
        assert torch.allclose(model.logits(batch.frame, batch), whole[rows], atol=1e-3)
