"""Bags and folders: `frames`, and the command's work an item at a time."""

import json
import pickle
import shutil

import numpy as np
import pytest
import rig
from support import DEMO, DEMO_OPTIONS, MOUNTING, assert_equals_output, assert_same, segment

import frnet
from frnet import _native

STAMPS = [rig.START + 100 * rig.MS * frame for frame in range(1, 4)]


def write_drive(path, points, frame_id):
    """The vehicle drives through `map`, and its sensor's mounting is changed before the last frame."""
    mountings = [rig.pose(1, 0, 1.9)] * 2 + [rig.pose(9, 0, 1.5, pitch=5)]
    messages = []
    for index, (stamp, mounting) in enumerate(zip(STAMPS, mountings, strict=True)):
        static = rig.transforms(("base_link", "lidar", mounting))
        vehicle = rig.pose(10.0 * index, 3, 0, yaw=20 * index)
        moved = rig.into_parent(vehicle, rig.into_parent(mounting, points))
        cloud = rig.cloud(frame_id, stamp, moved if frame_id == "map" else points)
        # The vehicle's pose is recorded after the cloud that needs it.
        moving = rig.transforms(("map", "base_link", vehicle), stamp=stamp)
        messages += [(stamp - 1, "/tf_static", static), (stamp, "/points", cloud)]
        messages += [(stamp + 1, "/tf", moving)]
    return rig.write_bag(path, messages)


@pytest.mark.parametrize(
    "frame_id, keywords, options",
    [
        ("lidar", {}, ""),
        ("map", {"sensor_frame": "lidar", "level": True}, "--sensor-frame lidar --level"),
    ],
)
def test_a_bags_frames_are_placed_as_the_command_does(
    model, points, tmp_path, frame_id, keywords, options
):
    drive = write_drive(tmp_path / "drive", points, frame_id)
    options, keywords = [*options.split(), *rig.BOX_OPTIONS], keywords | rig.BOX
    folder = segment(drive, tmp_path / "out", "--format", "npy", "--keep-fields", *options)
    assert frnet.topics(drive) == {"/points": 3}

    streamed = [model(frame, warn=False, **keywords) for frame in frnet.frames(drive)]
    # Each frame keeps the transforms of its own time, though the bag was read to its end.
    backwards = [
        model(f, warn=False, **keywords) for f in list(frnet.frames(drive, "/points"))[::-1]
    ]
    for result in streamed + backwards:
        assert_equals_output(result, folder / f"{result.cloud.stamp_ns}.npy")
    headers = [(r.cloud.topic, r.cloud.frame_id, r.cloud.stamp_ns) for r in streamed]
    assert headers == [("/points", frame_id, stamp) for stamp in STAMPS]
    assert [result.valid[7] for result in streamed] == [False, False, True]

    with pytest.raises(TypeError, match="transforms"):
        pickle.dumps(streamed[0].cloud)
    with pytest.raises(ValueError, match="nowhere"):
        model(streamed[0].cloud, sensor_frame="nowhere")


def test_a_labelled_bag_is_read_with_its_labels(model, points, tmp_path):
    drive = write_drive(tmp_path / "drive", points, "lidar")
    labelled = segment(drive, tmp_path / "out.mcap", "--keep-fields")
    with pytest.raises(ValueError, match=r"several cloud topics.*\n  /\S+ .*\n  /\S+ "):
        next(frnet.frames(labelled))
    stored = frnet.frames(labelled, "/lidar_frnet/segmentation")
    for cloud, frame in zip(stored, frnet.frames(drive), strict=True):
        np.testing.assert_array_equal(cloud["class_id"], model(frame, warn=False).labels)


def test_a_bag_that_was_cut_short_gives_its_clouds_and_then_an_error(points, tmp_path):
    [whole] = write_drive(tmp_path / "drive", points, "lidar").glob("*.mcap")
    (cut := tmp_path / "cut.mcap").write_bytes(whole.read_bytes()[:-30_000])
    clouds = []
    with pytest.raises(ValueError, match="cut.mcap: lost the end"):
        clouds.extend(frnet.frames(cut, warn=False))
    assert len(clouds) == 2
    with pytest.warns(frnet.FRNetWarning, match="cut.mcap"):
        assert len(list(frnet.frames(cut, on_error="skip"))) == 2
    losses = []
    assert len(list(frnet.frames(cut, on_error=losses.append, warn=False))) == 2
    assert ["lost the end" in str(loss) for loss in losses] == [True]


def test_a_cloud_of_a_format_that_is_not_read_is_an_error(sweep, tmp_path):
    shutil.copy(sweep, tmp_path)
    (tmp_path / "scan.e57").write_bytes(b"ASTM-E57")
    with pytest.raises(ValueError, match="scan.e57"):
        list(frnet.frames(tmp_path))


def test_a_folder_is_read_a_file_at_a_time_and_past_a_bad_one_on_request(sweep, tmp_path):
    for name in "a.bin", "c.bin":
        shutil.copy(sweep, tmp_path / name)
    (tmp_path / "b.pcd").write_text("no cloud")
    frames = frnet.frames(tmp_path)
    assert next(frames).name == str(tmp_path / "a.bin")
    with pytest.raises(ValueError, match="b.pcd"):
        next(frames)
    with pytest.warns(frnet.FRNetWarning, match="skipping.*b.pcd"):
        assert len(list(frnet.frames(tmp_path, on_error="skip"))) == 2
    with pytest.raises(FileNotFoundError):
        list(frnet.frames(tmp_path / "absent", on_error="skip"))


def test_a_job_gives_the_commands_outputs_an_item_at_a_time(points, sweep, tmp_path):
    (inputs := tmp_path / "in").mkdir()
    shutil.copy(sweep, inputs / "a.bin")
    (inputs / "b.pcd").write_text("no cloud")
    write_drive(inputs / "drive", points, "lidar")
    arguments = [str(inputs), "-o", str(tmp_path / "out"), *DEMO_OPTIONS]
    items, _ = _native.Job(arguments).items()
    worker = _native.Job(arguments)

    def statuses():
        return [json.loads(worker.label(*item)[0])["status"] for item in items]

    assert statuses() == ["labelled", "failed", "labelled"]
    assert statuses() == ["skipped", "failed", "skipped"]
    (inputs / "b.pcd").unlink()
    for expected in segment(inputs, tmp_path / "expected").glob("[!.]*"):
        assert (tmp_path / "out" / expected.name).read_bytes() == expected.read_bytes()

    with pytest.raises(RuntimeError, match="p150"):
        _native.Job([*arguments, "--force", "--backend", "p150"]).label(*items[0])
    for wrong in ["--stats", "counts.csv"], ["--no-such-option"]:
        with pytest.raises(ValueError, match=wrong[0]):
            _native.Job(arguments + wrong)


def test_a_frame_has_its_pose(points, tmp_path):
    drive = write_drive(tmp_path / "drive", points, "lidar")
    _, second, _ = frnet.frames(drive)
    assert np.allclose(second.pose("base_link")[:, 3], [1, 0, 1.9, 1])
    cos, sin = np.cos(np.radians(20)), np.sin(np.radians(20))
    expected = [[cos, -sin, 0, 10 + cos], [sin, cos, 0, 3 + sin], [0, 0, 1, 1.9], [0, 0, 0, 1]]
    assert np.allclose(second.pose("map"), expected)
    with pytest.raises(ValueError, match="nowhere"):
        second.pose("nowhere")
    with pytest.raises(ValueError, match="no transforms"):
        frnet.Cloud(points).pose("map")


def test_a_stream_gives_the_commands_merged_clouds(model, points, tmp_path):
    drive = write_drive(tmp_path / "drive", points, "lidar")
    labelled = segment(drive, tmp_path / "out.mcap", "--obstacles", "--ground", "--segmented")
    stream = model.stream(obstacles=True, ground=True, segmented=True)
    results = [stream(frame, warn=False) for frame in frnet.frames(drive)]
    for name in "obstacles", "ground", "segmented":
        for result, stored in zip(
            results, frnet.frames(labelled, f"/lidar_frnet/{name}"), strict=True
        ):
            [merged] = result.merged
            cloud = getattr(merged, name)
            assert (cloud.frame_id, cloud.stamp_ns) == (stored.frame_id, stored.stamp_ns)
            assert len(cloud) and cloud._packed == stored._packed


def test_a_stream_of_arrays_needs_extrinsics_to_merge_and_ends_with_its_model(points):
    model = frnet.FRNet.from_pretrained("demo", **DEMO)
    with pytest.raises(ValueError, match="no merged cloud.*extrinsics"):
        model.stream(obstacles=True)(points, warn=False)
    assert model.stream()(points, warn=False).merged == []
    stream = model.stream(segmented=True, extrinsics=MOUNTING)
    for _ in range(2):
        result = stream(points, warn=False)
        [merged] = result.merged
        assert merged.obstacles is None and not any("stale" in text for text in result.warnings)
        assert np.allclose(merged.segmented.xyz, points[result.valid, :3] + MOUNTING[:3], atol=1e-4)
    model.close()
    with pytest.raises(ValueError, match="closed"):
        stream(points)


def test_a_vehicle_waits_for_its_sensors_and_names_one_that_is_missing(model, points):
    mounted = model.with_options(extrinsics=MOUNTING)
    vehicle = frnet.Vehicle({"top": mounted, "rear": mounted}, obstacles=True)
    first = vehicle.push("top", points, stamp_ns=STAMPS[0], warn=False)
    assert first.merged == []
    assert_same(first, mounted(points, warn=False))
    [both] = vehicle.push("rear", points, stamp_ns=STAMPS[0], warn=False).merged
    assert vehicle.push("top", points, stamp_ns=STAMPS[1], warn=False).merged == []
    with pytest.warns(frnet.FRNetWarning, match="lacks `rear`"):
        [alone] = vehicle.finish()
    assert (list(both.missing), list(alone.missing)) == ([], ["rear"])
    assert len(both.obstacles) == 2 * len(alone.obstacles) > 0
    assert [both.stamp_ns, alone.stamp_ns] == STAMPS[:2]
    with pytest.raises(ValueError, match="stamp_ns"):
        vehicle.push("top", points)
    with pytest.raises(ValueError, match="no sensor 'left'"):
        vehicle.push("left", points)
    with pytest.raises(ValueError, match="merge.frame"):
        frnet.Vehicle({"top": model, "rear": model.with_options(merge_frame="map")})
