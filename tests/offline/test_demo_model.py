"""The demo model's accuracy on public sweeps, which it was not trained on."""

import numpy as np
import pytest
from conftest import frnet, public

from frnet.evaluate import group_of, iou_by_group


@pytest.mark.parametrize("folder", public("labelled"))
def test_semantickitti(folder, tmp_path):
    truth, guess = [], []
    for sweep in folder.glob("semantickitti_*.bin"):
        output = tmp_path / "out.label"
        frnet("segment", sweep, "-o", output, "--model", "demo", "--intensity-scale", 255)
        labels = np.fromfile(sweep.with_suffix(".label"), "<u4") & 0xFFFF
        truth.append(group_of(labels, "semantickitti"))
        guess.append(group_of(np.fromfile(output, "<u4"), "autoware"))
    scores = iou_by_group(np.concatenate(truth), np.concatenate(guess))
    assert scores["ground"] >= 0.90 and np.mean(list(scores.values())) >= 0.55, scores
