"""Short runs on generated streets. Steps and seeds are fixed, so no result depends on the clock."""

import csv
import json
import math
import os
import platform
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import rig

import frnet
from frnet.evaluate import Groups, evaluate
from frnet.train import blend, budget, deploy, recordings, shapes
from frnet.train.card import processor, usable_threads
from frnet.train.examples import Labeller, gather
from frnet.train.run import Run
from frnet.train.trainer import Trainer

TINY = "--width", 8, "--depths", 1, "--grid", "8x32"


def command(*arguments):
    words = [os.environ["FRNET_BIN"], *map(str, arguments)]
    return subprocess.run(words, check=True, capture_output=True, text=True)


def curve(folder, name):
    with (folder / "curves.csv").open() as file:
        return [float(row[name]) for row in csv.DictReader(file) if row[name]]


def interrupt(*_):
    raise KeyboardInterrupt


def description(folder):
    return frnet.FRNet.from_pretrained(folder, backend="cpu").description


@pytest.fixture(scope="module")
def held_out(streets):
    return [streets / "g_0.bin", streets / "h_0.bin"]


@pytest.fixture(scope="module")
def unseen(streets):
    """Its sensor is mounted as the others are. A student knows no height that it has not seen."""
    return streets / "e_0.bin"


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """Where tests/ros looks for them."""
    return Path(os.environ.get("FRNET_TRAINED") or tmp_path_factory.mktemp("models"))


@pytest.fixture(scope="module")
def tuned(train, streets, classes, held_out, models):
    options = "--init", "demo", "--classes", classes, "--intensity-scale", 255, "--grid", "128x512"
    options += ("--no-level",)  # so that it has the streets' tilted sensors to learn
    train(streets, "--out", models / "tuned", *options, "--steps", 10, "--validate", *held_out)
    return models / "tuned"


@pytest.fixture(scope="module")
def distil(train, streets, tuned, unseen):
    """The demo model would be a poor teacher, since it does not know sweeps so sparse."""

    def run(out, steps):
        options = "--teacher", tuned, "--depths", "1,1", "--grid", "32x128", "--steps", steps
        train(streets, "--out", out, *options, "--validate", unseen)
        return out

    return run


@pytest.fixture(scope="module")
def student(distil, models):
    return distil(models / "student", 30)


def test_fine_tuning_beats_a_run_that_hardly_learns(train, streets, classes, held_out, tmp_path):
    """The start is untrained and has these classes already, so only the steps can gain."""

    def score(name, *options):
        data = streets, "--classes", classes, "--validate", *held_out
        train(*data, *options, "--out", tmp_path / name)
        return curve(tmp_path / name, "mean_iou")[-1]

    score("start", "--width", 8, "--depths", 1, "--grid", "16x64", "--steps", 1, "--rate", 0.001)
    tuning = "--init", tmp_path / "start", "--blend", 1, "--steps", 40
    gain = score("usual", *tuning) - score("idle", *tuning, "--rate", 0.001)
    assert gain > 0.035, "the optimiser's steps add next to nothing"


def test_the_card_has_the_scores_that_the_command_gives(tuned, classes, held_out):
    def score(*model):
        report = command("eval", *held_out, "--classes", classes, "--json", "--model", *model)
        return json.loads(report.stdout)["mean_iou"]

    before = score("demo", "--intensity-scale", 255, "--no-level")
    after = score(tuned, "--no-level")
    assert curve(tuned, "mean_iou")[-1] == pytest.approx(after, abs=1e-3)
    assert f"| Mean | {before:.3f} | {after:.3f} |" in (tuned / "README.md").read_text()
    known = description(tuned)
    assert known["class_names"] == ["floor", "built", "plant", "vehicle"]
    assert known["obstacles.remove"] == known["filter.classes"] == ["floor"]
    assert known["intensity_scale"] == 255


@pytest.mark.slow
def test_distilling_raises_agreement_and_finds_the_true_ground(distil, classes, unseen, tmp_path):
    """With far fewer steps, the result depends on how the CPU rounds."""
    student = distil(tmp_path, 200)
    first, *_, last = curve(student, "accuracy")
    assert last > first + 0.2, (first, last)
    model = frnet.FRNet.from_pretrained(student)
    assert evaluate(model, unseen, classes).iou["floor"] > 0.8  # all floor would give 0.54


def test_a_student_reports_its_agreement_with_the_teacher(student, tuned, unseen):
    *_, last = curve(student, "accuracy")
    teacher = frnet.FRNet.from_pretrained(tuned)
    model = frnet.FRNet.from_pretrained(student)
    same = model(unseen, warn=False).labels == teacher(unseen, warn=False).labels
    assert same.mean() == pytest.approx(last, abs=0.005)
    assert model.class_names == teacher.class_names
    card = (student / "README.md").read_text()
    shown = card.partition("| Agreement with the teacher | ")[2].partition(" |")[0]
    # The card has three decimals and the curves four, each rounded on its own.
    assert "Model-labelled" in card and abs(float(shown) - last) < 0.00051


@pytest.mark.parametrize("name", ["tuned", "student"])
def test_the_folder_is_whole_and_the_planner_takes_it(name, request, held_out, tmp_path):
    folder = request.getfixturevalue(name)
    files = ["README.md", "curves.csv", "curves.svg", "ml_package_model.param.yaml", "model.onnx"]
    assert sorted(os.listdir(folder)) == files
    assert len(ElementTree.parse(folder / "curves.svg").findall(".//{*}polyline")) == 3
    alone = shutil.copy(folder / "model.onnx", tmp_path)
    assert description(alone) == description(folder)
    plan = command("plan", held_out[0], "--model", folder, "--json", "--search", 1)
    assert json.loads(plan.stdout)


@pytest.mark.parametrize("start", [pytest.param("new", marks=pytest.mark.slow), "student"])
def test_an_interrupted_run_goes_on_to_the_same_bytes(
    start, train, streets, student, tmp_path, monkeypatch
):
    network = TINY if start == "new" else ("--init", student, "--grid", "8x32", "--blend", 0.5)
    options = streets / "a_0.bin", "--teacher", student, *network, "--steps", 4
    train(*options, "--out", tmp_path / "whole")

    def interrupted_step(trainer, number, progress, step=Trainer.step):
        if number == 1:
            signal.raise_signal(signal.SIGTERM)
        return step(trainer, number, progress)

    out = tmp_path / "resumed"
    with monkeypatch.context() as patch, pytest.raises(RuntimeError, match="same command again"):
        patch.setattr(Trainer, "step", interrupted_step)
        train(*options, "--out", out)
    with pytest.raises(ValueError, match="unfinished run, whose `seed` was 0"):
        train(*options, "--out", out, "--seed", 1)
    with monkeypatch.context() as patch:
        patch.delattr(Labeller, "targets")
        train(*options, "--out", out)
    whole = (tmp_path / "whole/model.onnx").read_bytes()
    assert (out / "model.onnx").read_bytes() == whole

    with pytest.raises(ValueError, match="already has a model.onnx"):
        train(*options, "--out", out, "--seed", 1)
    train(*options, "--out", out, "--seed", 1, "--force")
    assert (out / "model.onnx").read_bytes() != whole


def test_minutes_hold_on_a_slow_machine(train, streets, student, tmp_path, monkeypatch):
    """On a made-up clock, by which a label takes 10 s and a step 7 s."""
    now = [budget.STARTED]

    def slowed(function, seconds):
        def call(*arguments):
            now[0] += seconds
            return function(*arguments)

        return call

    monkeypatch.setattr("time.monotonic", lambda: now[0])
    monkeypatch.setattr(Labeller, "targets", slowed(Labeller.targets, 10))
    monkeypatch.setattr(Trainer, "step", slowed(Trainer.step, 7))
    monkeypatch.setattr(deploy, "score", slowed(deploy.score, 4))
    train(streets, "--out", tmp_path, "--teacher", student, *TINY, "--minutes", 2)
    assert 90 < now[0] - budget.STARTED <= 120
    assert "| Trained on | 3 sweeps" in (tmp_path / "README.md").read_text()


def test_a_bag_in_the_vehicles_frame_is_seen_from_its_sensor(train, streets, tmp_path):
    on_a_car = streets / "d_0.bin"
    points = np.fromfile(on_a_car, "<f4").reshape(-1, 4)
    mounting = rig.pose(1, 0, 1.9)
    moved = rig.into_parent(mounting, points)
    clouds = [(stamp, "/points", rig.cloud("base_link", stamp, moved)) for stamp in range(5, 9)]
    transforms = rig.transforms(("base_link", "lidar", mounting))
    bag = rig.write_bag(tmp_path / "drive", [(1, "/tf_static", transforms), *clouds])
    teacher = "--teacher", "demo", "--sensor", "qt128", "--intensity-scale", 255
    options = *teacher, *TINY, "--steps", 1, "--no-crop"
    train(bag, "--out", tmp_path / "bag", "--sensor-frame", "lidar", *options)
    train(on_a_car, "--out", tmp_path / "file", *options)
    known = description(tmp_path / "bag")
    from_file = description(tmp_path / "file")
    for key in "model_height", "trained_heights":  # the bag's rounding moves the ground by 1 cm
        assert known[key] == pytest.approx(from_file[key], abs=0.015)
        from_file[key] = known[key]
    assert known == from_file
    assert known["model_height"] == pytest.approx(1.7, abs=0.15)
    lowest, highest = known["trained_heights"]
    assert 0.5 < lowest < known["model_height"] < highest < 4 and known["trained_tilt_deg"] < 6
    assert known["class_names"] == frnet.classes("demo").names
    assert "its end` (1)" in (tmp_path / "bag/README.md").read_text()


def test_a_time_for_a_frame_picks_the_largest_size_within_it(
    train, streets, classes, tmp_path, monkeypatch
):
    def pixels(engine, points, measure=deploy.frame_ms):
        assert measure(engine, points[:100]) > 0
        return engine.description["frustum_width"] * engine.description["frustum_height"]

    monkeypatch.setattr(deploy, "frame_ms", pixels)
    options = streets, "--classes", classes, "--sensor", "vlp16", "--steps", 1
    with pytest.raises(ValueError, match="smallest network takes 2048.0 ms"):
        train(*options, "--out", tmp_path / "none", "--frame-ms", 2000)
    train(*options, "--out", tmp_path, "--frame-ms", 5000)
    size = shapes.SIZES[2]._replace(grid=(16, 256))
    assert f"{size}, from 16.0 to -16.0 degrees" in (tmp_path / "README.md").read_text()
    # The sweeps' 0 to 1 is found, here as when the model runs.
    assert description(tmp_path)["intensity_max"] == 255


def test_labels_of_an_interrupted_teacher_are_kept_unless_the_cloud_changed(
    train, streets, student, tmp_path, monkeypatch
):
    sweeps = [shutil.copy(streets / f"{name}_0.bin", tmp_path) for name in "abc"]
    labelled = []

    def noted(labeller, cloud, rows, targets=Labeller.targets):
        labelled.append(cloud.name)
        if len(labelled) in (3, 5):
            raise KeyboardInterrupt
        return targets(labeller, cloud, rows)

    monkeypatch.setattr(Labeller, "targets", noted)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            train(*sweeps, "--teacher", student, "--holdout", 0, "--out", tmp_path / "out")
        shutil.copy(streets / "d_0.bin", sweeps[1])
    assert labelled == [*sweeps, *sweeps[1:]]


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


def test_a_file_that_appears_during_a_run_is_not_replaced(
    train, streets, classes, tmp_path, monkeypatch
):
    def finish_late(run, finish=Run.finish):
        (tmp_path / "README.md").write_text("mine")
        finish(run)

    options = streets / "a_0.bin", "--classes", classes, *TINY, "--steps", 1, "--out", tmp_path
    with monkeypatch.context() as patch, pytest.raises(ValueError, match="has a README.md"):
        patch.setattr(Run, "finish", finish_late)
        train(*options)
    assert (tmp_path / "README.md").rename(tmp_path / "notes.md").read_text() == "mine"
    monkeypatch.delattr(Trainer, "step")
    train(*options)
    assert (tmp_path / "model.onnx").exists()


def test_no_file_of_a_model_has_an_absolute_path(tuned, student, streets, classes, models):
    for file in [*tuned.iterdir(), *student.iterdir()]:
        for folder in streets, classes.parent, models:
            assert os.fsencode(folder.parent) not in file.read_bytes(), file
    card = (tuned / "README.md").read_text()
    assert f"`.../{streets.name}/a_*` (1)" in card and "--classes .../classes.yaml" in card


def test_a_card_holds_class_names_as_text(train, streets, classes, tmp_path):
    name = "<img src=x> | `[a](b)`"
    (odd := tmp_path / "odd.yaml").write_text(classes.read_text().replace("floor", f'"{name}"'))
    options = "--validate", streets / "b_0.bin", f"--classes={odd}", *TINY, "--steps", 1
    train(streets / "a_0.bin", *options, "--out", tmp_path / "a\n```")
    card = (tmp_path / "a\n```/README.md").read_text()
    assert "\n| `` <img src=x> \\| `[a](b)` `` | 0." in card
    assert card.count("\n```") == 2 and "--classes=.../odd.yaml" in card


def test_a_card_names_the_machine_where_that_is_not_linux(monkeypatch, tmp_path):
    monkeypatch.delattr(os, "sched_getaffinity")
    monkeypatch.setattr("frnet.train.card.Path", lambda _: tmp_path / "missing")
    assert (usable_threads(), processor()) == (os.cpu_count(), platform.machine())


def test_more_of_the_change_is_kept_only_if_it_clearly_scores_better():
    scores = {0.5: {"mean_iou": 0.70}, 0.75: {"mean_iou": 0.72}, 1.0: {"mean_iou": 0.725}}
    assert [blend.best_blend(scores, sweeps) for sweeps in (1, 9, 100)] == [0.5, 0.75, 1.0]


def test_whole_recordings_are_held_out():
    names = [f"drive_{drive:02}_{frame}.bin" for drive in range(10) for frame in (9, 10)]
    names += [f"sequences/{drive}/velodyne/00000{frame}.bin" for drive in "01" for frame in "01"]
    found = recordings.recordings_of({name: (Path(name), False) for name in names}, None)
    assert [[str(path) for path in each.files] for each in found] == [
        names[first : first + 2] for first in range(0, len(names), 2)
    ]
    splits = [recordings.split(found, 0.25, seed) for seed in (0, 0, 1)]
    for training, held_out in splits:
        assert len(held_out) == 3 and sorted(training + held_out, key=found.index) == found
    assert splits[0] == splits[1] != splits[2]
    [start], [end] = recordings.split(found[:1], 0.25, 0)
    assert (list(start.frames), list(end.frames)) == ([0], [1])


@pytest.mark.parametrize(
    "name",
    [
        "{0:06}_lidar.bin",
        "{0:06}_ot128.bin",
        "170000000{1}_{2}00000000.pcd",
        "170000000{1}.{2}00000.pcd",
        "2024-05-01-10-00-0{1}-{2}00.pcd",
    ],
)
def test_the_sweeps_of_one_drive_are_one_recording_however_they_are_numbered(name):
    names = [name.format(frame, *divmod(frame, 2)) for frame in range(6)]
    [found] = recordings.recordings_of({name: (Path(name), False) for name in names}, None)
    assert [str(path) for path in found.files] == names


def test_parts_of_one_bag_are_known_to_share_a_drive(tmp_path):
    def shares(*names):
        bags = [recordings.Recording(name, (tmp_path / name,), range(1), "/p") for name in names]
        return bool(recordings.sharing_a_drive(bags[:1], bags[1:]))

    (tmp_path / "a").mkdir()
    (tmp_path / "b").mkdir()
    assert shares("x_2024-05-01-10-00-00_0.bag", "x_2024-05-01-10-01-00_1.bag")
    assert shares("a", "a/a_1.mcap") and shares("a/a_1.mcap", "a")
    assert not (shares("a", "b") or shares("a/a_1.mcap", "b") or shares("x.bag", "y.bag"))


@pytest.mark.parametrize(
    "name, source, words",
    [("a_1", "b_0", "same drive"), ("b_0", "a_0", "copies of held-out"), ("b_0", "b_0", None)],
)
def test_held_out_sweeps_that_training_as_good_as_saw_are_named(
    name, source, words, train, streets, student, tmp_path, caplog
):
    first = shutil.copy(streets / "a_0.bin", tmp_path)
    other = shutil.copy(streets / f"{source}.bin", tmp_path / f"{name}.bin")
    train(first, "--validate", other, "--teacher", student, *TINY, "--steps", 1, "--out", tmp_path)
    for text in caplog.text, (tmp_path / "README.md").read_text():
        assert words in text if words else ", since" not in text


@pytest.mark.parametrize("option", ["--classes", pytest.param("--teacher", marks=pytest.mark.slow)])
def test_a_run_does_not_go_on_with_the_classes_of_files_that_have_changed(
    option, train, streets, classes, student, tmp_path, monkeypatch
):
    source = edited = Path(shutil.copy(classes, tmp_path))
    if option == "--teacher":
        source = shutil.copytree(student, tmp_path / "teacher")
        edited = source / "ml_package_model.param.yaml"
    options = streets / "a_0.bin", option, source, *TINY, "--steps", 1, "--out", tmp_path / "out"
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Run, "finish", interrupt)
        train(*options)
    edited.write_text(edited.read_text().replace("plant", "tree"))
    with pytest.raises(ValueError, match=f"files of {option} have changed"):
        train(*options)
    train(*options, "--force")
    assert "tree" in description(tmp_path / "out")["class_names"]


@pytest.mark.parametrize(
    "name, words", [("frnet_ot128.onnx", "in place of the new"), (".training/notes", "no run")]
)
def test_files_that_are_not_ours_in_the_output_folder_stop_a_run(
    name, words, train, streets, classes, tmp_path
):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(ValueError, match=words):
        train(streets, "--classes", classes, *TINY, "--steps", 1, "--out", tmp_path, "--force")
    assert (tmp_path / name).read_text() == "mine"


def test_what_a_new_model_does_not_get_is_named(train, streets, classes, tmp_path, caplog):
    parameters = "-p", "fov_up_deg:=9.0", "-p", "model_height:=0.5"
    options = streets / "a_0.bin", "--classes", classes, *TINY, "--steps", 1
    train(*options, *parameters, "--out", tmp_path)
    assert "ignoring the parameters fov_up_deg, which" in caplog.text
    with pytest.warns(frnet.FRNetWarning) as warnings:
        assert description(tmp_path)["model_height"] == 0.5
    assert any("obstacles.remove removes nothing" in str(each.message) for each in warnings)


def test_a_slip_in_a_model_list_is_named(train, streets, classes, tmp_path, caplog, monkeypatch):
    slipped = tmp_path / "classes.yaml"
    slipped.write_text(classes.read_text().replace("sidewalk", "sidewlak"))
    monkeypatch.setattr(Run, "begin", interrupt)
    with pytest.raises(KeyboardInterrupt):
        train(streets, "--init", "demo", "--classes", slipped, "--out", tmp_path / "out")
    assert "`sidewlak`" in caplog.text


@pytest.mark.parametrize("option", ["--columns", "--max-sweeps"])
def test_a_huge_number_is_refused(option, train, streets, classes, tmp_path, capsys):
    with pytest.raises(SystemExit):
        train(streets, "--classes", classes, "--out", tmp_path, option, 10**400)
    assert f"{option}: give a whole number from" in capsys.readouterr().err


@pytest.mark.parametrize(
    "options, error, words",
    [
        ("--init demo --width 32", ValueError, "give it as --teacher"),
        ("--grid 30x100", ValueError, "must be multiples of 4"),
        ("--grid 4096x4096", ValueError, "too much memory"),
        ("--device tpu", ValueError, "give cpu"),
        ("--width 7", ValueError, "even"),
        ("--fov-up 0 --fov-down 0", ValueError, "--fov-up above --fov-down"),
        ("--init absent.onnx", FileNotFoundError, "absent.onnx"),
        ("--validate {streets}", ValueError, "holds out every input"),
        ("--minutes 0.001", ValueError, "raise --minutes"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing(
    options, error, words, train, streets, classes, tmp_path
):
    with pytest.raises(error, match=words):
        options = options.format(streets=streets).split()
        train(streets, "--classes", classes, "--out", tmp_path / "out", "--steps", 1, *options)
    assert not os.listdir(tmp_path)


def test_the_command_names_a_sweep_without_labels_in_one_line(streets, classes, tmp_path):
    sweep = shutil.copy(streets / "a_0.bin", tmp_path)
    words = [sys.executable, "-m", "frnet.train", sweep, "--classes", classes, "--out", "out"]
    result = subprocess.run(words, check=False, capture_output=True, text=True, cwd=tmp_path)
    assert result.returncode == 1 and result.stderr.count("\n") == 1
    assert result.stderr.startswith("error: ") and "a_0.label" in result.stderr


@pytest.mark.parametrize(
    ("format", "names"),
    [("semantickitti", ["car", "road"]), ("nuscenes", ["car", "driveable_surface"])],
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
