"""Reading sweeps, bags and data sets, and naming what cannot be used."""

import math
import shutil
import subprocess
import sys

import numpy as np
import pytest
import rig
from runs import TINY, description

import frnet
from frnet.evaluate import Groups
from frnet.train import recordings
from frnet.train.examples import Labeller, gather


@pytest.mark.slow
def test_a_bag_in_the_vehicles_frame_is_seen_from_its_sensor(train, streets, tmp_path):
    points = np.fromfile(streets / "d_0.bin", "<f4").reshape(-1, 4)
    # In 1024ths of a metre, the move and its reverse round nothing.
    points[:, :3] = np.round(1024 * points[:, :3]) / 1024
    points.tofile(on_a_car := tmp_path / "sweep.bin")
    mounting = rig.pose(1, 0, 1.875)
    moved = rig.into_parent(mounting, points)
    clouds = [(stamp, "/points", rig.cloud("base_link", stamp, moved)) for stamp in range(5, 9)]
    transforms = rig.transforms(("base_link", "lidar", mounting))
    bag = rig.write_bag(tmp_path / "drive", [(1, "/tf_static", transforms), *clouds])
    teacher = "--teacher", "demo", "--sensor", "qt128", "--intensity-scale", 255
    options = *teacher, *TINY, "--steps", 1, "--no-crop"
    train(bag, "--out", tmp_path / "bag", "--sensor-frame", "lidar", *options)
    train(on_a_car, "--out", tmp_path / "file", *options)
    known = description(tmp_path / "bag")
    assert known == description(tmp_path / "file")
    assert known["model_height"] == pytest.approx(1.7, abs=0.15)
    lowest, highest = known["trained_heights"]
    assert 0.5 < lowest < known["model_height"] < highest < 4 and known["trained_tilt_deg"] < 6
    assert known["class_names"] == frnet.classes("demo").names
    assert "its end` (1)" in (tmp_path / "bag/README.md").read_text()


@pytest.mark.parametrize(
    ("format", "names"),
    [
        ("semantickitti", ["car", "road"]),
        pytest.param("nuscenes", ["car", "driveable_surface"], marks=pytest.mark.slow),
    ],
)
def test_a_data_set_gives_its_own_classes(train, streets, format, names, tmp_path):
    (drive := tmp_path / "drive").mkdir()
    is_ground = np.fromfile(streets / "a_0.label", "<u4") < 3
    for frame in range(2):
        shutil.copy(streets / "a_0.bin", drive / f"{frame}.bin")
        np.where(is_ground, 40, 252).astype("<u4").tofile(drive / f"{frame}.label")
    (poses := tmp_path / "poses.txt").write_text("1 0 0 0 0 1 0 0 0 0 1 0\n" * 2)
    options = "--out", tmp_path / "model", *TINY, "--steps", 1
    with pytest.raises(ValueError, match="does not say its classes"):
        train(drive, *options)

    reading = {"use_labels": True, "input_ids": "semantickitti", "poses": poses}
    frnet.segment(drive, tmp_path / "set", format=format, **reading)
    train(tmp_path / "set", *options)
    trained = description(tmp_path / "model")
    assert trained["class_names"] == names
    assert trained["obstacles.remove"] == names[1:]


def test_a_damaged_sweep_and_another_data_sets_ids_are_named(streets, tmp_path, caplog):
    for name in "a_0.bin", "a_0.label", "b_0.bin":
        shutil.copy(streets / name, tmp_path)
    (tmp_path / "b_0.label").write_bytes(bytes(400))
    setup = frnet.FRNet.from_pretrained("demo", sensor="qt128", intensity_scale=255)._setup
    labeller = Labeller(setup, Groups("semantickitti"), minds_intensity=True)
    truth = np.fromfile(tmp_path / "a_0.label", "<u4")
    np.where(truth == 0, 40, 7).astype("<u4").tofile(tmp_path / "a_0.label")
    found = recordings.recordings_of(recordings.find_inputs([tmp_path], tmp_path / "out"), None)
    with pytest.warns(frnet.FRNetWarning, match="another data set's.*ids: 7"):
        examples = gather(found, labeller, tmp_path, columns=None, most=9, seconds=math.inf)
    assert examples.points_by_class == [np.count_nonzero(truth == 0), 0, 0, 0, 0]
    assert "left out 1 sweeps" in caplog.text and "b_0.label" in caplog.text


def test_an_input_that_cannot_be_read_fails_the_run_once_the_model_is_written(
    train, streets, classes, tmp_path
):
    (tmp_path / "empty.bin").touch()
    (tmp_path / "empty.label").touch()
    inputs = streets / "a_0.bin", tmp_path / "empty.bin"
    options = *inputs, "--classes", classes, *TINY, "--steps", 1, "--holdout", 0
    with pytest.raises(ValueError, match="empty.bin.*--no-strict"):
        train(*options, "--out", tmp_path / "strict")
    train(*options, "--out", tmp_path / "lax", "--no-strict")
    strict, lax = (tmp_path / name / "model.onnx" for name in ("strict", "lax"))
    assert strict.read_bytes() == lax.read_bytes()


def test_what_a_bag_has_lost_is_a_loss_of_the_run(streets, tmp_path):
    points = np.fromfile(streets / "a_0.bin", "<f4").reshape(-1, 4)[:2000]
    clouds = [(stamp, "/points", rig.cloud("lidar", stamp, points)) for stamp in (1, 2, 3)]
    [whole] = rig.write_bag(tmp_path / "drive", clouds).glob("*.mcap")
    (cut := tmp_path / "cut.mcap").write_bytes(whole.read_bytes()[:-20_000])
    with pytest.warns(frnet.FRNetWarning, match="truncated"):
        recording = recordings.bag_recording(cut, None)
    losses = []
    assert len(list(recording.readers(None, losses.append))) == 2
    assert ["lost the end" in loss for loss in losses] == [True]


@pytest.mark.slow
def test_the_command_names_a_sweep_without_labels_in_one_line(streets, classes, tmp_path):
    sweep = shutil.copy(streets / "a_0.bin", tmp_path)
    words = [sys.executable, "-m", "frnet.train", sweep, "--classes", classes, "--out", "out"]
    result = subprocess.run(words, check=False, capture_output=True, text=True, cwd=tmp_path)
    assert result.returncode == 1 and result.stderr.count("\n") == 1
    assert result.stderr.startswith("error: ") and "a_0.label" in result.stderr
