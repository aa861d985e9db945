"""The released Python commands run from the repository's root, with nothing installed."""

import os
import subprocess
import sys

import numpy as np
from conftest import frnet


def run_module(request, *arguments):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    command = [sys.executable, "-m", *map(str, arguments)]
    result = subprocess.run(
        command,
        check=False,
        cwd=request.config.rootpath,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_evaluate_finds_the_demo_model_and_agrees_with_the_command(street, tmp_path, request):
    sweep, labels = tmp_path / "street.bin", tmp_path / "street.label"
    sweep.symlink_to(street)
    frnet(
        "segment",
        sweep,
        "-o",
        labels,
        "--label-ids",
        "model",
        "--model",
        "demo",
        "--sensor",
        "qt128",
    )
    report = run_module(request, "models.evaluate", "autoware", sweep, "--sensor", "qt128")
    assert report.startswith("IoU: ground")
    assert np.isclose(float(report.split("mean")[1]), 1, atol=0.01), report


def test_train_has_its_released_options(request):
    usage = run_module(request, "models.train", "--help")
    assert all(option in usage for option in ("--steps", "--seed", "--out"))
