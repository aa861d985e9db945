"""The loader and the CPU backend, judged by single-threaded ONNX Runtime."""

import json
import os
import subprocess

import numpy as np
import onnx
import onnxsim
import pytest
from conftest import frnet, frnet_json, public
from pypcd4 import PointCloud

from frnet import oracle
from frnet.testing import read_sweep, stand_in


def check_labels(model, sensor, sweep, folder):
    scan = oracle.preprocess(read_sweep(sweep), oracle.SENSORS[sensor])
    expected = oracle.postprocess(oracle.infer(model, scan))
    options = "--model", model, "--backend", "cpu", "--interpolated"
    frnet("segment", sweep, "-o", folder / "out.pcd", *options)
    found = PointCloud.from_path(folder / "out.pcd").pc_data
    np.testing.assert_array_equal(found["x"], scan.points[:, 0])
    assert len(np.unique(expected.labels)) > 1
    assert np.mean(found["class_id"] == expected.labels) >= 0.999
    assert np.abs(found["probability"] - expected.scores).max() <= 1e-3


def check_against_onnx_runtime(model, sensor, sweep, folder):
    check_labels(model, sensor, sweep, folder)
    report = frnet_json("verify", sweep, "--model", model, "--backend", "cpu")
    assert report["largest_difference"] <= 1e-3


@pytest.mark.parametrize("sensor", ["ot128", pytest.param("qt128", marks=pytest.mark.slow)])
def test_narrow_models_on_a_street(sensor, street, tmp_path, request):
    demo = request.config.rootpath / "models" / f"demo_{sensor}.onnx"
    for model in (stand_in(f"narrow_{sensor}"), demo):
        check_against_onnx_runtime(model, sensor, street, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("sensor", oracle.SENSORS)
@pytest.mark.parametrize("sweep", public("labelled/*pandaset_001*") + public("scans/*qt128_int*"))
def test_narrow_models_on_public_sweeps(sensor, sweep, tmp_path):
    check_against_onnx_runtime(stand_in(f"narrow_{sensor}"), sensor, sweep, tmp_path)


@pytest.mark.slow
def test_the_full_size_qt128_model(street, tmp_path):
    check_against_onnx_runtime(stand_in("full_qt128"), "qt128", street, tmp_path)


@pytest.mark.parametrize("sensor", ["qt128", pytest.param("ot128", marks=pytest.mark.slow)])
def test_the_full_size_models_on_a_thinned_street(sensor, street, tmp_path):
    """One pass of ONNX Runtime over a tenth of the points, since it is slow at this size."""
    read_sweep(street)[::10].tofile(tmp_path / "thin.bin")
    check_labels(stand_in(f"full_{sensor}"), sensor, tmp_path / "thin.bin", tmp_path)


def verify_fast(sweep, model, against, products):
    options = "--model", model, "--backend", "cpu", "--precision", "fast", "--against", against
    environment = os.environ | {"FRNET_FAST_PRODUCTS": products}
    return json.loads(frnet("verify", sweep, *options, "--json", env=environment).stdout)


@pytest.mark.parametrize("sweep", public("labelled/*pandaset_001*") + public("scans/*qt128_int*"))
def test_16_bit_products_keep_the_demo_models_labels(sweep, request):
    demo = request.config.rootpath / "models/demo_qt128.onnx"
    assert verify_fast(sweep, demo, "onnxruntime", "integer")["agreement"] >= 0.99


@pytest.mark.slow
def test_16_bit_products_keep_a_full_size_models_labels(street):
    """The judge is our fp32, which is quicker than ONNX Runtime and is held to it above."""
    report = verify_fast(street, stand_in("full_qt128"), "cpu", "integer")
    assert report["agreement"] >= 0.99
    assert report["largest_difference"] > 0


def test_the_precision_fast_can_be_held_to_fp32(street, request):
    demo = request.config.rootpath / "models/demo_qt128.onnx"
    assert verify_fast(street, demo, "cpu", "float")["largest_difference"] == 0
    assert verify_fast(street, demo, "cpu", "integer")["largest_difference"] > 0


def test_a_mistyped_kind_of_product_is_refused(street):
    command = [os.environ["FRNET_BIN"], "bench", street, "--model", "demo", "--precision", "fast"]
    environment = os.environ | {"FRNET_FAST_PRODUCTS": "fp32"}
    run = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert run.returncode == 1 and "set it to integer or float" in run.stderr


def test_outputs_without_interpolated_points_have_the_labels_of_those_with(street, tmp_path):
    model = "--model", stand_in("narrow_qt128")
    result = frnet("segment", street, "-o", tmp_path / "whole.pcd", "--interpolated", *model)
    frnet("segment", street, "-o", tmp_path / "ids.label", "--label-ids", "model", *model)
    ids = np.fromfile(tmp_path / "ids.label", "<u4")
    whole = PointCloud.from_path(tmp_path / "whole.pcd").pc_data["class_id"]
    np.testing.assert_array_equal(ids, whole[: len(ids)])
    assert len(whole) > len(ids)
    assert f"and {len(whole) - len(ids)} interpolated ones" in result.stdout


def shortcuts_first(model):
    """Moves each 1 x 1 convolution to just after the node that makes its input."""
    nodes = list(model.graph.node)
    kernels = {tensor.name: tensor.dims[2:] for tensor in model.graph.initializer}
    shortcuts = [n for n in nodes if n.op_type == "Conv" and kernels[n.input[1]] == [1, 1]]
    assert len(shortcuts) == 3
    for shortcut in shortcuts:
        nodes.remove(shortcut)
        maker = next(k for k, node in enumerate(nodes) if shortcut.input[0] in node.output)
        nodes.insert(maker + 1, shortcut)
    assert nodes != list(model.graph.node)
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    return model


def simplified(model):
    simple, _ = onnxsim.simplify(model)
    assert len(simple.graph.node) < len(model.graph.node) / 2
    return simple


@pytest.mark.parametrize("change", [shortcuts_first, simplified])
def test_other_exports_of_the_graph_give_the_same_bytes(change, street, tmp_path):
    original = stand_in("narrow_qt128")
    onnx.save(change(onnx.load(original)), tmp_path / "other.onnx")
    for name, model in [("a.pcd", original), ("b.pcd", tmp_path / "other.onnx")]:
        frnet("segment", street, "-o", tmp_path / name, "--model", model, "--backend", "cpu")
    # Only the provenance above this line may differ, by the model's hash.
    a, b = (
        (tmp_path / name).read_bytes().split(b"\nVERSION ", 1)[1] for name in ("a.pcd", "b.pcd")
    )
    assert a == b


@pytest.mark.parametrize("size", ["full", "narrow"])
@pytest.mark.parametrize("sensor", oracle.SENSORS)
def test_only_the_full_size_graphs_have_the_tested_hash(size, sensor):
    log = frnet("info", stand_in(f"{size}_{sensor}")).stderr
    assert ("is the one that the tests run" in log) == (size == "full")


@pytest.mark.slow
@pytest.mark.parametrize(
    "sweep", public("scans/hesai_qt64_tilted.pcd") + public("scans/*street_a*")
)
def test_the_emulated_p150_passes_the_gate_with_the_demo_model(sweep):
    options = ["--model", "demo", "--sensor", "qt128", "--backend", "p150-emulated"]
    assert frnet_json("verify", sweep, *options)["agreement"] >= 0.985
