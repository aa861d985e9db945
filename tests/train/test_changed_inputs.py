"""An unfinished run goes on only with the sweeps, labels and classes that it has read."""

import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import rig
from runs import TINY, description, interrupt

import frnet
from frnet.train import sources
from frnet.train.checkpoint import Checkpoint
from frnet.train.examples import Labeller
from frnet.train.run import Run


def stop_before_the_end(train, *arguments):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Run, "finish", interrupt)
        train(*arguments)


@pytest.fixture(scope="module")
def stopped(train, streets, classes, tmp_path_factory):
    """The sweep `b` is held out, and `e` is left out, since none of its points is in a group."""
    folder = tmp_path_factory.mktemp("stopped")
    (sweeps := folder / "run/sweeps").mkdir(parents=True)
    for file in streets.glob("[abce]_*"):
        shutil.copy(file, sweeps)
    (np.fromfile(sweeps / "e_0.label", "<u4") + 200).tofile(sweeps / "e_0.label")
    arguments = sweeps, "--validate", sweeps / "b_0.bin", "--classes", classes, *TINY, "--steps", 1
    arguments += "--out", folder / "run/out"
    stop_before_the_end(train, *arguments)
    shutil.copytree(folder / "run", folder / "kept")
    return folder, arguments


@pytest.fixture
def unfinished(stopped, monkeypatch):
    """Its arguments, in a fresh copy of its folder. Every file there has a new time."""
    folder, arguments = stopped
    shutil.rmtree(folder / "run")
    shutil.copytree(folder / "kept", folder / "run", copy_function=shutil.copy)
    monkeypatch.chdir(folder / "run")
    return arguments


def change_one_value(path):
    values = np.fromfile(path, "<u4")
    values[len(values) // 2] ^= 1
    values.tofile(path)


def add_a_sweep(_):
    for extension in "bin", "label":
        shutil.copy(f"sweeps/a_0.{extension}", f"sweeps/d_0.{extension}")


@pytest.mark.parametrize(
    "name, change",
    [
        ("a_0.bin", change_one_value),
        ("a_0.label", change_one_value),
        ("b_0.label", change_one_value),
        ("e_0.label", change_one_value),
        ("c_0.bin", os.remove),
        ("d_0.bin", add_a_sweep),
    ],
)
def test_a_change_stops_it(name, change, train, unfinished):
    change(f"sweeps/{name}")
    with pytest.raises(ValueError, match=f"{name} has changed, come or gone.*--force"):
        train(*unfinished)
    assert os.path.exists("out/.training/checkpoint.pt")


def test_it_goes_on_with_equal_copies_and_force_starts_again_only_after_a_change(
    train, unfinished, monkeypatch, caplog
):
    monkeypatch.setattr(Run, "begin", lambda *_: 1 / 0)
    stop_before_the_end(train, *unfinished, "--force")
    assert "discards" not in caplog.text
    change_one_value("sweeps/a_0.label")
    with pytest.raises(ZeroDivisionError):
        train(*unfinished, "--force")
    assert "a_0.label has changed, come or gone since; --force discards" in caplog.text


def test_a_change_while_the_sweeps_are_read_stops_it(train, unfinished, monkeypatch):
    def targets(labeller, cloud, rows, read=Labeller.targets):
        if cloud.name.endswith("c_0.bin"):
            change_one_value("sweeps/a_0.label")
        return read(labeller, cloud, rows)

    shutil.rmtree("out")
    monkeypatch.setattr(Labeller, "targets", targets)
    stop_before_the_end(train, *unfinished)
    with pytest.raises(ValueError, match="a_0.label has changed"):
        train(*unfinished)


@pytest.mark.parametrize(
    "format, name",
    [
        ("semantickitti", "frnet.json"),
        pytest.param("nuscenes", "category.json", marks=pytest.mark.slow),
    ],
)
def test_a_change_of_a_data_sets_own_classes_stops_it(format, name, train, streets, tmp_path):
    (drive := tmp_path / "drive").mkdir()
    shutil.copy(streets / "a_0.bin", drive / "0.bin")
    is_ground = np.fromfile(streets / "a_0.label", "<u4") < 3
    np.where(is_ground, 40, 252).astype("<u4").tofile(drive / "0.label")
    (poses := tmp_path / "poses.txt").write_text("1 0 0 0 0 1 0 0 0 0 1 0\n")
    reading = {"use_labels": True, "input_ids": "semantickitti", "poses": poses}
    frnet.segment(drive, tmp_path / "made", format=format, **reading)
    # Without the files' provenance or a known data set's name, this file says what the ids mean.
    shutil.copytree(tmp_path / "made", tmp_path / "set", ignore=shutil.ignore_patterns(".*"))
    [file] = (tmp_path / "set").rglob(name)
    text = file.read_text().replace('"label_ids": "semantickitti"', '"label_ids": null')
    file.write_text(text)
    arguments = tmp_path / "set", *TINY, "--steps", 1, "--out", tmp_path / "out"
    stop_before_the_end(train, *arguments)

    swapped = re.sub(r'car"|truck"', lambda it: 'truck"' if it[0] == 'car"' else 'car"', text)
    file.write_text(swapped)
    with pytest.raises(ValueError, match="data set's classes have changed.*--force"):
        train(*arguments)
    file.write_text(json.dumps(json.loads(text)))
    stop_before_the_end(train, *arguments)


def test_a_changed_bag_stops_it(train, streets, tmp_path):
    points = np.fromfile(streets / "a_0.bin", "<f4").reshape(-1, 4)

    def record(points):
        rig.write_bag(tmp_path / "drive", [(1, "/points", rig.cloud("lidar", 1, points))])

    record(points)
    teacher = "--teacher", "demo", "--sensor", "qt128", "--no-check-pose"
    arguments = tmp_path / "drive", *teacher, *TINY, "--steps", 1, "--out", tmp_path / "out"
    stop_before_the_end(train, *arguments)
    shutil.rmtree(tmp_path / "drive")
    record(points[::-1])
    with pytest.raises(ValueError, match="mcap has changed"):
        train(*arguments)


def test_a_run_of_the_first_release_goes_on_unless_a_file_is_newer(train, unfinished, stopped):
    work = stopped[0] / "run/out/.training"
    (work / sources.NOTES).unlink()
    (work / sources.GROUPS).unlink()
    saved = Checkpoint.load(work / "checkpoint.pt")
    for name in "findable", "scarce", "streets", "checking_seconds":
        del saved.notes[name]
    for part in "training", "held_out":
        for name in "losses", "points_by_sweep":
            del saved.notes[part][name]
    saved.save(work / "checkpoint.pt")
    os.utime(work / "options.json")

    started = (work / "options.json").stat().st_mtime
    os.utime("sweeps/a_0.label", (started + 1, started + 1))
    with pytest.raises(ValueError, match="a_0.label has changed"):
        train(*unfinished)
    os.utime("sweeps/a_0.label", (0, 0))
    train(*unfinished, "--steps", 2)
    assert "| Training | 2 steps" in (work.parent / "README.md").read_text()


@pytest.mark.parametrize("option", ["--classes", pytest.param("--teacher", marks=pytest.mark.slow)])
def test_a_run_does_not_go_on_with_the_classes_of_files_that_have_changed(
    option, train, streets, classes, student, tmp_path
):
    source = edited = Path(shutil.copy(classes, tmp_path))
    if option == "--teacher":
        source = shutil.copytree(student, tmp_path / "teacher")
        edited = source / "ml_package_model.param.yaml"
    options = streets / "a_0.bin", option, source, *TINY, "--steps", 1, "--out", tmp_path / "out"
    stop_before_the_end(train, *options)
    edited.write_text(edited.read_text().replace("plant", "tree"))
    with pytest.raises(ValueError, match=f"files of {option} have changed"):
        train(*options)
    train(*options, "--force")
    assert "tree" in description(tmp_path / "out")["class_names"]
