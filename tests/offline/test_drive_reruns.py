"""A drive as one unit of work: reruns, losses, shards and data sets."""

import json

import numpy as np
import pytest
import town
from conftest import frnet, frnet_json
from drives import OWN, table, turned
from town import COUNT, write_folder, write_kitti


def test_any_change_outdates_the_whole_drive(drive, tmp_path):
    poses, objects = (
        write_kitti(tmp_path / "poses.txt", town.poses(COUNT)),
        tmp_path / "objects.csv",
    )
    arguments = "segment", drive, "-o", tmp_path / "out", "--poses", poses, "--objects", objects

    def rerun(*options):
        [entry] = frnet_json(*arguments, *OWN, *options)["inputs"]
        assert entry["frames"] == COUNT
        return entry.get("redone_for") or entry["status"]

    assert [rerun(), rerun()] == ["labelled", "skipped"]
    np.save(drive / "scan_11.npy", town.sweep(11)[:-1])
    assert [rerun(), rerun()] == ["a changed input", "skipped"]
    write_kitti(poses, town.poses(COUNT, (1, 0, 0)))
    assert rerun() == "other options"
    objects.unlink()
    assert rerun() == "a missing table"
    (tmp_path / "out/scan_11.npy").unlink()
    assert rerun() == "stopped early"
    assert rerun("--vote") == "other options"

    (tmp_path / "out/scan_9.npy").write_text("corrected")
    before = (tmp_path / "out/scan_0.npy").stat().st_ino
    assert "not replacing" in frnet(*arguments, *OWN, "--instances", status=1).stderr
    assert (tmp_path / "out/scan_0.npy").stat().st_ino == before


def test_a_damaged_sweep_is_a_loss_and_costs_only_itself(drive, tmp_path):
    arguments = "segment", drive, "-o", tmp_path / "out", "--vote", *OWN
    frnet(*arguments)
    earlier = (tmp_path / "out/scan_4.npy").read_bytes()
    (drive / "scan_4.npy").write_bytes(b"\x93NUMPY")
    result = frnet(*arguments, "--stats", tmp_path / "counts.csv", status=1)
    assert "lost 1 sweep(s)" in result.stdout and "scan_4.npy" in result.stderr
    counted = [row["input"] for row in table(tmp_path / "counts.csv")]
    assert counted == [str(drive / f"scan_{frame}.npy") for frame in range(COUNT) if frame != 4]
    assert not (tmp_path / "out/scan_4.npy").exists()
    assert (tmp_path / "out/scan_4.outdated_npy").read_bytes() == earlier
    frnet(*arguments, "--no-strict")
    frnet("map", tmp_path / "out", "-o", tmp_path / "map.npy", "--use-labels", "--no-strict")


@pytest.mark.parametrize("layout", ["semantickitti", "nuscenes"])
def test_a_data_set_reads_back_with_its_poses_and_says_if_it_is_cut_short(sweeps, tmp_path, layout):
    drive, data_set = write_folder(tmp_path / "drive", sweeps[:3]), tmp_path / "set"
    np.savetxt(drive / "times.txt", [0, 0.125, 0.25])
    poses = town.poses(1, (5, 6, 7)) @ turned(30) @ town.poses(3)
    options = "--format", layout, "--poses", write_kitti(tmp_path / "poses.txt", poses)
    frnet("segment", drive, "-o", data_set, "--use-labels", *options)
    review = tmp_path / "review.csv"
    [folder] = [*data_set.glob("data/*"), *data_set.glob("sequences/*")]
    frnet("segment", folder, "-o", tmp_path / "out", "--vote", "--review", review, *OWN)
    keys = "stamp_ns", "x", "y", "z"
    rows = np.array(sorted([float(row[key]) for key in keys] for row in table(review)))
    assert list(rows[:, 0]) == [0, 125e6, 250e6]
    places = (poses if layout == "nuscenes" else town.poses(3))[:, :3, 3]
    assert rows[:, 1:] == pytest.approx(places, abs=1e-3)

    arguments = "map", data_set, "-o", tmp_path / "map.npy", "--use-labels"
    frnet(*arguments)
    [manifest] = data_set.rglob("frnet.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"complete": False}))
    assert "its data set stopped early" in frnet(*arguments, status=1).stdout


def test_each_drive_of_a_folder_goes_whole_to_one_shard(sweeps, tmp_path):
    for name in "a", "b", "c/velodyne":
        write_folder(tmp_path / "in" / name, sweeps[:3])
    out = tmp_path / "out"
    arguments = "segment", tmp_path / "in", "-o", out, "--objects", out / "objects.csv", *OWN
    shares = [frnet_json(*arguments, "--shard", f"{k}/2")["inputs"] for k in range(2)]
    assert [entry["frames"] for share in shares for entry in share] == [3] * 3 and all(shares)
    assert sorted(path.name for path in out.glob("*.csv")) == [f"{k}.objects.csv" for k in "abc"]
    assert frnet_json(*arguments)["skipped"] == 3
