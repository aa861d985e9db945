"""Budgets of time, and mistakes in the command."""

import math
import os

import pytest
from runs import TINY, description, interrupt

import frnet
from frnet.train import budget, deploy, shapes
from frnet.train.examples import Labeller
from frnet.train.run import Run
from frnet.train.trainer import Trainer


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


@pytest.mark.slow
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
        pytest.param("--minutes 0.001", ValueError, "raise --minutes", marks=pytest.mark.slow),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing(
    options, error, words, train, streets, classes, tmp_path
):
    with pytest.raises(error, match=words):
        options = options.format(streets=streets).split()
        train(streets, "--classes", classes, "--out", tmp_path / "out", "--steps", 1, *options)
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize(
    "minutes, steps, steps_per_pass, limits",
    [
        (None, None, 100, (600, 300)),
        (None, None, 5000, (600, 5000)),
        (30, None, 100, (1800, math.inf)),
        (None, 1000, 100, (math.inf, 1000)),
    ],
)
def test_fine_tuning_is_short_unless_it_has_many_sweeps_or_a_budget(
    minutes, steps, steps_per_pass, limits
):
    spending = budget.Budget(minutes, steps)
    spending.shorten_for_tuning(steps_per_pass)
    assert (spending.seconds, spending.steps) == limits
