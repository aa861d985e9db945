"""Bags and folders: `frames`, and the command's work an item at a time."""

import json
import pickle
import shutil

import numpy as np
import pytest
import rig
from support import DEMO_OPTIONS, assert_equals_output, segment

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
    folder = segment(drive, tmp_path / "out", "--format", "npy", "--keep-fields", *options.split())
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
