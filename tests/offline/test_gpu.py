"""The command on the backend `cuda`, with the emulated driver in place of NVIDIA's."""

import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
import rig
from conftest import frnet, public
from emulated_gpu import ROOT, environment
from onnx import numpy_helper

from frnet.testing import read_sweep


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """The folder of a seeded model with a grid of 8 x 32."""
    folder = tmp_path_factory.mktemp("tiny")
    maker = ROOT / "python/frnet/reference_model.py"
    shape = "--sensor", "qt128", "--width", "8", "--blocks", "1", "--rows", "8", "--cols", "32"
    subprocess.run([sys.executable, maker, *shape, "--out", folder / "model.onnx"], check=True)
    view = "fov_up_deg: 52.6, fov_down_deg: -52.6"
    (folder / "ml_package_model.param.yaml").write_text(f"/**: {{ros__parameters: {{{view}}}}}")
    return folder


@pytest.fixture(scope="module")
def sweep(street, tmp_path_factory):
    path = tmp_path_factory.mktemp("sweep") / "sweep.bin"
    read_sweep(street)[::40].tofile(path)
    return path


@pytest.fixture
def run(tmp_path):
    """Runs the command on a machine with these cards, whose verdicts last for the test."""

    def run(*arguments, cards=("",), status=0, **variables):
        env = os.environ | environment(tmp_path, cards) | {"RUST_LOG": "info"} | variables
        return frnet(*arguments, env=env, status=status)

    return run


def bench(run, sweep, model, *options, **keywords):
    result = run(
        "bench", sweep, "--model", model, "--runs", 1, "--warmup", 0, "--json", *options, **keywords
    )
    return json.loads(result.stdout), result.stderr


def with_gain(tiny, folder, gain):
    """Makes the third embedding `gain` times as large, and takes that back in the layer after."""
    model = onnx.load(tiny / "model.onnx")
    scaled = {"embed.2.1.weight": gain, "embed.2.1.bias": gain, "embed_out.weight": 1 / gain}
    for tensor in model.graph.initializer:
        if tensor.name in scaled:
            values = numpy_helper.to_array(tensor) * np.float32(scaled.pop(tensor.name))
            tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
    assert not scaled
    onnx.save(model, shutil.copytree(tiny, folder) / "model.onnx")
    return folder


@pytest.mark.parametrize("sweep", public("labelled/*pandaset_001*"))
@pytest.mark.parametrize("model", ["demo-small", pytest.param("demo", marks=pytest.mark.slow)])
def test_a_real_sweep_gets_the_cpus_labels(run, sweep, model):
    options = "--model", model, "--sensor", "qt128", "--backend", "cuda", "--against", "cpu"
    report = json.loads(run("verify", sweep, *options, "--json").stdout)
    assert (report["backend"], report["arithmetic"]) == ("cuda", "fp16")
    assert report["agreement"] >= 0.99 and report["sweeps"][0]["points"] > 100_000


def test_a_bag_gets_the_bytes_of_its_sweeps_one_by_one(run, tiny, sweep, tmp_path):
    clouds = [read_sweep(sweep)[::step] for step in (2, 1, 3)]
    stamps = [rig.START + 100 * rig.MS * frame for frame in range(3)]
    messages = [
        (stamp, "/points", rig.cloud("lidar", stamp, points))
        for stamp, points in zip(stamps, clouds, strict=True)
    ]
    bag = rig.write_bag(tmp_path / "drive", messages)
    options = "--model", tiny, "--backend", "cuda", "--format", "npy"
    run("segment", bag, "-o", tmp_path / "frames", *options)
    frames = sorted((tmp_path / "frames").rglob("*.npy"))
    for index, (points, frame) in enumerate(zip(clouds, frames, strict=True)):
        points.tofile(tmp_path / f"{index}.bin")
        run("segment", tmp_path / f"{index}.bin", "-o", tmp_path / f"{index}.npy", *options)
        found, expected = np.load(frame), np.load(tmp_path / f"{index}.npy")
        assert len(set(expected["class_id"])) > 1
        for field in "class_id", "probability":
            assert found[field].tobytes() == expected[field].tobytes()


def test_auto_takes_a_gpu_after_one_proof_for_each_model_and_driver(run, tiny, sweep):
    def proves(**variables):
        report, log = bench(run, sweep, tiny, **variables)
        assert (report["backend"], report["arithmetic"]) == ("cuda", "fp16")
        assert re.search(r"fp16 on Emulated GPU keeps (99\.\d\d|100\.00) % of the CPU's", log), log
        return "with the CPU on a built-in sweep" in log

    assert [proves(), proves(), proves(FRNET_EMULATED_DRIVER="12040")] == [True, False, True]


def test_a_model_that_overflows_fp16_runs_in_fp32_and_never_gives_a_wrong_label(
    run, tiny, sweep, tmp_path
):
    loud = with_gain(tiny, tmp_path / "loud", 1.5e4)
    options = "--model", loud, "--backend", "cuda"
    result = run("verify", sweep, *options, "--against", "cpu", "--json")
    report = json.loads(result.stdout)
    assert report["arithmetic"] == "fp32" and report["largest_difference"] <= 1e-3
    assert "fp16 overflows" in result.stderr
    again, log = bench(run, sweep, loud)
    assert again["arithmetic"] == "fp32" and "fp16 kernels" not in log and "comparing" not in log

    output = tmp_path / "out.pcd"
    result = run("segment", sweep, "-o", output, *options, "--precision", "fast", status=1)
    assert "overflowed fp16" in result.stderr and not output.exists()


def test_a_gpu_that_gives_wrong_labels_is_not_used_unless_it_is_insisted_on(run, tiny, sweep):
    wrong = {"cards": ["wrong_from_frame=0"]}
    report, log = bench(run, sweep, tiny, **wrong)
    assert report["backend"] == "cpu"
    assert re.search(r"warning: .* GPU cannot be used: .*fp16 .* (79|80)\..*fp32 .* (79|80)\.", log)

    options = "--model", tiny, "--backend", "cuda"
    refusal = run("bench", sweep, *options, status=1, **wrong).stderr
    assert "no precision passes the gate of 98.50 %" in refusal and "comparing" not in refusal

    run("bench", sweep, *options, "--precision", "precise", status=1, **wrong)
    for precision in "fast", "precise":
        assert bench(run, sweep, tiny, "--precision", precision, **wrong)[0]["backend"] == "cpu"

    insisting = "--backend", "cuda", "--precision", "fast"
    report, log = bench(run, sweep, tiny, *insisting, **wrong)
    assert report["backend"] == "cuda" and "which is under the gate" in log
    assert "FAILED  backend" in run("doctor", "--model", tiny, *insisting, status=1, **wrong).stdout


@pytest.mark.parametrize(
    ("machine", "cause"),
    [
        ({"FRNET_EMULATED_DRIVER": "11040"}, "is for CUDA 11.4, and 12.2 is needed"),
        ({"cards": ["capability=70"]}, "has compute capability 7.0"),
        ({"cards": ["memory=100000"]}, "too little free memory"),
        ({"cards": ["memory=20000000"]}, "too little free memory"),
        ({"cards": ["fails_at_frame=0"]}, "unspecified launch failure"),
    ],
)
def test_an_unusable_gpu_is_an_error_by_name_and_a_warning_for_auto(
    run, tiny, sweep, machine, cause
):
    refusal = run("bench", sweep, "--model", tiny, "--backend", "cuda", status=1, **machine).stderr
    assert refusal.count(cause) == 1 and "panic" not in refusal
    report, log = bench(run, sweep, tiny, **machine)
    assert report["backend"] == "cpu" and re.search(f"warning: backend auto.*{cause}", log)


def test_without_a_gpu_auto_takes_the_cpu_in_silence(run, tiny, sweep):
    report, log = bench(run, sweep, tiny, cards=[])
    assert report["backend"] == "cpu" and "warning: backend" not in log
    refusal = run("bench", sweep, "--model", tiny, "--backend", "cuda", cards=[], status=1).stderr
    assert "CUDA_VISIBLE_DEVICES" in refusal


@pytest.mark.parametrize("status, remedy", [(34, "lib64/stubs"), (3, "`spawn`")])
def test_a_driver_that_does_not_start_is_no_absent_gpu(run, tiny, sweep, tmp_path, status, remedy):
    source = f"int cuInit(unsigned flags) {{ return {status}; }}"
    compiler = "cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "libcuda.so"
    subprocess.run(compiler, input=source, text=True, check=True)
    report, log = bench(run, sweep, tiny, LD_LIBRARY_PATH=str(tmp_path))
    assert report["backend"] == "cpu" and "warning: backend" in log and remedy in log


def test_doctor_checks_the_card_that_is_chosen(run, tiny):
    def checks(device, status):
        options = "--model", tiny, "--backend", "cuda", "--cuda-device-id", device, "--json"
        result = run("doctor", *options, cards=["capability=61", "capability=87"], status=status)
        return {check["name"]: check for check in json.loads(result.stdout)["checks"]}

    found = checks(1, status=0)
    assert "compute capability 8.7" in found["nvidia_gpu"]["detail"]
    assert "fp16 on Emulated GPU keeps" in found["backend"]["detail"]
    for device, cause in (0, "need 7.5"), (2, "only GPUs 0 to 1"):
        check = checks(device, status=1)["nvidia_gpu"]
        assert check["required"] and cause in check["detail"]
