"""A class that the sweeps lack, or hardly hold, survives fine-tuning. If not, the run fails."""

import os
import re
from itertools import count, islice
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import frnet
from frnet.evaluate import evaluate
from frnet.train import card, deploy, survival
from frnet.train import run as run_module
from frnet.train.batches import Batches
from frnet.train.examples import Examples
from frnet.train.mosaic import Mosaic
from frnet.train.streets import Streets
from frnet.train.trainer import Trainer

VEHICLES, PEDESTRIAN, IN_NO_GROUP = (5, 9), 17, 200  # the generator's ids
VEHICLE, PERSON = 3, 4  # the new model's
DATA = os.environ.get("FRNET_TEST_DATA")
HARD = "--steps", 100, "--blend", 1, "--holdout", 0
MORE_CLASSES = """
person: {truth: [17], model: [pedestrian]}
rack: {truth: [99], model: []}
"""


def write(folder, name, points, ids):
    points.tofile(folder / f"{name}_0.bin")
    ids.astype("<u4").tofile(folder / f"{name}_0.label")


@pytest.fixture(scope="module")
def data(classes, tmp_path_factory):
    """Two streets with people, and the same ones in `empty` with those taken out."""
    folder = tmp_path_factory.mktemp("survival")
    (folder / "classes.yaml").write_text(classes.read_text() + MORE_CLASSES)
    (people := folder / "people").mkdir()
    (empty := folder / "empty").mkdir()
    streets = (Streets(list(range(256)), 255, 1)[index] for index in count(-1, -1))
    labelled = ((points, targets[:, 0, 0]) for points, targets in streets)
    crowded = (each for each in labelled if np.count_nonzero(each[1] == PEDESTRIAN) > 500)
    for name, (points, ids) in zip("ab", crowded, strict=False):
        write(people, name, points, ids)
        write(empty, name, points[ids != PEDESTRIAN], ids[ids != PEDESTRIAN])
    return folder


@pytest.fixture(scope="module")
def options(data):
    return "--init", "demo", "--classes", data / "classes.yaml", "--no-check-pose"


@pytest.fixture(scope="module")
def begun(begin, data, options):
    return begin(data / "empty", *options)


def person_iou(model, data):
    engine = frnet.FRNet.from_pretrained(model, backend="cpu", check_pose=False)
    return evaluate(engine, data / "people", data / "classes.yaml").iou["person"]


def batches_with_a_person(trainer):
    series = Batches(trainer.syllabus, trainer.early, trainer.steps_per_sweep, first=0)
    return sum(bool((batch.classes == PERSON).any()) for batch in islice(series, 24))


def gradient_of_biases(trainer, batch, raised_class, rise):
    bias = trainer.model.classify.bias
    kept = bias.data.clone()
    bias.data[raised_class] += rise
    [gradient] = torch.autograd.grad(trainer.loss(batch), bias)
    bias.data = kept
    return gradient


def test_the_new_last_layer_finds_a_class_that_no_sweep_holds(begun, data):
    assert person_iou(begun.model_file, data) > 0.8 * person_iou("demo", data) > 0.1


def test_by_default_it_takes_too_few_steps_to_fit_only_two_places(begun):
    assert begun.budget.steps == 300


def test_batches_show_a_class_that_no_sweep_holds(begun):
    assert begun.training.points_by_class[PERSON] == 0
    assert batches_with_a_person(begun.trainer) >= 6


def test_batches_seek_out_a_few_points_in_one_sweep(begun, monkeypatch):
    syllabus, load = begun.trainer.syllabus, type(begun.training).__getitem__

    def with_a_few(examples, index):
        points, targets = load(examples, index)
        ahead = np.abs(np.arctan2(points[:, 1], points[:, 0]))
        ahead[np.abs(points[:, 2]) > 0.15 * np.abs(points[:, 0])] = np.inf
        targets[np.argsort(ahead)[:20], :, 0] = PERSON, 255
        return points, targets

    monkeypatch.setattr(type(begun.training), "__getitem__", with_a_few)
    monkeypatch.setattr(syllabus, "streets", None)
    by_chance = batches_with_a_person(begun.trainer)
    monkeypatch.setattr(begun.training, "points_by_sweep", [[0, 0, 0, 0, 20, 0]])
    assert batches_with_a_person(begun.trainer) >= by_chance + 6


def test_the_loss_stops_pushing_down_a_class_that_no_sweep_holds(begun, monkeypatch):
    """On a batch with no person, it pulls up a person's logit that has fallen far."""
    trainer = begun.trainer
    monkeypatch.setattr(trainer.syllabus, "streets", None)
    batch = next(iter(Batches(trainer.syllabus, trainer.early, trainer.steps_per_sweep, first=0)))
    assert not (batch.classes == PERSON).any()
    assert gradient_of_biases(trainer, batch, PERSON, -10)[PERSON] < 0


def test_on_a_generated_street_the_loss_pulls_back_to_the_start_and_no_further(begun):
    trainer = begun.trainer
    batch = Mosaic([trainer.syllabus.rehearsal(0)], trainer.early, np.random.default_rng(0))
    assert gradient_of_biases(trainer, batch, VEHICLE, 0).abs().max() < 1e-5
    assert gradient_of_biases(trainer, batch, VEHICLE, 3)[VEHICLE] > 1e-3


@pytest.mark.slow
def test_a_class_that_no_sweep_holds_outlasts_hard_training(train, data, options, tmp_path):
    train(data / "empty", *options, *HARD, "--rate", 1, "--out", tmp_path, is_quick=False)
    assert person_iou(tmp_path, data) > 0.6 * person_iou("demo", data)


@pytest.mark.slow
def test_training_that_is_too_hard_for_it_fails(train, data, options, tmp_path):
    with pytest.raises(ValueError, match=r"lost most of the IoU of .*person"):
        train(data / "empty", *options, *HARD, "--rate", 4, "--out", tmp_path, is_quick=False)


@pytest.mark.slow
@pytest.mark.skipif(not DATA, reason="set FRNET_TEST_DATA to the public recordings")
def test_the_defaults_keep_real_pedestrians_that_no_sweep_held(train, tmp_path, caplog):
    sweeps = Path(DATA).glob("labelled/semantickitti_0[!5]_*.bin")
    options = "--init", "demo", "--classes", "semantickitti", "--out", tmp_path
    train(*sorted(sweeps), *options, is_quick=False)
    assert "not checked on real sweeps: pedestrian." in caplog.text
    before, after = (
        evaluate(
            frnet.FRNet.from_pretrained(each, backend="cpu"), f"{DATA}/clips/05", "semantickitti"
        )
        for each in ("demo", tmp_path)
    )
    deleted = after.to_dict()["obstacles"]["deleted"]["pedestrian"]
    print(before.iou, after.iou, deleted)
    assert after.iou["pedestrian"] > 0.8 * before.iou["pedestrian"] > 0.4
    assert deleted < 0.04  # 0.033, against 0.012 before


def test_a_run_that_loses_a_class_fails_and_keeps_its_work_and_the_earlier_model(
    train, streets, data, tmp_path, monkeypatch, caplog
):
    def forgetful(model, start, share, blended=run_module.blended):
        result = blended(model, start, share)
        result.classify.bias.data[VEHICLE] -= 100 * (share >= least_harmful)
        return result

    monkeypatch.setattr(run_module, "blended", forgetful)
    monkeypatch.setattr(run_module, "BLENDS", (0.5,))
    for name in "ab":
        points = np.fromfile(streets / f"{name}_0.bin", "<f4")
        ids = np.fromfile(streets / f"{name}_0.label", "<u4")
        write(tmp_path, name, points, np.where(ids < min(VEHICLES), ids, IN_NO_GROUP))
    arguments = *tmp_path.glob("*.bin"), "--init", "demo-small", "--classes", data / "classes.yaml"
    arguments += "--intensity-scale", 255, "--no-check-pose", "--steps", 1, "--out", tmp_path
    least_harmful = 0.25
    (tmp_path / "model.onnx").write_text("earlier")
    with pytest.raises(
        ValueError, match=r"lost most of the IoU of vehicle \(0\.\d+ to 0.000 on gen"
    ):
        train(*arguments, "--no-strict", "--force")
    assert (tmp_path / "model.onnx").read_text() == "earlier"
    assert not (tmp_path / "README.md").exists()
    work = tmp_path / ".training"
    text = (work / "README.md").read_text()
    assert re.search(r"`vehicle` \| generated streets \| 0\.\d+ \| 0.000 \|.*\*\*Lost", text)
    assert "| `vehicle` | not scored | not scored |" in text
    assert re.search(r"`rack` \| nothing.*Not checked", text)
    assert "vehicle" in frnet.FRNet.from_pretrained(work, backend="cpu").class_names

    # With no further step, it now finds a smaller blend that keeps the class.
    least_harmful = 0.5
    monkeypatch.delattr(Trainer, "step")
    caplog.clear()
    train(*arguments, "--force")
    text = (tmp_path / "README.md").read_text()
    assert "with 0.25 of training's change" in text and "**Lost" not in text
    assert re.search(r"`vehicle` \| generated streets.*Not checked on real sweeps", text)
    assert "not checked on real sweeps: vehicle" in caplog.text
    assert re.search("not checked, for lack of points.*rack", caplog.text)
    assert not work.exists()


@pytest.mark.parametrize(
    "held_out, streets, after, verdict",
    [
        (0.005, 0.5, 0.0, "**Lost**"),
        (0.06, 0.5, 0.02, "**Lost**"),
        (0.005, 0.5, 0.5, "**Not checked on real sweeps**"),
        (0.005, 0.02, 0.0, "**Not checked**: hardly found before"),
        (0.5, 0.5, 0.5, ""),
    ],
)
def test_sweeps_cover_a_class_only_if_the_start_finds_it_there(
    held_out, streets, after, verdict, monkeypatch
):
    def scores(iou):
        return {"iou": {"person": iou}, "points": [154], "deleted": {"person": 0.0}}

    record = SimpleNamespace(
        description={"class_names": ["person"]},
        init_scores={"iou": {"person": held_out}},  # the first release noted no deleted shares
        findable={survival.GENERATED: scores(streets)},
        scarce=[0],
        streets=vars(Streets([], 255, 1)),
    )
    monkeypatch.setattr(deploy, "score", lambda *_: scores(after))
    checks = survival.checks(None, None, scores(after), record)
    assert len(checks) == (2 if verdict else 1)
    assert card.check_table(record, checks)[-2].endswith(f" % | {verdict} |")
    assert bool(survival.caveats(checks, ["person"])) == bool(verdict)


@pytest.mark.parametrize(
    "before, after, is_lost",
    [(0.197, 0.0, True), (0.8, 0.39, True), (0.8, 0.41, False), (0.04, 0.0, False)],
)
def test_a_class_is_lost_if_it_was_found_and_its_iou_halves(before, after, is_lost):
    assert survival.Check("person", survival.HELD_OUT, before, after).is_lost() == is_lost


def test_a_class_is_checked_on_the_sweeps_that_hold_most_of_it(tmp_path):
    counts = [[9000, people] for people in (0, 30, 700, 0, 600, 20)]
    examples = Examples(tmp_path, list("abcdef"), {}, [54_000, 1350], points_by_sweep=counts)
    assert examples.richest().names == ["c", "e"]


@pytest.mark.slow
def test_classes_without_model_lists_are_matched_by_name_or_by_what_is_found(begin, data, tmp_path):
    (classes := tmp_path / "classes.yaml").write_text(
        "floor: {truth: [0, 1, 2]}\nthing: {truth: [3, 4, 5, 9]}\npedestrian: {truth: [17]}"
    )
    run = begin(data / "empty", "--init", "demo", "--classes", classes, "--no-check-pose")
    road, building = 0, 3
    assert [run.record.streets["classes"][k] for k in (road, building, PEDESTRIAN)] == [0, 1, 2]
