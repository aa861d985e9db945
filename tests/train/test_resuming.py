"""An interrupted run goes on as if it had not stopped."""

import shutil
import signal

import pytest
from runs import TINY

from frnet.train.examples import Labeller
from frnet.train.trainer import Trainer


@pytest.mark.slow
@pytest.mark.parametrize("start", ["new", "student"])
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
