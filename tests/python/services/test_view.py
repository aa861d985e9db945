"""The viewer's recordings, saved and read back. No window opens."""

import json
import os
import sys

import numpy as np
import pytest
from manual import examples
from support import command, run

import frnet
from frnet.evaluate import evaluate

from .conftest import FRAMES, stamp, write_drive
from .tools import DEMO, execute, module, shell

POINTS = "/sensors/lidar/points"


@pytest.fixture(scope="module", autouse=True)
def analytics_off(tmp_path_factory):
    """What `rerun analytics disable` does, before Rerun is first imported."""
    home = tmp_path_factory.mktemp("home")
    file = home / "rerun/analytics.json"
    file.parent.mkdir()
    settings = {"analytics_enabled": False, "analytics_id": "0" * 32, "metadata": {}}
    paths = {"config_file_path": str(file), "data_dir_path": str(home)}
    file.write_text(json.dumps(settings | paths))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CONFIG_HOME", str(home))
        patch.setenv("XDG_DATA_HOME", str(home))
        for name in "DISPLAY", "WAYLAND_DISPLAY":
            patch.delenv(name, raising=False)
        import rerun_bindings

        assert not rerun_bindings.analytics_allowed()
        yield


def play(path, file, *arguments, **options):
    from frnet.view import play

    return play(path, *arguments, save=file, **options)


def logged(file, entity, column):
    """The column's values in the order of the frames."""
    from rerun.chunk import RrdReader

    rows = []
    for chunk in RrdReader(file).stream():
        batch = chunk.to_record_batch()
        if chunk.entity_path == entity and column in batch.schema.names:
            values = batch[column].cast("int64") if column == "stamp" else batch[column]
            frames = [0] * len(batch) if chunk.is_static else batch["frame"].to_pylist()
            rows += zip(frames, values.to_pylist(), strict=True)
    return [value for _, value in sorted(rows, key=lambda row: row[0])]


@pytest.fixture(scope="module")
def drive_labels(samples, tmp_path_factory):
    """The command's, as a folder of frames."""
    folder = tmp_path_factory.mktemp("frames")
    command("segment", samples / "drive", "-o", folder, "--format=npy", "--keep-fields", *DEMO)
    return folder, [np.load(path)["class_id"].tolist() for path in sorted(folder.glob("*.npy"))]


def test_a_bag_has_points_names_colours_times_and_counts(
    samples, sweeps, drive_labels, model, tmp_path
):
    file = tmp_path / "drive.rrd"
    _, labels = drive_labels
    assert play(samples / "drive", file, model) == FRAMES
    assert logged(file, POINTS, "Points3D:class_ids") == labels
    positions = [points[:, :3].tolist() for points in sweeps[:FRAMES]]
    assert logged(file, POINTS, "Points3D:positions") == positions
    assert logged(file, POINTS, "frame") == [*range(FRAMES)]
    assert logged(file, POINTS, "stamp") == [*map(stamp, range(FRAMES))]

    [[legend]] = logged(file, "/sensors", "AnnotationContext:context")
    classes = [entry["class_description"]["info"] for entry in legend]
    ids = [*range(27), 255]
    assert [entry["id"] for entry in classes] == ids
    assert [entry["label"] for entry in classes] == [*model.class_names, "unlabelled"]
    colours = [[*entry["color"].to_bytes(4, "big")[:3]] for entry in classes]
    assert colours[:-1] == model.palette.tolist()
    counts = logged(file, "/sensors/lidar/counts", "Scalars:scalars")
    assert counts == [[frame.count(id) for id in ids] for frame in labels]
    [table], *_ = logged(file, "/sensors/lidar/table", "TextDocument:text")
    assert f"| drivable_surface | {labels[0].count(0)} |" in table
    assert set(os.listdir(tmp_path)) - {".frnet"} == {"drive.rrd"}


def test_a_labelled_folder_keeps_its_labels_and_stamps(drive_labels, tmp_path, monkeypatch):
    folder, labels = drive_labels
    file = tmp_path / "frames.rrd"
    monkeypatch.delattr(frnet.FRNet, "from_pretrained")
    with pytest.warns(frnet.FRNetWarning, match="level cannot change.*relabel=True"):
        play(folder, file, level=True)
    assert logged(file, POINTS, "Points3D:class_ids") == labels
    assert logged(file, POINTS, "stamp") == [*map(stamp, range(FRAMES))]


def test_a_labelled_bag_shows_each_sensor_or_is_labelled_anew(sweeps, model, tmp_path):
    drive = write_drive(tmp_path / "drive", {"/top": sweeps[:2], "/left": sweeps[2:4]})
    lidars = [f"-plidars.{name}.topic:=/{name}" for name in ("top", "left")]
    labelled = tmp_path / "labelled.mcap"
    command("segment", drive, "-o", labelled, *lidars, "--segmented", "--keep-fields", *DEMO)
    file = tmp_path / "out.rrd"
    assert play(labelled, file) == 4
    for name in "top", "left":
        expected = [model(frame).labels.tolist() for frame in frnet.frames(drive, f"/{name}")]
        entity = f"/sensors/lidar_frnet.{name}.segmentation/points"
        assert logged(file, entity, "Points3D:class_ids") == expected

    options = {"topic": "/lidar_frnet/left/segmentation", "relabel": True, "intensity_scale": 0.1}
    play(labelled, file, model, **options)
    anew = [model(frame, intensity_scale=0.1).labels for frame in frnet.frames(drive, "/left")]
    assert logged(file, POINTS, "Points3D:class_ids") == [ids.tolist() for ids in anew] != expected
    with pytest.raises(ValueError, match="not this model's"):
        play(labelled, file, topic="/lidar_frnet/segmented")


def test_a_folder_goes_on_past_a_bad_file_and_shows_its_warnings(sweeps, model, tmp_path):
    survey = sweeps[0].astype("f8") + [500_000.25, 5_000_000.25, 0, 0]
    survey[0, 0] = np.nan
    folder = tmp_path / "in"
    folder.mkdir()
    (folder / "a.pcd").write_text("damaged")
    np.save(folder / "b.npy", survey)
    file = tmp_path / "out.rrd"
    with pytest.warns(frnet.FRNetWarning) as caught:
        assert play(folder, file, model, strict=False) == 1
    assert "a.pcd" in str(caught[0].message)
    [positions] = logged(file, POINTS, "Points3D:positions")
    assert np.ptp(positions - survey[1:, :3], axis=0).max() < 1e-3
    warnings = " ".join(text for [text] in logged(file, "/warnings", "TextLog:text"))
    assert "drawn relative to" in warnings and "no labels" not in warnings


def test_the_readers_warnings_are_recorded(tmp_path):
    folder = tmp_path / "in"
    folder.mkdir()
    np.save(folder / "b.npy", np.ones(1, [(name, "u1") for name in ("x", "y", "z", "class_id")]))
    for name in "a.pcd", "c.pcd":
        (folder / name).write_text("damaged")
    with pytest.warns(frnet.FRNetWarning), pytest.raises(ValueError, match=r"^2 loss.*a\.pcd"):
        play(folder, tmp_path / "out.rrd")
    warnings = str(logged(tmp_path / "out.rrd", "/warnings", "TextLog:text"))
    assert "a.pcd" in warnings and "c.pcd" in warnings


@pytest.mark.parametrize("stem, output", [("c", "out.mcap"), ("too_long_to_be_recorded_", "out")])
def test_stored_labels_get_their_own_names(sweeps, model, tmp_path, stem, output):
    names = [f"{stem}{index}" for index in range(27)]
    params = tmp_path / "names.yaml"
    params.write_text(f"/**:\n  ros__parameters:\n    class_names: {names}\n")
    drive = write_drive(tmp_path / "drive", {"/points": sweeps[:1]})
    stored = tmp_path / output
    command("segment", drive, "-o", stored, "--params", params, "-pfilter.classes:=[]", *DEMO)
    file = tmp_path / "out.rrd"
    is_hashed = stem != "c"
    with pytest.raises(ValueError, match="not this model's"):
        play(stored, file, None if is_hashed else model)
    play(stored, file, **({"parameter_files": params} if is_hashed else {}))
    [[legend]] = logged(file, "/sensors", "AnnotationContext:context")
    assert [entry["class_description"]["info"]["label"] for entry in legend[:-1]] == names


def test_a_failure_leaves_the_old_file_and_says_why(samples, sweeps, tmp_path):
    file = tmp_path / "out.rrd"
    file.write_text("old")
    points = np.zeros(1, [(name, "u1") for name in ("x", "y", "z", "class_id")])
    (tmp_path / "in").mkdir()
    np.save(tmp_path / "in/a.npy", points)
    points["class_id"] = 99
    np.save(tmp_path / "in/b.npy", points)
    with pytest.raises(ValueError, match="b.npy is not this model's"):
        play(tmp_path / "in", file, force=True)
    with pytest.raises(FileNotFoundError):
        play(tmp_path / "absent.pcd", file, force=True)
    with pytest.raises(ValueError, match=r"name an \.rrd file"):
        play(tmp_path / "in/a.npy", tmp_path / "in/a.npy")
    assert file.read_text() == "old" and sorted(os.listdir(tmp_path)) == ["in", "out.rrd"]
    error = module("view", samples / "drive", status=1).stderr
    assert "--save" in error and error.count("\n") == 1


def test_only_an_unchanged_recording_of_ours_is_replaced(samples, model, tmp_path):
    file = tmp_path / "out.rrd"
    for _ in range(2):
        play(samples / "sweep.pcd", file, model)
    edited = file.read_bytes() + b"edited"
    file.write_bytes(edited)
    error = module("view", samples / "sweep.pcd", "--save", file, *DEMO, status=1).stderr
    assert "out.rrd" in error and "--force" in error and file.read_bytes() == edited
    module("view", samples / "sweep.pcd", "--save", file, "--force", *DEMO)
    assert len(logged(file, POINTS, "frame")) == 1 and file.read_bytes() != edited


def test_the_window_gets_an_environment_that_turns_analytics_off(samples, model, monkeypatch):
    from frnet.view import player

    given = {}

    def spawn(recording, executable_path):
        given.update(os.environ)
        recording.memory_recording()

    monkeypatch.setattr(player.rr, "spawn", spawn)
    monkeypatch.setenv("DISPLAY", "none")
    monkeypatch.delenv("CI", raising=False)
    player.play(samples / "sweep.pcd", model)
    assert "CI" not in os.environ
    # Rerun's own program says what it makes of that, apart from the settings file of these tests.
    environment = given | {"RUST_LOG": "re_analytics=debug"}
    log = run(sys.executable, "-m", "rerun_cli", "analytics", "config", env=environment).stderr
    assert "Analytics disabled on CI" in log


def test_names_stay_text_in_the_table(tmp_path):
    points = np.zeros(1, [(name, "u1") for name in ("x", "y", "z", "class_id")])
    np.save(tmp_path / "`![a](b).npy", points)
    names = ["![c](d)|e", *(f"class_{index}" for index in range(26))]
    play(tmp_path / "`![a](b).npy", tmp_path / "out.rrd", class_names=names)
    [[table]] = logged(tmp_path / "out.rrd", "/sensors/lidar/table", "TextDocument:text")
    assert r"\`\!\[a\]\(b\)" in table and r"| \!\[c\]\(d\)\|e | 1 |" in table


def test_without_a_model_nothing_is_labelled(samples, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    with pytest.raises(FileNotFoundError, match="frnet download"):
        play(samples / "drive", tmp_path / "out.rrd")


def test_the_manuals_examples_run(samples, drive_labels, tmp_path, monkeypatch):
    (tmp_path / "drive").symlink_to(samples / "drive")
    monkeypatch.chdir(tmp_path)
    [script] = examples("docs/guides/bags.md#view-the-result", "sh")
    shell(script, tmp_path)
    [program] = examples("docs/guides/bags.md#view-the-result", "python")
    execute(program)
    _, labels = drive_labels
    assert logged("drive.rrd", POINTS, "Points3D:class_ids") == labels
    assert logged("start.rrd", POINTS, "Points3D:class_ids") == labels[:2]
    stored = frnet.frames("labelled.mcap", "/lidar_frnet/segmentation")
    expected = [cloud["class_id"].tolist() for cloud in stored]
    assert logged("labelled.rrd", POINTS, "Points3D:class_ids") == expected


def test_the_command_names_options_where_the_package_names_keywords(tmp_path):
    (tmp_path / "cut.bin").write_bytes(b"12345")
    run = module("view", tmp_path / "cut.bin", "--save", tmp_path / "out.rrd", *DEMO, status=1)
    assert "--columns N" in run.stderr


@pytest.fixture(scope="module")
def sequence(scene, tmp_path_factory):
    """Sweeps of a street that is all road, and of a car's side in it, with their poses."""
    folder = tmp_path_factory.mktemp("sequence")
    side = [[x, 4, z, 0] for x in np.linspace(3, 7, 40) for z in np.linspace(-1.5, -0.3, 8)]
    points = np.concatenate([side, scene[::12]]).astype("<f4")
    ids = np.where(np.arange(len(points)) < len(side), 10, 40).astype("<u4")
    for name in "velodyne", "labels":
        (folder / name).mkdir()
    for frame in range(FRAMES):
        points.tofile(folder / f"velodyne/{frame}.bin")
        ids.tofile(folder / f"labels/{frame}.label")
    (folder / "poses.txt").write_text("1 0 0 100 0 1 0 0 0 0 1 0\n" * FRAMES)
    return folder, ids


@pytest.mark.parametrize("table", ["objects.csv", "objects.json"])
def test_label_files_are_shown_with_their_map_and_boxes(sequence, table, tmp_path):
    folder, ids = sequence
    file, objects, cloud = tmp_path / "out.rrd", tmp_path / table, tmp_path / "map.pcd"
    reading = {"use_labels": True, "label_ids": "semantickitti"}
    placed = reading | {"poses": folder / "poses.txt"}
    frnet.segment(folder, tmp_path / "set", format="semantickitti", objects=objects, **placed)
    frnet.make_map(folder, cloud, **placed)
    for shown in folder, tmp_path / "set":
        assert play(shown, file, map=cloud, objects=objects, **reading) == FRAMES
        assert logged(file, POINTS, "Points3D:class_ids") == [[5 * (i == 10) for i in ids]] * FRAMES
        [[car], *later] = logged(file, f"{POINTS}/boxes", "Boxes3D:centers")
        assert car[0] == pytest.approx(5, abs=0.3) and len(later) == FRAMES - 1
        [[in_map], *_] = logged(file, "/map/sensors/lidar/boxes", "Boxes3D:centers")
        assert in_map[0] == pytest.approx(car[0] + 100, abs=0.01)
    assert logged(file, "/map/points/0", "Points3D:positions") == [frnet.read(cloud).xyz.tolist()]
    with pytest.raises(ValueError, match="no box in .* has the name or the stamp"):
        play(cloud, file, objects=objects)
    with pytest.raises(ValueError, match="has no class_id"):
        play(cloud, file, map=folder)


def test_the_truth_is_shown_against_predictions_or_a_model(sequence, model, tmp_path):
    folder, ids = sequence
    file = tmp_path / "out.rrd"
    for frame in range(FRAMES):
        np.full_like(ids, 48).tofile(tmp_path / f"{frame}.label")
    play(folder, file, predictions=tmp_path, classes="semantickitti", label_ids="semantickitti")
    is_car = (ids == 10).astype(int).tolist()
    for name, expected in ("true", is_car), ("predicted", [0] * len(ids)), ("verdicts", is_car):
        assert logged(file, f"/truth/{name}", "Points3D:class_ids") == [expected] * FRAMES

    play(folder, file, model, truth=True, classes="semantickitti", max_frames=1)
    [verdicts] = logged(file, "/truth/verdicts", "Points3D:class_ids")
    scores = evaluate(model, folder / "velodyne/0.bin", "semantickitti")
    assert 1 - np.mean(verdicts) == pytest.approx(scores.accuracy)
