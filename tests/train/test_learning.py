"""Short runs on generated streets. Steps and seeds are fixed, so no result depends on the clock."""

import shutil

import numpy as np
import pytest
from runs import TINY, curve

import frnet
from frnet.evaluate import evaluate
from frnet.train import blend
from frnet.train.batches import Syllabus
from frnet.train.examples import Examples


def test_fine_tuning_beats_a_run_that_hardly_learns(train, streets, classes, tmp_path):
    """The start is untrained and has these classes already, so only the steps can gain.

    It is scored on a copy of its one sweep, which so few steps can learn.
    """
    for extension in "bin", "label":
        shutil.copy(streets / f"d_0.{extension}", tmp_path)

    def score(name, *options):
        data = streets / "d_0.bin", "--validate", tmp_path / "d_0.bin", "--classes", classes
        train(*data, "--no-check-pose", "--no-augment", *options, "--out", tmp_path / name)
        return curve(tmp_path / name, "accuracy")[-1]

    score("start", *TINY, "--steps", 1, "--rate", 0.001)
    tuning = "--init", tmp_path / "start", "--blend", 1, "--steps", 30
    gain = score("usual", *tuning) - score("idle", *tuning, "--rate", 0.001)
    assert gain > 0.06, "the optimiser's steps add next to nothing"  # 0.11, or 0.04 at --rate 0.3


@pytest.mark.slow
def test_distilling_raises_agreement_and_finds_the_true_ground(distil, classes, unseen, tmp_path):
    """With far fewer steps, the result depends on how the CPU rounds."""
    student = distil(tmp_path, 200, is_quick=False)
    first, *_, last = curve(student, "accuracy")
    assert last > first + 0.2, (first, last)
    model = frnet.FRNet.from_pretrained(student)
    assert evaluate(model, unseen, classes).iou["floor"] > 0.8  # all floor would give 0.66


def test_more_of_the_change_is_kept_only_if_it_clearly_scores_better():
    scores = {0.5: {"mean_iou": 0.70}, 0.75: {"mean_iou": 0.72}, 1.0: {"mean_iou": 0.725}}
    assert [blend.best_blend(scores, sweeps) for sweeps in (1, 9, 100)] == [0.5, 0.75, 1.0]


def test_a_burst_of_sweeps_counts_as_one_place_and_a_drive_as_many(tmp_path):
    def draws(*lengths):
        recordings = {str(number): length for number, length in enumerate(lengths)}
        syllabus = Syllabus(Examples(tmp_path, [""] * sum(lengths), recordings), *[None] * 6)
        syllabus.seed, syllabus.prepared = 0, lambda index, _: index
        drawn = [syllabus.sweep(number) for number in range(len(syllabus.round))]
        assert set(drawn) == set(range(sum(lengths)))
        return np.histogram(drawn, np.cumsum([0, *lengths]))[0].tolist()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Examples, "__getitem__", lambda _, index: index)
        assert draws(10, 1, 2, 50) == [10, 10, 10, 50]
        assert draws(1, 1) == [1, 1]
