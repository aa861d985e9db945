"""Runs cargo's build of the command, which judges the package, and programs of our own."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
DEMO = {"sensor": "qt128", "backend": "cpu"}
DEMO_OPTIONS = "--model", "demo", "--sensor", "qt128"
MOUNTING = [1.0, 0.0, 1.9, 0.0, 0.0, 0.0]


def run(*words, status=0, timeout=120, **options):
    words = list(map(str, words))
    result = subprocess.run(
        words, capture_output=True, text=True, timeout=timeout, check=False, **options
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result


def command(*arguments, **options):
    return run(os.environ["FRNET_BIN"], *arguments, **options)


def segment(source, output, *options):
    command("segment", source, "-o", output, *DEMO_OPTIONS, *options)
    return output


def program(source, *arguments, **options):
    return run(sys.executable, "-c", textwrap.dedent(source), *arguments, **options)


def assert_equals_output(result, path):
    """`path` is the command's .npy, written with --keep-fields."""
    rows = np.load(path)
    assert result.labels.tobytes() == rows["class_id"].tobytes()
    assert result.scores.tobytes() == rows["probability"].tobytes()


def assert_same(result, expected):
    for name in "labels", "scores", "valid", "kept":
        assert getattr(result, name).tobytes() == getattr(expected, name).tobytes(), name
