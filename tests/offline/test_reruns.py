"""Provenance and losses, on bags that only other libraries can write or inspect."""

import numpy as np
from conftest import frnet, frnet_json
from mcap.reader import make_reader
from rosbags import rosbag1
from test_bags import CLOUD, MODEL, ROS1, TEXT, cloud_message, write_bag

# The box crops the first point, once the bag's transform places the sensor.
SWEEP = np.array([[1, 0, -2, 9], [20, 0, -2, 9]], "f4")


def test_a_split_is_redone_when_the_first_arrives_with_its_transforms(tmp_path):
    def segment():
        report = frnet_json("segment", tmp_path / "in", "-o", tmp_path / "out", *MODEL)
        return [(entry["status"], entry["cropped"]) for entry in report["inputs"]]

    (tmp_path / "in").mkdir()
    SWEEP.tofile(tmp_path / "in/z.bin")
    write_bag(tmp_path / "in/drive_1.bag", [SWEEP], "ros1", tf=False)
    assert segment() == [("labelled", 0), ("labelled", 0)]
    write_bag(tmp_path / "in/drive_0.bag", [SWEEP], "ros1")
    assert segment() == [("labelled", 1), ("labelled", 1), ("skipped", 0)]
    assert segment() == [("skipped", 1), ("skipped", 1), ("skipped", 0)]


def test_a_folder_sets_aside_the_output_of_what_a_damaged_input_held_before(tmp_path):
    folder, out = tmp_path / "in", tmp_path / "out"
    folder.mkdir()
    for name in "damaged", "corrected", "sound":
        np.save(folder / name, SWEEP)
    write_bag(folder / "drive.bag", [SWEEP], "ros1")
    frnet("segment", folder, "-o", out, *MODEL)
    (out / "corrected.pcd").write_text("mine")
    # A failure that is not the input's costs no output.
    frnet("segment", folder, "-o", out, "--topic", "/absent", *MODEL, status=1)
    assert (out / "drive.mcap").exists()
    earlier = (out / "damaged.pcd").read_bytes()
    (out / "damaged.outdated_pcd").write_text("from before")
    for name in "damaged.npy", "corrected.npy", "drive.bag":
        (folder / name).write_bytes((folder / name).read_bytes()[:20])
    frnet("segment", folder, "-o", out, *MODEL, status=1)
    names = "corrected.pcd damaged.outdated2_pcd damaged.outdated_pcd drive.outdated_mcap sound.pcd"
    assert sorted(path.name for path in out.glob("[!.]*")) == names.split()
    assert (out / "damaged.outdated2_pcd").read_bytes() == earlier
    (out / "corrected.pcd").unlink()
    assert len(frnet_json("segment", out, "-o", tmp_path / "again", *MODEL)["inputs"]) == 1


def test_each_ros1_split_becomes_a_bag_unless_a_format_is_named(tmp_path):
    (tmp_path / "day").mkdir()
    for split in (0, 1):
        write_bag(tmp_path / f"day/drive_{split}.bag", [SWEEP], "ros1", tf=split == 0)
    for options, suffix in (([], ".mcap"), (["--format", "csv"], ".csv")):
        output = tmp_path / f"out{len(options)}"
        entries = frnet_json("segment", tmp_path / "day", "-o", output, *options, *MODEL)["inputs"]
        assert [sum(entry[key] for entry in entries) for key in ("frames", "cropped")] == [2, 2]
        assert [path.suffix for path in output.glob("[!.]*")] == [suffix] * 2


def test_a_split_keeps_its_output_as_others_arrive_and_a_gap_is_a_loss(tmp_path):
    def segment():
        report = frnet_json(
            "segment", tmp_path / "in", "-o", tmp_path / "out", *MODEL, "--no-strict"
        )
        return [(entry["status"], entry["lost"]) for entry in report["inputs"]]

    (tmp_path / "in/run").mkdir(parents=True)
    write_bag(tmp_path / "in/run/drive_0.bag", [SWEEP], "ros1")
    assert segment() == [("labelled", None)]
    write_bag(tmp_path / "in/run/drive_2.bag", [SWEEP], "ros1")
    first, (_, lost) = segment()
    assert first == ("skipped", None)
    assert "drive_1.bag" in lost


def test_a_ros1_message_that_cannot_be_converted_is_a_loss(tmp_path):
    with rosbag1.Writer(tmp_path / "in.bag") as writer:
        notes = writer.add_connection("/note", TEXT, typestore=ROS1)
        clouds = writer.add_connection("/points", CLOUD, typestore=ROS1)
        writer.write(notes, 1, b"\xff\xff\xff\xff")
        writer.write(clouds, 2, ROS1.serialize_ros1(cloud_message(ROS1, SWEEP, 0), CLOUD))
    run = frnet("segment", "in.bag", "-o", "out.mcap", *MODEL, status=1, cwd=tmp_path)
    assert "lost 1 ROS 1 message(s) on /note" in run.stdout


def test_a_bag_that_is_labelled_twice_has_only_its_own_provenance(tmp_path):
    frnet("segment", write_bag(tmp_path / "in", [SWEEP]), "-o", tmp_path / "once.mcap", *MODEL)
    again = ["--topic", "/points", "--output-topic", "/again"]
    frnet("segment", "once.mcap", "-o", "twice.mcap", *again, *MODEL, cwd=tmp_path)
    with (tmp_path / "twice.mcap").open("rb") as file:
        names = [record.name for record in make_reader(file).iter_metadata()]
    assert names == ["frnet", "frnet_counts", "frnet_seal"]
    assert frnet_json("info", tmp_path / "twice.mcap")["provenance"]["input"]["name"] == "once.mcap"
