"""Maps of whole drives, through the command."""

import json
import os
import shutil
import signal
import subprocess

import numpy as np
import pytest
import rig
import town
from conftest import frnet
from drives import MODEL, make_map
from town import COUNT, MANMADE, ROAD, write_folder, write_kitti

from frnet.testing import read_sweep


def test_a_break_in_odometry_is_named_and_no_map_spans_it(sweeps, tmp_path):
    elsewhere = [town.sweep(frame, seed=1) for frame in range(10)]
    drive = write_folder(tmp_path / "drive", elsewhere + sweeps)
    result = frnet("map", drive, "-o", tmp_path / "map.npy", "--use-labels", status=1)
    assert "at frame 10 (scan_10.npy) the sweep does not match" in result.stdout
    alone = make_map(write_folder(tmp_path / "alone/drive", sweeps))
    assert len(np.load(tmp_path / "map.npy")) == pytest.approx(len(alone), rel=0.1)
    assert len(np.load(tmp_path / "map.part0.npy")) > 1000

    # A later map takes the earlier one's parts away, and nothing else.
    frnet("map", drive, "-o", tmp_path / "tiles", "--tiles", 50, "--use-labels", status=1)
    assert (tmp_path / "tiles.part0").is_dir()
    whole = write_folder(tmp_path / "whole", sweeps[:3])
    frnet("map", whole, "-o", tmp_path / "map.part1.npy", "--use-labels")
    (tmp_path / "map.part2.npy").write_text("mine")
    result = frnet("map", whole, "-o", tmp_path / "map.npy", "--use-labels", "--force")
    assert "map.part2.npy is not from this run" in result.stderr
    frnet("map", whole, "-o", tmp_path / "tiles", "--tiles", 50, "--use-labels")
    left = sorted(path.name for path in tmp_path.glob("[mt]*.part*"))
    assert left == ["map.part1.npy", "map.part2.npy"]


def test_a_map_is_thin_has_no_cars_and_keeps_its_precision(drive, tmp_path):
    near = make_map(drive, "--poses", write_kitti(tmp_path / "near.txt", town.poses(COUNT)))
    assert set(near["class_id"]) == {ROAD, MANMADE} and near["x"].dtype == "f4"
    assert len(np.unique(np.floor(rig.xyz(near) / 0.2), axis=0)) > 0.99 * len(near)
    assert len(make_map(drive, "--voxel", 1)) < len(near) / 4
    assert set(make_map(drive, "--only", "manmade")["class_id"]) == {MANMADE}

    start = 690_000, 5_336_000, 0
    poses = "--poses", write_kitti(tmp_path / "far.txt", town.poses(COUNT, start))
    far = make_map(drive, *poses)
    assert len(far) == pytest.approx(len(near), rel=0.001)
    walls = far[(far["class_id"] == MANMADE) & (np.abs(far["y"] - start[1] - 5.85) < 0.05)]
    assert np.median(walls["y"]) - start[1] == pytest.approx(5.85, abs=0.005)

    tiled = "map", drive, "-o", tmp_path / "tiles", "--tiles", 20, "--use-labels", *poses
    assert "--offset=690000,5336000,0" in frnet(*tiled, status=1).stderr
    frnet(*tiled, "--offset=690000,5336000,0")
    assert (tmp_path / "tiles/pointcloud_map.pcd/0_0.pcd").exists()
    frnet("map", drive, "-o", tmp_path / "map.png", "--use-labels", *poses)
    assert (tmp_path / "map.png").stat().st_size > 20_000


def test_tiles_are_what_autowares_loader_reads_and_replace_only_their_own(drive, tmp_path):
    out = tmp_path / "map"
    arguments = "map", drive, "-o", out, "--use-labels", "--tiles"
    for width in 10, 20:
        frnet(*arguments, width)
        lines = (out / "pointcloud_map_metadata.yaml").read_text().splitlines()
        corners = {name: json.loads(value) for name, value in (line.split(": ") for line in lines)}
        assert corners.pop("x_resolution") == corners.pop("y_resolution") == width
        tiles = {path.name: read_sweep(path) for path in out.glob("pointcloud_map.pcd/*.pcd")}
        assert tiles.keys() == corners.keys()
        for name, corner in corners.items():
            assert [type(value) for value in corner] == [int, int]
            assert np.abs(tiles[name][:, :2] - corner - width / 2).max() <= width / 2
    assert sum(map(len, tiles.values())) == len(make_map(drive))
    assert not list(out.rglob("*.tmp"))

    (out / "pointcloud_map.pcd/mine.pcd").write_text("mine")
    assert "not replacing" in frnet(*arguments, 20, status=1).stderr


def test_ctrl_c_leaves_no_map_and_no_scratch_file(drive, tmp_path):
    for frame in range(COUNT, 400):
        shutil.copy(drive / "scan_11.npy", drive / f"scan_{frame}.npy")
    command = os.environ["FRNET_BIN"], "map", drive, "-o", tmp_path / "map.pcd", *MODEL
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not list(tmp_path.glob(".frnet-*")):
            pass
        process.send_signal(signal.SIGINT)
        assert "interrupted" in process.stderr.read()
    assert [path.name for path in tmp_path.iterdir()] == ["drive"]
