"""What CMake refuses, and what colcon installs."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def refusal(tmp_path, *options, **environment):
    """The one line of CMake's error."""
    command = ["cmake", "-S", ROOT, "-B", tmp_path / "build", *options]
    environment = os.environ | environment
    run = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert run.returncode == 1
    (line,) = re.findall(r"^   +(\S.*)", run.stderr, re.MULTILINE)
    return line


@pytest.mark.parametrize(
    "answer, cause",
    [
        ("echo cargo 1.75.0", "is version 1.75.0, and 1.89 is needed"),
        ("echo cargo 1.9.0", "is version 1.9.0"),
        ("echo error: rustup 1.99 has no default toolchain >&2; exit 1", "does not run"),
    ],
)
def test_an_unfit_cargo_is_refused_in_one_line(tmp_path, answer, cause):
    cargo = tmp_path / "cargo"
    cargo.write_text(f"#!/bin/sh\n{answer}\n")
    cargo.chmod(0o755)
    line = refusal(tmp_path, f"-DCARGO={cargo}")
    assert cause in line and "with rustup" in line


@pytest.mark.parametrize(
    "release, words",
    [
        ("kilted", "does not support kilted; use Humble or Jazzy"),
        ("noetic", "does not support noetic"),
        ("", "no ROS 2 is sourced; run"),
    ],
)
def test_a_ros_that_r2r_lacks_is_refused_in_one_line(tmp_path, release, words):
    assert words in refusal(tmp_path, ROS_DISTRO=release)


def test_the_accepted_releases_are_r2rs():
    command = ["cargo", "metadata", "--locked", "--format-version=1"]
    packages = json.loads(subprocess.check_output(command, cwd=ROOT))["packages"]
    (manifest,) = (each["manifest_path"] for each in packages if each["name"] == "r2r_common")
    source = (Path(manifest).parent / "src/lib.rs").read_text()
    theirs = json.loads(re.search(r"SUPPORTED_ROS_DISTROS: .* = &(\[.*?\]);", source)[1])
    ours = re.search(r"set\(releases_of_r2r (.*)\)", (ROOT / "CMakeLists.txt").read_text())[1]
    assert ours.split() == theirs


def test_sourcing_the_workspace_gives_the_command(tmp_path):
    workspace = Path(os.environ["FRNET_NODE"]).parents[3]
    script = f'. "{workspace}/local_setup.bash" && command -v frnet && frnet demo --sensor qt128'
    output = subprocess.check_output(["bash", "-c", script], cwd=tmp_path, text=True)
    assert output.splitlines()[0] == str(workspace / "frnet_node/bin/frnet")
    assert (tmp_path / "frnet_demo.png").read_bytes().startswith(b"\x89PNG")


def test_the_licence_notices_and_the_empty_marker_are_installed():
    share = Path(os.environ["FRNET_NODE"]).parents[2] / "share/frnet_node"
    notices = (share / "NOTICES.txt").read_text()
    assert "\nr2r " in notices and "May you do good" in notices  # SQLite's, from the command
    packages = share / "launch/without_ptv3/share/ament_index/resource_index/packages"
    assert (packages / "autoware_ptv3").is_file()


def test_the_node_gives_its_version():
    printed = subprocess.check_output([os.environ["FRNET_NODE"], "--version"], text=True)
    assert re.fullmatch(r"frnet_node \d+\.\d+\.\d+ \(commit \S+\)\n", printed)
