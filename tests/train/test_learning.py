"""Short runs on generated streets. Steps and seeds are fixed, so no result depends on the clock."""

import pytest
from runs import curve

import frnet
from frnet.evaluate import evaluate
from frnet.train import blend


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


@pytest.mark.slow
def test_distilling_raises_agreement_and_finds_the_true_ground(distil, classes, unseen, tmp_path):
    """With far fewer steps, the result depends on how the CPU rounds."""
    student = distil(tmp_path, 200)
    first, *_, last = curve(student, "accuracy")
    assert last > first + 0.2, (first, last)
    model = frnet.FRNet.from_pretrained(student)
    assert evaluate(model, unseen, classes).iou["floor"] > 0.8  # all floor would give 0.54


def test_more_of_the_change_is_kept_only_if_it_clearly_scores_better():
    scores = {0.5: {"mean_iou": 0.70}, 0.75: {"mean_iou": 0.72}, 1.0: {"mean_iou": 0.725}}
    assert [blend.best_blend(scores, sweeps) for sweeps in (1, 9, 100)] == [0.5, 0.75, 1.0]
