"""What a model's card says, and what it must not."""

import json
import os
import platform
import re

import pytest
from runs import TINY, command, curve, description

import frnet
from frnet.train.card import processor, usable_threads


def test_the_card_has_the_scores_that_the_command_gives(tuned, classes, held_out):
    def score(*model):
        report = command("eval", *held_out, "--classes", classes, "--json", "--model", *model)
        return json.loads(report.stdout)

    reports = (
        score("demo-small", "--intensity-scale", 255, "--no-level"),
        score(tuned, "--no-level"),
    )
    before, after = (each["mean_iou"] for each in reports)
    card = (tuned / "README.md").read_text()
    assert curve(tuned, "mean_iou")[-1] == pytest.approx(after, abs=1e-3)
    assert f"| Mean | {before:.3f} | {after:.3f} |" in card
    for name in reports[0]["iou"]:
        shown = re.search(rf"`{name}` \| held-out.* ([\d.]+) % \| ([\d.]+) %", card).groups()
        deleted = [100 * each["obstacles"]["deleted"][name] for each in reports]
        assert list(map(float, shown)) == pytest.approx(deleted, abs=0.1)
    known = description(tuned)
    assert known["class_names"] == ["floor", "built", "plant", "vehicle"]
    assert known["obstacles.remove"] == known["filter.classes"] == ["floor"]
    assert known["intensity_scale"] == 255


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
