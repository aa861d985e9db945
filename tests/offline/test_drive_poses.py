"""Where a drive's poses and times come from, and which are refused."""

import re

import numpy as np
import pytest
import rig
import town
from conftest import frnet, frnet_json
from drives import OWN, STEP, blur, located, make_map, table, turned
from numpy.lib.recfunctions import append_fields
from town import COUNT, write_folder, write_kitti


def test_poses_come_from_a_file_then_from_kittis_files_then_from_odometry(sweeps, tmp_path):
    drive = write_folder(tmp_path / "00/velodyne", sweeps).parent
    truth = town.poses(COUNT)
    source, places = located(drive, *OWN)
    assert source == "by odometry" and places == pytest.approx(truth[:, :3, 3], abs=0.05)

    to_camera = np.array([[0, -1, 0, 0], [0, 0, -1, 0.1], [1, 0, 0, -0.3], [0, 0, 0, 1]])
    write_kitti(
        drive / "poses.txt", town.poses(1, (5, 6, 7)) @ to_camera @ truth @ np.linalg.inv(to_camera)
    )
    (drive / "calib.txt").write_text("Tr: " + " ".join(map(str, to_camera[:3].ravel())))
    np.savetxt(drive / "times.txt", 50 + np.arange(COUNT) / 10)
    for options in (), ("--poses", drive / "poses.txt"):
        source, places = located(drive, *OWN, *options, "--force")
        assert source.endswith("calib.txt") and places == pytest.approx(truth[:, :3, 3], abs=1e-3)

    # The LiDAR's own poses, for which the calibration is beside the point.
    moved = town.poses(COUNT, (100, 200, 3))
    source, places = located(drive, *OWN, "--poses", write_kitti(tmp_path / "own.txt", moved))
    assert source.endswith("own.txt") and places == pytest.approx(moved[:, :3, 3], abs=1e-3)

    times = np.arange(49.9, 51.4, 0.03)
    tum = [[time, *rig.pose(100 + town.SPEED * (time - 50), 200, 3)] for time in times]
    np.savetxt(tmp_path / "tum.txt", tum)
    source, places = located(drive, *OWN, "--poses", tmp_path / "tum.txt")
    assert source.endswith("tum.txt") and places == pytest.approx(moved[:, :3, 3], abs=1e-3)
    assert located(drive, *OWN, "--poses", "odometry")[0] == "by odometry"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda poses: poses[:-1], "has 11 poses for 12 sweeps"),
        (lambda poses: poses[::-1], "do not fit the sweeps"),
        (lambda poses: poses[[0] * COUNT], "do not fit the sweeps"),
        (lambda poses: poses[:, [1, 2, 0, 3]][:, :, [1, 2, 0, 3]], "do not fit the sweeps"),
        (lambda poses: poses * [1, 1, 1, 3.28], "do not fit the sweeps"),
        (lambda poses: poses * [1, 1, 1, 1.4], "do not fit the sweeps"),
        (lambda poses: poses @ turned(20), "do not fit the sweeps"),
    ],
    ids=["short", "reversed", "standing", "a camera's", "feet", "scaled", "turned"],
)
def test_poses_that_do_not_fit_are_refused_before_any_output(drive, tmp_path, change, words):
    poses = write_kitti(tmp_path / "poses.txt", change(town.poses(COUNT)))
    arguments = drive, "-o", tmp_path / "out", "--vote", "--poses", poses, *OWN
    assert words in frnet("segment", *arguments, status=1).stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("frame", "metres", "degrees"),
    [(8, 2, 0), (8, 0, 10), (2, 2, 0), (1, 2, 0), (8, 0.4, 0), (8, 0, 1.5)],
)
def test_poses_that_slip_are_a_break(drive, tmp_path, frame, metres, degrees):
    poses = town.poses(COUNT)
    slip = poses[frame] @ turned(degrees) @ town.poses(1, (0, metres, 0))[0]
    poses[frame:] = slip @ town.poses(COUNT - frame)
    options = "--use-labels", "--poses", write_kitti(tmp_path / "poses.txt", poses)
    summary = frnet("map", drive, "-o", tmp_path / "map.npy", *options, status=1).stdout
    assert "lost the way 1 time(s)" in summary
    assert (
        f"(scan_{frame}.npy) the pose jumped by {metres:.1f} m and {degrees:.1f} degrees" in summary
    )


def test_poses_that_freeze_are_noticed_and_true_or_noisy_ones_pass(sweeps, drive, tmp_path):
    def run(drive, poses, status):
        options = "--use-labels", "--poses", write_kitti(tmp_path / "poses.txt", poses)
        return frnet("map", drive, "-o", tmp_path / "map.npy", *options, status=status).stdout

    poses = town.poses(COUNT)
    stop = np.minimum(np.arange(COUNT), 8)
    assert "at frame 9" in run(drive, poses[stop], status=1)
    run(write_folder(tmp_path / "stop", [sweeps[frame] for frame in stop]), poses[stop], status=0)
    poses[:, :3, 3] += np.random.default_rng(0).normal(0, 0.05, (COUNT, 3))
    run(drive, poses, status=0)


def drifting(poses, step):
    """Each pose is off by `step` more than the one before."""
    return poses @ [np.linalg.matrix_power(step, frame) for frame in range(COUNT)]


@pytest.mark.parametrize(
    "change",
    [
        lambda poses: poses * [1, 1, 1, 1.06],
        lambda poses: poses @ turned(3),
        lambda poses: drifting(poses, turned(0.15)),
        lambda poses: drifting(poses, town.poses(1, (0, 0, 0.06))[0]),
    ],
    ids=["scaled", "turned", "veering", "climbing"],
)
def test_poses_that_would_blur_a_map_serve_only_a_coarser_one(drive, tmp_path, change):
    poses = "--poses", write_kitti(tmp_path / "poses.txt", change(town.poses(COUNT)))
    arguments = "map", drive, "-o", tmp_path / "map.npy", "--use-labels", *poses
    refusal = frnet(*arguments, status=1).stderr
    assert "would blur the map" in refusal and "a wider --voxel, or --poses odometry" in refusal
    assert not (tmp_path / "map.npy").exists()
    frnet(*arguments, "--voxel", 1)


def test_a_refusal_says_how_far_off_the_poses_are(drive, tmp_path):
    poses = write_kitti(tmp_path / "poses.txt", drifting(town.poses(COUNT), turned(0.15)))
    arguments = drive, "-o", tmp_path / "map.npy", "--use-labels", "--poses", poses
    refusal = frnet("map", *arguments, status=1).stderr
    steps, degrees = re.search(r"in (\d+) step.* m and ([\d.]+) degrees off", refusal).groups()
    assert float(degrees) == pytest.approx(0.15 * int(steps), abs=0.15)


def test_missing_sweeps_keep_their_time_and_standing_stamps_get_one(drive, tmp_path):
    def times(drive, name):
        arguments = drive, "-o", tmp_path / name, "--use-labels", "--format", "semantickitti"
        assert "at an assumed 10 Hz" in frnet("segment", *arguments).stdout
        return np.loadtxt(tmp_path / name / "sequences/00/times.txt")

    (drive / "times.txt").write_text("0\n" * COUNT)
    assert times(drive, "standing") == pytest.approx(np.arange(COUNT) / 10)
    for name in "times.txt", "scan_4.npy", "scan_5.npy", "scan_6.npy":
        (drive / name).unlink()
    assert times(drive, "missing") == pytest.approx(np.r_[0:4, 7:COUNT] / 10)


def test_what_is_no_drive_is_refused(drive, tmp_path):
    def refusal(*arguments):
        return frnet(*arguments, "--use-labels", status=1).stderr

    out = "-o", tmp_path / "out.pcd"
    unrelated = write_folder(tmp_path / "unrelated", [town.sweep(0, seed) for seed in range(5)])
    assert "this is no drive" in refusal("segment", unrelated, "-o", tmp_path / "out", "--vote")
    assert "this is no drive" in refusal("map", unrelated, *out)
    assert "a map is of one drive" in refusal("map", tmp_path, *out)
    assert "is one sweep" in refusal("map", drive / "scan_0.npy", *out)
    assert "only to a drive" in refusal("segment", drive / "scan_0.npy", *out, "--vote")
    assert "only with --vote" in refusal("segment", drive, "-o", tmp_path / "out", "--poses", "x")
    assert "a map must end in" in refusal("map", drive, "-o", tmp_path / "out")
    assert "is also an input" in refusal("map", drive, "-o", drive / "scan_0.npy", "--force")
    (drive / "times.txt").write_text("0\n0.1\n")
    assert "2 times for 12 sweeps" in refusal("map", drive, *out)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["drive", "unrelated"]


def test_points_own_times_remove_the_motion_within_a_sweep(tmp_path):
    drive = write_folder(tmp_path / "drive", [town.sweep(k, is_skewed=True) for k in range(COUNT)])
    poses = "--poses", write_kitti(tmp_path / "poses.txt", town.poses(COUNT))
    assert blur(make_map(drive, *poses)) < 0.005
    assert blur(make_map(drive)) < 0.02
    assert blur(make_map(drive, *poses, "--no-deskew")) > 0.1


@pytest.mark.parametrize("is_raw", [True, False])
@pytest.mark.parametrize("way", ["rings", "no rings", "no rings, by odometry"])
def test_motion_that_has_been_removed_is_not_removed_again(tmp_path, is_raw, way):
    def recorded(points):
        slopes = np.degrees(np.arctan2(points["z"], np.hypot(points["x"], points["y"])))
        points["x"] += town.SPEED * points["time"] * (not is_raw)
        rings = np.rint((slopes + 24) / 36 * 31)
        return (
            append_fields(points, "ring", rings, "u2", usemask=False) if way == "rings" else points
        )

    clouds = [recorded(town.sweep(frame, is_skewed=True)) for frame in range(5)]
    drive, out = write_folder(tmp_path / "drive", clouds), tmp_path / "map.npy"
    poses = "odometry" if "odometry" in way else write_kitti(tmp_path / "poses.txt", town.poses(5))
    [entry] = frnet_json("map", drive, "-o", out, "--use-labels", "--poses", poses)["inputs"]
    counts = entry["drive"]["deskewed"], entry["drive"]["came_deskewed"]
    assert counts == ((5, 0) if is_raw else (0, 5))
    assert blur(np.load(out)) < 0.005


def test_times_of_no_clear_unit_are_refused_or_a_loss(tmp_path):
    def run(name, unclear, *options, status):
        clouds = [town.sweep(frame, is_skewed=True) for frame in range(4)]
        for frame in unclear:
            clouds[frame]["time"] *= 10
        arguments = write_folder(tmp_path / name, clouds), "-o", tmp_path / f"{name}.npy"
        return frnet("map", *arguments, "--use-labels", *options, status=status)

    refusal = run("all", range(4), status=1).stderr
    assert '"time" of frame 0 (scan_0.npy) does not span' in refusal and "--no-deskew" in refusal
    assert not (tmp_path / "all.npy").exists()
    run("ignored", range(4), "--no-deskew", status=0)
    assert "the times within 1 sweep(s)" in run("first", [0], status=1).stdout


@pytest.mark.parametrize("kind", ["base_link", "map", "odom", "tilted", "millimetres"])
def test_a_drive_may_be_in_any_frame_and_unit(sweeps, tmp_path, kind):
    def frame_of(frame):
        """The sensor's pose in the cloud's frame."""
        return {
            "base_link": rig.pose(1, 0, town.HEIGHT),
            "map": rig.pose(3000 + STEP * frame, -500, 40),
            "odom": rig.pose(STEP * frame),
            "tilted": rig.pose(pitch=30),
        }.get(kind, rig.pose())

    moved = [points.copy() for points in sweeps]
    for frame, points in enumerate(moved):
        xyz = rig.into_parent(frame_of(frame), rig.xyz(points))
        points["x"], points["y"], points["z"] = xyz.T * (1000 if kind == "millimetres" else 1)
    drive, out = write_folder(tmp_path / "drive", moved), tmp_path / "out"
    frnet("segment", drive, "-o", out, "--objects", out / "objects.csv", *OWN)
    rows = [row for row in table(out / "objects.csv") if row["frame"] == "10"]
    [parked] = (row for row in rows if row["moving"] == "false")
    centre = np.array([[float(parked[axis]) for axis in "xyz"]])
    truth = [*town.PARKED, 0.9 - town.HEIGHT]
    assert len(rows) == 2 and rig.into_child(frame_of(0), centre)[0] == pytest.approx(
        truth, abs=0.4
    )

    # The table among the sweeps is not one of them.
    points = make_map(out)
    points["x"], points["y"], points["z"] = rig.into_child(frame_of(0), rig.xyz(points)).T
    assert len(points) > 20_000 and blur(points) < 0.01
