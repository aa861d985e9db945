"""Run these through scripts/test-python, which gives the wheel to a Python that has PyTorch."""

import contextlib
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from frnet.train import batches, deploy, options, survival
from frnet.train.__main__ import main
from frnet.train.run import Run

# The scene generator's ids. The engine knows no `floor`, so only its `model` list makes it ground.
CLASSES = """
floor: {truth: [0, 1, 2], model: [drivable_surface, other_flat_surface, sidewalk]}
built: {truth: [3], model: [manmade]}
plant: {truth: [4], model: [vegetation]}
vehicle: {truth: [5, 9], model: [car, truck]}
"""


@pytest.fixture(scope="session")
def streets(tmp_path_factory):
    """Eight labelled recordings of one thinned sweep each, with intensity from 0 to 1."""
    folder = tmp_path_factory.mktemp("streets")
    with subprocess.Popen(
        [os.environ["FRNET_SWEEPS"], "1", "128"], stdout=subprocess.PIPE
    ) as generator:
        for name in "abcdefgh":
            count = int.from_bytes(generator.stdout.read(4), "little")
            points = np.frombuffer(generator.stdout.read(16 * count), "<f4").reshape(-1, 4)
            classes = np.frombuffer(generator.stdout.read(count), np.uint8)
            kept = np.sort(np.random.default_rng(0).permutation(count)[:20_000])
            (points[kept] / np.float32([1, 1, 1, 255])).tofile(folder / f"{name}_0.bin")
            classes[kept].astype("<u4").tofile(folder / f"{name}_0.label")
    return folder


@pytest.fixture(scope="session")
def classes(tmp_path_factory):
    path = tmp_path_factory.mktemp("classes") / "classes.yaml"
    path.write_text(CLASSES)
    return path


@pytest.fixture(scope="session", autouse=True)
def equal_networks_are_traced_once():
    """Tracing is slow, and most runs here start from the same weights. The view is in no graph."""
    traced = {}

    def export_onnx(model, path, export=deploy.export_onnx):
        weights = b"".join(each.numpy().tobytes() for each in model.state_dict().values())
        key = replace(model.config, fov_up=0, fov_down=0), weights
        if key not in traced:
            export(model, path)
            traced[key] = path.read_bytes()
        path.write_bytes(traced[key])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(deploy, "export_onnx", export_onnx)
        yield


@contextlib.contextmanager
def command_line(arguments, *, is_quick=True):
    """One thread gives equal runs. Fewer sweeps in the pools and in the checks make them quick."""
    with pytest.MonkeyPatch.context() as patch:
        words = ["--threads", "1", "--device", "cpu", *map(str, arguments)]
        patch.setattr(sys, "argv", ["frnet.train", *words])
        if is_quick:
            patch.setattr(batches, "POOL_SIZE", 8)
            patch.setattr(batches, "REMINDERS", 2)
            patch.setattr(batches, "REHEARSALS", 1)
            patch.setattr(survival, "CHECKED_STREETS", 2)
            patch.setattr(deploy, "TIMED_CALLS", 1)
        yield patch


@pytest.fixture(scope="session")
def train():
    """Runs the command in this process, to import PyTorch once. A quick run has small batches."""

    def run(*arguments, is_quick=True):
        with command_line(arguments, is_quick=is_quick) as patch:
            if is_quick:
                patch.setattr(batches, "CPU_PIXELS", 1024)
            assert main() == 0

    return run


@pytest.fixture(scope="session")
def begin(tmp_path_factory):
    """Gives the command's run as it is before its first step."""

    def run(*arguments):
        work = tmp_path_factory.mktemp("run")
        with command_line([*arguments, "--out", work]):
            return Run(options.parse(), work)

    return run


@pytest.fixture(scope="session")
def held_out(streets):
    return [streets / "g_0.bin", streets / "h_0.bin"]


@pytest.fixture(scope="session")
def unseen(streets):
    """Its sensor is mounted as the others are. A student knows no height that it has not seen."""
    return streets / "d_0.bin"


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """Where tests/ros looks for them."""
    return Path(os.environ.get("FRNET_TRAINED") or tmp_path_factory.mktemp("models"))


@pytest.fixture(scope="session")
def tuned(train, streets, classes, held_out, models):
    options = "--init", "demo-small", "--classes", classes, "--intensity-scale", 255
    options += ("--no-level",)  # so that it has the streets' tilted sensors to learn
    train(streets, "--out", models / "tuned", *options, "--steps", 10, "--validate", *held_out)
    return models / "tuned"


@pytest.fixture(scope="session")
def distil(train, streets, tuned, unseen):
    def run(out, steps, **more):
        options = "--teacher", tuned, "--depths", "1,1", "--grid", "32x128", "--steps", steps
        train(streets, "--out", out, *options, "--validate", unseen, **more)
        return out

    return run


@pytest.fixture(scope="session")
def student(distil, models):
    return distil(models / "student", 20)
