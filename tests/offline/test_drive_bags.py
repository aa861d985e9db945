"""Drives in bags, of one sensor or of a vehicle."""

import numpy as np
import pytest
import rig
import town
from conftest import frnet
from drives import MODEL, STEP, located, table
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore
from town import CAR


def test_a_repeated_message_does_not_disturb_odometry(sweeps, tmp_path):
    def recorded(name, frames):
        clouds = [rig.cloud("top", town.stamp(k), town.plain(sweeps[k])) for k in frames]
        messages = [(town.stamp(k), "/top", it) for k, it in zip(frames, clouds, strict=True)]
        return rig.write_bag(tmp_path / name, messages), *MODEL

    clean, repeating = recorded("clean", range(4)), recorded("repeating", [0, 1, 1, 2, 3])
    frnet("map", *clean, "-o", tmp_path / "clean.npy")
    assert "repeats a cloud" in frnet("map", *repeating, "-o", tmp_path / "map.npy").stderr
    assert (np.load(tmp_path / "map.npy") == np.load(tmp_path / "clean.npy")).all()

    review = tmp_path / "review.csv"
    result = frnet("segment", *repeating, "-o", tmp_path / "out.mcap", "--review", review, status=1)
    assert "repeats the cloud before" in result.stderr and "the way" not in result.stdout
    places = sorted(float(row["x"]) for row in table(review))
    assert places == pytest.approx(STEP * np.arange(4), abs=0.08)


def test_labels_without_their_points_times_make_no_blurred_map(tmp_path):
    def message(frame):
        points, names = town.sweep(frame, is_skewed=True), ("x", "y", "z", "intensity", "time")
        rows = np.stack([points[name] for name in names], axis=1)
        return town.stamp(frame), "/top", rig.cloud("top", town.stamp(frame), rows, names)

    bag, labelled = rig.write_bag(tmp_path / "bag", map(message, range(3))), tmp_path / "out.mcap"
    mapping = "map", labelled, "--use-labels", "-o", tmp_path / "map.npy"
    frnet("segment", bag, "-o", labelled, *MODEL)
    assert "again with --keep-fields" in frnet(*mapping, status=1).stderr
    frnet(*mapping, "--no-deskew")
    frnet("segment", labelled, "--use-labels", "-o", tmp_path / "frames", "--format", "pcd")
    frnet("segment", tmp_path / "frames", "--use-labels", "-o", tmp_path / "copied")
    frnet("segment", bag, "-o", tmp_path / "whole", "--format", "pcd", *MODEL)
    frnet("segment", tmp_path / "whole", "-o", tmp_path / "bare", "--no-keep-fields", *MODEL)
    for folder in ("frames", "copied", "bare"):
        result = frnet("map", tmp_path / folder, *mapping[2:], status=1)
        assert "lack their points' times" in result.stderr, folder
    frnet("segment", bag, "-o", labelled, "--keep-fields", *MODEL)
    assert "removed the motion within 3 sweep(s)" in frnet(*mapping).stdout


MOUNTINGS = {"top": rig.pose(0, 0, town.HEIGHT), "side": rig.pose(0, 0, town.HEIGHT, yaw=90)}
LIDARS = "/**:\n  ros__parameters:\n    lidars: {top: {topic: /top}, side: {topic: /side}}\n"
FRAMES = 5


def write_vehicle(folder, odom=None):
    """Two sensors, half a sweep apart. `odom` gives the vehicle's x at a frame."""
    links = [("base_link", name, mounting) for name, mounting in MOUNTINGS.items()]
    messages = [(rig.START, "/tf_static", rig.transforms(*links, ("map", "odom", rig.pose(7))))]
    for frame in np.arange(2 * FRAMES) / 2:
        name, stamp = "side" if frame % 1 else "top", town.stamp(frame)
        points = rig.into_parent(MOUNTINGS["top"], town.plain(town.sweep(frame)))
        cloud = rig.cloud(name, stamp, rig.into_child(MOUNTINGS[name], points))
        messages.append((stamp + 1, f"/{name}", cloud))
        if odom:
            # They begin only after the first cloud.
            link = "odom", "base_link", rig.pose(odom(frame + 0.2))
            messages.append((stamp, "/tf", rig.transforms(link, stamp=town.stamp(frame + 0.2))))
    if not odom:
        messages.append(
            (rig.START, "/tf_static", rig.transforms(("odom", "base_link", rig.pose())))
        )
    (folder / "lidars.yaml").write_text(LIDARS)
    options = "--params", folder / "lidars.yaml", "-p", "merge.window_ms:=60.0", "--no-crop"
    return rig.write_bag(folder / "bag", messages), *options, *MODEL


def test_a_vehicles_sensors_share_odometry_unless_tf_moves(tmp_path):
    along = np.outer(np.arange(2 * FRAMES) / 2, [STEP, 0, 0])
    for name in "static", "moving", "stuck":
        (tmp_path / name).mkdir()
    source, places = located(*write_vehicle(tmp_path / "static"))
    assert source == "by odometry" and places == pytest.approx(along, abs=0.08)
    source, places = located(*write_vehicle(tmp_path / "moving", lambda frame: STEP * frame))
    assert source == "from TF, in `map`"
    assert places == pytest.approx(along + [7, 0, town.HEIGHT], abs=2e-3)
    stuck = write_vehicle(tmp_path / "stuck", lambda frame: 0)
    assert "do not fit" in frnet("map", *stuck, "-o", tmp_path / "map.pcd", status=1).stderr


def test_a_bag_gets_voted_labels_in_every_cloud_and_objects_as_markers(tmp_path):
    vehicle = write_vehicle(tmp_path, lambda frame: STEP * frame)
    plain, voted, objects = (
        tmp_path / name for name in ("plain.mcap", "voted.mcap", "objects.csv")
    )
    frnet("segment", *vehicle, "-o", plain, "--obstacles")
    drive = "--vote", "--instances", "--objects", objects, "--filtered"
    frnet("segment", *vehicle, "-o", voted, "--obstacles", *drive)

    def labels(bag):
        topics = (f"/lidar_frnet/{name}/segmentation" for name in MOUNTINGS)
        clouds = zip(*(rig.read_clouds(bag, topic) for topic in topics), strict=True)
        return [np.concatenate([points for *_, points in pair]) for pair in clouds]

    before, after = np.concatenate(labels(plain)), np.concatenate(labels(voted))
    assert 0.001 < (before["class_id"] != after["class_id"]).mean() < 0.3
    assert after["instance_id"].any() and not after["instance_id"][after["class_id"] < CAR].any()
    merged = [len(points) for *_, points in rig.read_clouds(voted, "/lidar_frnet/obstacles")]
    assert merged == [(~np.isin(it["class_id"], [0, 1, 2, 25])).sum() for it in labels(voted)]
    assert merged != [
        len(points) for *_, points in rig.read_clouds(plain, "/lidar_frnet/obstacles")
    ]

    # By ROS's own definition, and not by the one that the bag carries.
    store = get_typestore(Stores.ROS2_HUMBLE)
    with AnyReader([voted]) as reader:
        topics = [it for it in reader.connections if it.topic == "/lidar_frnet/side/objects"]
        arrays = [bytes(data) for *_, data in reader.messages(topics)]
        assert reader.deserialize(arrays[0], topics[0].msgtype).markers
    assert len(arrays) == FRAMES
    array = store.deserialize_cdr(arrays[2], "visualization_msgs/msg/MarkerArray")
    assert bytes(store.serialize_cdr(array, array.__msgtype__)) == arrays[2]
    clear, *markers = array.markers
    assert clear.action == clear.DELETEALL and {it.header.frame_id for it in markers} == {"side"}
    boxes = [it for it in markers if it.type == it.CUBE]
    drawn = [(it.id, it.pose.position.x, it.pose.position.y, it.scale.x) for it in boxes]
    rows = [row for row in table(objects) if (row["source"], row["frame"]) == ("/side", "2")]
    listed = [[float(row[key]) for key in ("id", "sweep_x", "sweep_y", "length")] for row in rows]
    assert rows and np.array(drawn) == pytest.approx(np.array(listed), abs=1e-3)
    assert f"{rows[0]['class']} {rows[0]['id']}" in [it.text for it in markers]
