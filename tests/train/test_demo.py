"""The demo model's own training, which `python -m models.train` runs."""

import os
import subprocess

import pytest
import torch

from frnet.train import demo
from frnet.train.front_end import has_front_end
from frnet.train.mosaic import Shape


def test_it_goes_on_from_a_checkpoint_of_the_released_layout(tmp_path, monkeypatch):
    with subprocess.Popen([os.environ["FRNET_SCENES"], "1"], stdout=subprocess.PIPE) as generator:
        sweep = demo.next_sweep(generator.stdout)
    monkeypatch.setattr(demo, "generated_sweeps", lambda _: iter(lambda: sweep, None))
    monkeypatch.setattr(demo, "LATE", Shape(rows=32, columns=64, strips=1, points_per_cell=2))
    monkeypatch.setattr(demo, "CHECKPOINT_EVERY", 2)
    torch.set_num_threads(1)
    checkpoint = tmp_path / "checkpoint.pt"
    whole = demo.train(3, 1, checkpoint)
    steps, weights, *optimiser = torch.load(checkpoint)[:4]
    torch.save((steps, weights, *optimiser), checkpoint)
    resumed = demo.train(3, 1, checkpoint).state_dict()
    assert all(torch.equal(resumed[name], value) for name, value in whole.state_dict().items())
    assert not torch.equal(resumed["classify.weight"], weights["classify.weight"])
    assert has_front_end(whole)


def test_a_model_in_another_folder_is_not_replaced(tmp_path, monkeypatch, capsys):
    (tmp_path / "demo_qt128.onnx").write_text("mine")
    monkeypatch.setattr("sys.argv", ["train", "--out", str(tmp_path), "--steps", "0"])
    with pytest.raises(SystemExit):
        demo.main(tmp_path / "models")
    assert "--force" in capsys.readouterr().err
    assert (tmp_path / "demo_qt128.onnx").read_text() == "mine"
