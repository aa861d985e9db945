"""Whole drives from Python, with the command as the judge."""

import json

import numpy as np
import pytest
import town
from support import DEMO, DEMO_OPTIONS, command, segment

import frnet

COUNT = 4


@pytest.fixture(scope="module")
def sweeps():
    return [town.plain(town.sweep(frame)) for frame in range(COUNT)]


@pytest.fixture(scope="module")
def folder(sweeps, tmp_path_factory):
    return town.write_folder(tmp_path_factory.mktemp("drive") / "sweeps", sweeps)


@pytest.fixture(scope="module")
def judged(folder):
    """The folder of the command's clouds, objects, ranking and map."""
    out = folder.parent / "out"
    tables = "--objects", out / "objects.json", "--review", out / "review.json"
    segment(folder, out, "--vote", "--instances", "--format", "npy", *tables)
    command("map", folder, "-o", out / "map.npy", *DEMO_OPTIONS)
    return out


def test_sweeps_in_memory_get_the_commands_labels_objects_and_map(model, folder, judged):
    paths = [folder / f"scan_{frame}.npy" for frame in range(COUNT)]
    drive = model.drive(iter(paths), instances=True, voxel=0.2)
    results = list(drive)
    assert [it.encode("npy") for it in results] == [(judged / it.name).read_bytes() for it in paths]
    assert (results[2].instances == np.load(judged / "scan_2.npy")["instance_id"]).all()
    objects = [row for result in results for row in result.objects]
    assert objects and objects == json.loads((judged / "objects.json").read_text())
    assert drive.review == json.loads((judged / "review.json").read_text())
    assert drive.map.array.tobytes() == np.load(judged / "map.npy").tobytes()
    assert drive.summary["poses"] == "by odometry"
    assert results[-1].pose == pytest.approx(town.poses(COUNT)[-1], abs=0.05)


def test_calls_on_paths_write_the_commands_bytes(folder, judged, tmp_path):
    options = {"model": "demo", **DEMO}
    tables = {name: tmp_path / f"{name}.json" for name in ("objects", "review")}
    drive = {"vote": True, "instances": True, **tables}
    summary = frnet.segment(folder, tmp_path, format="npy", **drive, **options)
    assert summary["inputs"][0]["drive"]["poses"] == "by odometry"
    frnet.make_map(folder, tmp_path / "map.npy", voxel=0.2, **options)
    for path in judged.glob("*.*[ny]"):
        assert (tmp_path / path.name).read_bytes() == path.read_bytes(), path.name
    with pytest.raises(TypeError, match="tiles"):
        frnet.make_map(folder, tmp_path / "map", tile=20)
    (tmp_path / "short.txt").write_text("0 0 0 0 0 0 0 1")
    with pytest.raises(ValueError, match="1 poses for 4 sweeps"):
        frnet.segment(folder, tmp_path / "out", vote=True, poses=tmp_path / "short.txt", **options)


def test_given_poses_are_used_or_refused(model, sweeps):
    poses = town.poses(COUNT, (690_000, 5_336_000, 0))
    drive = model.drive(sweeps, poses=poses, voxel=0.5)
    assert np.median(drive.map["y"]) == pytest.approx(5_336_000, abs=3)
    assert drive.map["y"].dtype == "f8"
    for wrong, words in (
        (poses[::-1], "do not fit"),
        (poses[:2], "more sweeps"),
        (poses[0], "shape"),
    ):
        with pytest.raises(ValueError, match=words):
            list(model.drive(sweeps, poses=wrong))


def test_a_break_is_an_error_unless_it_is_accepted(model, sweeps):
    stamps = [0, 10**8, 9 * 10**9, 91 * 10**8]
    with pytest.raises(ValueError, match="no usable sweep came for 8.9 s"):
        list(model.drive(sweeps, stamps_ns=stamps))
    with pytest.warns(frnet.FRNetWarning, match="lost the way"):
        results = list(model.drive(sweeps, stamps_ns=stamps, strict=False))
    assert [result.part for result in results] == [0, 0, 1, 1]


@pytest.mark.parametrize("has_poses", [False, True])
def test_a_repeated_sweep_is_taken_once_and_keeps_its_turn(model, sweeps, has_poses):
    def run(frames):
        poses = town.poses(COUNT)[frames] if has_poses else None
        stamps = [town.stamp(frame) for frame in frames]
        drive = model.drive([sweeps[k] for k in frames], poses=poses, stamps_ns=stamps, voxel=0.2)
        return [(it.labels.tobytes(), it.pose.tobytes()) for it in drive], drive.map.array.tobytes()

    (results, clean_map), frames = run(list(range(COUNT))), [0, 1, 1, 1, 2, 3, 3]
    with pytest.warns(frnet.FRNetWarning, match="taken once"):
        assert run(frames) == ([results[frame] for frame in frames], clean_map)


def test_a_drive_is_one_item_of_the_job_that_ray_spreads(folder, judged, tmp_path):
    tables = [f"--{name}={tmp_path / name}.json" for name in ("objects", "review")]
    words = [str(folder), f"--output={tmp_path}", "--vote", "--instances", "--format=npy", *tables]
    job = frnet._native.Job([*words, *DEMO_OPTIONS])
    [item], _ = job.items()
    assert [json.loads(job.label(*item)[0])["status"] for _ in range(2)] == ["labelled", "skipped"]
    for name in "scan_3.npy", "objects.json":
        assert (tmp_path / name).read_bytes() == (judged / name).read_bytes()
