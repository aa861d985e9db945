"""What votes, maps, objects and odometry reach on public drives, through the command.

With `-s`, these print the figures of docs/background/drives.md. FRNET_TEST_MODEL names another model.
"""

import os
from collections import Counter
from itertools import chain
from pathlib import Path

import numpy as np
import pytest
from conftest import frnet, frnet_json, public
from drives import table

MODEL_NAME = os.environ.get("FRNET_TEST_MODEL", "demo")
MODEL = "--model", MODEL_NAME, "--intensity-scale", "255", "--backend", "cpu"
LONG_DRIVE = os.environ.get("FRNET_LONG_DRIVE")
LABELS = "--format", "label", "--label-ids", "model"
GROUND, VEHICLE, MANMADE, VEGETATION, PEDESTRIAN, RIDER, OTHER = range(7)
# By group: SemanticKITTI's ids, and Autoware's.
GROUPS = [
    ([40, 44, 48, 49, 60, 72], [0, 1, 2]),
    ([10, 13, 16, 18, 20, 252, 256, 257, 258, 259], range(5, 14)),
    ([50, 51, 52, 80, 81], [3]),
    ([70, 71], [4]),
    ([30, 254], [17]),
    ([11, 15, 31, 32, 253, 255], [16, 15]),
]
OF_TRUTH, OF_CLASS = np.full((2, 1 << 16), OTHER)
for group, (true_ids, class_ids) in enumerate(GROUPS):
    OF_TRUTH[true_ids], OF_CLASS[list(class_ids)] = group, group
A_CLASS_OF_GROUP = np.array([class_ids[0] for _, class_ids in GROUPS] + [255], "u1")
FEWEST_POINTS = 50


def read_labels(folder):
    return [np.fromfile(path, "<u4").astype("i8") for path in sorted(folder.rglob("*.label"))]


def matrix(numbers):
    return np.vstack([np.reshape(numbers, (3, 4)).astype("f8"), [0, 0, 0, 1]])


def numbers_after(name, calibration, count=12):
    return calibration.read_text().split(name)[1].split()[:count]


def true_poses(clip):
    lidar = matrix(numbers_after("Tr:", clip / "calib.txt"))
    poses = [matrix(row) @ lidar for row in np.loadtxt(clip / "poses.txt")]
    return [np.linalg.inv(poses[0]) @ pose for pose in poses]


def read_sweeps(clip):
    return [np.fromfile(it, "<f4").reshape(-1, 4) for it in sorted(clip.glob("velodyne/*.bin"))]


def columns(rows, *names):
    return np.array([[float(row[name]) for name in names] for row in rows]).reshape(-1, len(names))


def ious(truth, found):
    """Those of the five groups that `frnet eval` scores."""
    truth, found = (np.concatenate([*chain(*labels)]) & 0xFFFF for labels in (truth, found))
    pairs = np.bincount(OF_TRUTH[truth] * 7 + OF_CLASS[found], minlength=49).reshape(7, 7)[:RIDER]
    shared = pairs.diagonal()
    return shared / (pairs.sum(axis=0)[:RIDER] + pairs.sum(axis=1) - shared)


def matches(truth, found, group):
    """Each true object's match and their IoU, and how many of either side have none."""
    is_scored = OF_TRUTH[truth & 0xFFFF] != OTHER
    true_ids = np.where(OF_TRUTH[truth & 0xFFFF] == group, truth >> 16, -1)[is_scored]
    ids = np.where(OF_CLASS[found & 0xFFFF] == group, found >> 16, -1)[is_scored]
    either = (true_ids >= 0) | (ids >= 0)
    true_ids, ids = true_ids[either].tolist(), ids[either].tolist()
    true_sizes, sizes, pairs = Counter(true_ids), Counter(ids), {}
    for (true_id, own), shared in Counter(zip(true_ids, ids, strict=True)).items():
        iou = shared / (true_sizes[true_id] + sizes[own] - shared)
        if min(true_id, own) >= 0 and iou > 0.5:
            pairs[true_id] = own, iou
    sides = (true_sizes, pairs.keys()), (sizes, [own for own, _ in pairs.values()])
    alone = [n for all_, paired in sides for k, n in all_.items() if k >= 0 and k not in paired]
    return pairs, sum(size >= FEWEST_POINTS for size in alone)


def panoptic_quality(truth, found):
    frames = zip(chain(*truth), chain(*found), strict=True)
    pairs, alone = zip(*(matches(*frame, VEHICLE) for frame in frames), strict=True)
    overlaps = [iou for frame in pairs for _, iou in frame.values()]
    return sum(overlaps) / (len(overlaps) + sum(alone) / 2)


def voxel_keys(points):
    return (np.floor(points / 0.2).astype("i8") + (1 << 19)) @ [1 << 40, 1 << 20, 1]


def voxels_in_map(clip, sweeps, truth, path):
    """Of movable voxels, static ones, poles' and riders': how many it has, and of how many."""
    placed = [
        it[:, :3] @ pose[:3, :3].T + pose[:3, 3]
        for it, pose in zip(sweeps, true_poses(clip), strict=True)
    ]
    keys, voxel = np.unique(voxel_keys(np.concatenate(placed)), return_inverse=True)
    ids, points = np.concatenate(truth) & 0xFFFF, np.load(path)
    is_kept = np.isin(keys, voxel_keys(np.stack([points[axis] for axis in "xyz"], 1).astype("f8")))
    sorts = (
        np.isin(OF_TRUTH[ids], [VEHICLE, PEDESTRIAN]),
        np.isin(OF_TRUTH[ids], [GROUND, MANMADE, VEGETATION]),
        np.isin(ids, [71, 80]),
        OF_TRUTH[ids] == RIDER,
    )
    are_of_sort = [2 * np.bincount(voxel, sort) > np.bincount(voxel) for sort in sorts]
    return np.array([[(is_kept & sort).sum(), sort.sum()] for sort in are_of_sort])


def run_clip(clip, out):
    """By way of running it, each sweep's labels; and the counts of its map, and its drift."""
    truth, sweeps, review = read_labels(clip / "labels"), read_sweeps(clip), out / "review.csv"
    (out / "true").mkdir(parents=True)
    for frame, (points, labels) in enumerate(zip(sweeps, truth, strict=True)):
        fields = *points.T[:3], A_CLASS_OF_GROUP[OF_TRUTH[labels & 0xFFFF]]
        np.save(out / f"true/{frame:06}", np.rec.fromarrays(fields, names="x,y,z,class_id"))
    np.savetxt(out / "poses.txt", [pose[:3].ravel() for pose in true_poses(clip)])
    frnet("segment", clip / "velodyne", "-o", out / "own", "--format", "npy", *MODEL)
    found = {"truth": [truth]}
    for name, arguments in {
        "unvoted": (out / "own", "--use-labels", "--instances", "--poses", out / "poses.txt"),
        "voted": (clip, *MODEL, "--vote", "--instances"),
        "odometry": (clip, *MODEL, "--vote", "--poses", "odometry", "--review", review),
        "ids": (out / "true", "--use-labels", "--instances", "--poses", out / "poses.txt"),
    }.items():
        frnet("segment", *arguments, "-o", out / name, *LABELS)
        found[name] = [read_labels(out / name)]
    frnet("map", clip, "-o", out / "map.npy", *MODEL)
    [tenth] = columns([it for it in table(review) if it["frame"] == "9"], *"xyz")
    drift = np.linalg.norm(tenth - true_poses(clip)[9][:3, 3])
    return found | {
        "voxels": [voxels_in_map(clip, sweeps, truth, out / "map.npy")],
        "drift": [drift],
    }


def figures_of(runs):
    """Of these clips together."""
    found = {name: [it for run in runs for it in run[name]] for name in runs[0]}
    truth, (kept, voxels) = found["truth"], sum(found["voxels"]).T
    single, voted, odometry = (ious(truth, found[it]) for it in ("unvoted", "voted", "odometry"))
    is_rider = OF_TRUTH[np.concatenate([*chain(*truth)]) & 0xFFFF] == RIDER
    movable, static, poles, riders = kept / voxels
    return {
        "IoU of single sweeps": single[:4].mean(),
        "IoU with the vote": voted[:4].mean(),
        "IoU with odometry": odometry[:4].mean(),
        "pedestrians in single sweeps": single[PEDESTRIAN],
        "pedestrians with the vote": voted[PEDESTRIAN],
        "movable left": movable,
        "static lost": 1 - static,
        "poles lost": 1 - poles,
        "riders left": riders,
        "riders with an id": (np.concatenate([*chain(*found["voted"])])[is_rider] > 0xFFFF).sum()
        / is_rider.sum(),
        "quality without the vote": panoptic_quality(truth, found["unvoted"]),
        "quality": panoptic_quality(truth, found["voted"]),
        "quality on true classes": panoptic_quality(truth, found["ids"]),
        "drift": max(found["drift"]),
    }


@pytest.mark.slow
@pytest.mark.parametrize("clips", public("clips"))
def test_the_public_clips_reach_the_targets(clips, tmp_path):
    clips = sorted(path for path in clips.iterdir() if path.is_dir())
    runs = [run_clip(clip, tmp_path / clip.name) for clip in clips]
    # A clip may have no riders or people.
    with np.errstate(invalid="ignore"):
        *each, figures = [figures_of(some) for some in [*([run] for run in runs), runs]]
    print("", *(clip.name for clip in clips), "together", sep=" | ")
    for name in figures:
        print(name, *(f"{it[name]:.3f}" for it in [*each, figures]), sep=" | ")
    assert figures["IoU with the vote"] >= figures["IoU of single sweeps"] + 0.02
    assert figures["pedestrians with the vote"] >= figures["pedestrians in single sweeps"]
    assert abs(figures["IoU with odometry"] - figures["IoU with the vote"]) <= 0.005
    assert figures["movable left"] <= 0.20 and figures["static lost"] <= 0.01
    assert figures["quality"] >= 0.70 and figures["quality on true classes"] >= 0.95
    assert figures["drift"] <= 0.14


@pytest.mark.slow
@pytest.mark.parametrize("clips", public("clips"))
def test_ids_on_true_classes_seldom_change(clips, tmp_path):
    counts = []
    for clip in sorted(path for path in clips.iterdir() if path.is_dir()):
        ids = "--input-ids", "semantickitti", "--format", "label", "--label-ids", "semantickitti"
        frnet("segment", clip, "--use-labels", "--instances", "-o", tmp_path / clip.name, *ids)
        scored = "--predictions", tmp_path / clip.name, "--classes", "semantickitti"
        groups = frnet_json("eval", clip, *scored)["panoptic"].values()
        counts.append(columns(groups, "id_changes", "followed").sum(axis=0))
        print("changes of id in {}: {:.0f} of {:.0f}".format(clip.name, *counts[-1]))
    changes, followed = sum(counts)
    assert followed >= 228 and changes <= 0.015 * followed


def true_tracks(folder):
    """By track, each box of KITTI's tracking labels: its frame, class, centre, size and yaw."""
    calibration, tracks = folder / "boxes-calib.txt", {}
    rectify = np.eye(4)
    rectify[:3, :3] = np.reshape(numbers_after("R0_rect:", calibration, 9), (3, 3)).astype("f8")
    to_lidar = np.linalg.inv(rectify @ matrix(numbers_after("Tr_velo_to_cam:", calibration)))
    for frame, track, name, *numbers in map(
        str.split, (folder / "boxes.txt").read_text().splitlines()
    ):
        height, width, length, x, y, z, turn = map(float, numbers[7:14])
        if name != "DontCare":
            class_id = {"Pedestrian": 17, "Cyclist": 16}.get(name, 5)
            centre, size = (
                (to_lidar @ [x, y - height / 2, z, 1])[:3],
                np.array([length, width, height]),
            )
            tracks.setdefault(track, []).append(
                (int(frame), class_id, centre, size, -turn - np.pi / 2)
            )
    return list(tracks.values())


def write_labelled_by_boxes(sweeps, tracks, folder):
    """Outside the boxes, whatever lies below the axles is road, and the rest is manmade."""
    labels = [np.where(points[:, 2] < -1.4, 0, 3).astype("u1") for points in sweeps]
    for frame, class_id, centre, size, yaw in chain(*tracks):
        x, y, z = (sweeps[frame][:, :3] - centre).T
        own = np.abs(
            [x * np.cos(yaw) + y * np.sin(yaw), y * np.cos(yaw) - x * np.sin(yaw), z - 0.15]
        )
        limits = size / 2 + [0.15, 0.15, 0]
        labels[frame][(limits > own.T).all(axis=1)] = class_id
    folder.mkdir()
    for frame, (points, classes) in enumerate(zip(sweeps, labels, strict=True)):
        np.save(
            folder / f"{frame:06}",
            np.rec.fromarrays([*points.T[:3], classes], names="x,y,z,class_id"),
        )


def score_tracks(tracks, poses, rows):
    """A box is found if one of ours has its centre within 2 m, or 1 m for people and cyclists."""
    keys = "frame", "id", "points", "sweep_x", "sweep_y", "sweep_yaw", "vx", "vy"
    ours, changes, misjudged = columns(rows, *keys), 0, 0
    centres, axes, velocities = [], [], []
    for boxes in tracks:
        places = np.array([poses[frame] @ [*centre, 1] for frame, _, centre, *_ in boxes])[:, :2]
        moves, ids = np.linalg.norm(places[-1] - places[0]) > 0.07 * len(boxes), []
        for at, (frame, class_id, centre, _, yaw) in enumerate(boxes):
            seen = ours[ours[:, 0] == frame]
            errors = np.linalg.norm(seen[:, 3:5] - centre[:2], axis=1)
            nearest = min(
                range(len(seen)), key=(errors + 0.5 * (seen[:, 2] < 10)).item, default=None
            )
            if nearest is None or errors[nearest] > (2 if class_id == 5 else 1):
                continue
            _, own_id, *_, own_yaw, vx, vy = seen[nearest]
            ids.append(own_id)
            centres.append(errors[nearest])
            axes += [abs(np.sin(own_yaw - yaw)) < np.sin(np.radians(10))] * (class_id == 5)
            misjudged += moves != (np.hypot(vx, vy) > 0)
            first, last = max(at - 3, 0), min(at + 3, len(boxes) - 1)
            velocity = (places[last] - places[first]) / (last - first) * 10
            velocities += [np.linalg.norm(velocity - [vx, vy])] * int(moves)
        changes += np.count_nonzero(np.diff(ids))
    return {
        "boxes found": len(centres),
        "changes of id": changes,
        "error of the centre": np.median(centres),
        "axis within 10 degrees": np.mean(axes),
        "error of the velocity": np.median(velocities),
        "wrongly moving or standing": misjudged,
        "ids in all": len(set(ours[:, 1])),
    }


@pytest.mark.slow
@pytest.mark.skipif(not LONG_DRIVE, reason="set FRNET_LONG_DRIVE to KITTI's tracking sequence 0000")
def test_the_longer_drive_has_no_break_and_its_boxes_are_found(tmp_path):
    folder, objects = Path(LONG_DRIVE), tmp_path / "objects.csv"
    tracks, data_set = true_tracks(folder), tmp_path / "set/sequences/00"
    options = "--vote", "--format", "semantickitti", "--objects", objects
    frnet("segment", folder / "sweeps", "-o", tmp_path / "set", *MODEL, *options)
    figures = [score_tracks(tracks, true_poses(data_set), table(objects))]
    write_labelled_by_boxes(read_sweeps(data_set), tracks, tmp_path / "boxed")
    options = "--use-labels", "--poses", data_set / "poses.txt", "--objects", objects
    frnet("segment", tmp_path / "boxed", "-o", tmp_path / "labels", *LABELS, *options)
    figures.append(score_tracks(tracks, true_poses(data_set), table(objects)))
    for name in figures[0]:
        print(name, *(round(float(it[name]), 3) for it in figures), sep=" | ")
    for it in figures:
        assert it["boxes found"] > 0.9 * sum(map(len, tracks))
        assert it["changes of id"] <= 0.015 * it["boxes found"]
