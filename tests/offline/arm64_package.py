"""The command's package for arm64, under the emulator, against x86's. scripts/test-arm runs these."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import rig
from conftest import frnet

PACKAGE = os.environ["FRNET_ARM64_PACKAGE"]
EMULATOR = os.environ["CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER"].split()


@pytest.fixture(scope="module")
def on_arm64(tmp_path_factory):
    root = tmp_path_factory.mktemp("root")
    subprocess.run(["dpkg-deb", "-x", PACKAGE, root], check=True)

    def run(*arguments, status=0):
        command = [*EMULATOR, root / "usr/bin/frnet", *arguments]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        assert result.returncode == status, result.stderr
        return result

    return run


def test_a_jetsons_ubuntu_22_04_can_install_it():
    control = subprocess.check_output(["dpkg-deb", "--field", PACKAGE], text=True)
    print(control)
    assert "Architecture: arm64\n" in control
    if b"GLIBC_2.38" in Path(EMULATOR[-1], "lib/libc.so.6").read_bytes():
        pytest.skip("this system's glibc is too new to build for Ubuntu 22.04")
    assert int(re.search(r"Depends: libc6 \(>= 2\.(\d+)\), libgcc-s1\n", control)[1]) <= 35


@pytest.mark.parametrize("precision", ["precise", "fast"])
def test_it_labels_a_sweep_as_x86_does(on_arm64, street, tmp_path, precision):
    options = "--model", "demo", "--sensor", "qt128", "--precision", precision, "--backend", "cpu"
    for run, name in (frnet, "x86.label"), (on_arm64, "arm.label"):
        run("segment", street, "-o", tmp_path / name, "--label-ids", "model", *options)
    x86, arm = (np.fromfile(tmp_path / name, "<u4") for name in ("x86.label", "arm.label"))
    print(f"{precision}: {np.sum(x86 != arm)} of {len(x86)} labels differ")
    assert len(np.unique(x86)) > 3
    assert np.mean(x86 == arm) >= 0.999


def test_it_maps_a_drive_by_odometry_as_x86_does(on_arm64, drive, tmp_path):
    for run, name in (frnet, "x86.npy"), (on_arm64, "arm.npy"):
        run("map", drive, "-o", tmp_path / name, "--use-labels", "--poses", "odometry")
    x86, arm = (
        {tuple(voxel) for voxel in np.floor(rig.xyz(np.load(tmp_path / name)) / 0.2)}
        for name in ("x86.npy", "arm.npy")
    )
    print(f"{len(x86 ^ arm)} of {len(x86)} voxels differ")
    assert len(x86) > 1000 and len(x86 ^ arm) <= 0.01 * len(x86)


def test_it_has_the_cuda_backend(on_arm64, street, tmp_path):
    options = "-o", tmp_path / "out.pcd", "--model", "demo", "--backend", "cuda"
    # No NVIDIA driver for aarch64 is beneath the emulator.
    assert "driver" in on_arm64("segment", street, *options, status=1).stderr
