"""What training does on a GPU, as far as a CPU can show it."""

import copy
import os
from itertools import islice

import pytest
import torch

from frnet.train import batches, trainer
from frnet.train.batches import Batches
from frnet.train.trainer import Trainer


@pytest.fixture(scope="module")
def run(begin, streets, classes):
    options = "--init", "demo", "--classes", classes, "--no-check-pose", "--grid", "32x256"
    return begin(streets, *options, "--holdout", 0, "--steps", 1)


def gradient(learner, batch):
    weights = learner.optimiser.learnt
    return torch.cat([each.flatten() for each in torch.autograd.grad(learner.loss(batch), weights)])


def test_a_gpu_gets_workers_and_from_ampere_on_bf16(monkeypatch):
    cpu, gpu = torch.device("cpu"), torch.device("cuda")
    assert trainer.workers_for(gpu) > trainer.workers_for(cpu) == 0
    for generation, is_mixed in ((7, 5), False), ((8, 0), True), ((9, 0), True):
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _, it=generation: it)
        assert trainer.uses_bf16(gpu) == is_mixed and not trainer.uses_bf16(cpu)


@pytest.mark.slow
def test_mixed_precision_spares_the_coordinates_and_keeps_the_gradient(run, monkeypatch):
    learner, types = run.trainer, []
    batch = learner.batch(0, learner.early)
    exact = gradient(learner, batch)
    monkeypatch.setattr(learner, "is_mixed", True)
    for layer in learner.model.squeeze, learner.model.pixel_neck[0]:
        layer.register_forward_hook(lambda _, __, output: types.append(output.dtype))
    mixed = gradient(learner, batch)
    assert types == [torch.float32, torch.bfloat16]
    assert torch.cosine_similarity(exact, mixed, 0) > 0.95


@pytest.mark.slow
def test_a_step_never_reads_from_the_device(run, monkeypatch):
    """That would make the host wait. The device `meta` has no values, so it refuses any such read."""
    # It lacks these three parts of PyTorch.
    monkeypatch.setattr(torch.nn.utils, "clip_grad_norm_", lambda *_, **__: None)
    monkeypatch.setattr(torch.optim.Adam, "step", lambda _: None)
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: torch.enable_grad())
    monkeypatch.setattr(trainer, "workers_for", lambda _: 0)
    monkeypatch.setattr(trainer, "has_front_end", lambda _: True)
    monkeypatch.setattr(batches, "GPU_PIXELS", 1024)
    model = copy.deepcopy(run.trainer.model)
    for layer in model.modules():
        vars(layer).pop("forward", None)
    learner = Trainer(model, run.training, run.record, run.options, torch.device("meta"))
    assert learner.step(0, 0.0).is_meta


@pytest.mark.slow
def test_workers_make_the_batches_in_turn_from_sweeps_of_their_own(run, monkeypatch):
    def marked(self, sweeps, rng, mosaic=Batches.mosaic):
        batch = mosaic(self, sweeps, rng)
        batch.maker = os.getpid()
        return batch

    monkeypatch.setattr(Batches, "mosaic", marked)
    monkeypatch.setattr(batches, "POOL_SIZE", 2)
    learner = run.trainer

    def made_from(first, count):
        series = Batches(learner.syllabus, learner.early, learner.steps_per_sweep, first)
        return list(islice(series.made_ahead(2, pinned=False), count))

    made = made_from(0, 4)
    a, b, c, d = (batch.maker for batch in made)
    assert (a, b) == (c, d) and len({a, b, os.getpid()}) == 3
    heights = [set(batch.points[:, 2].tolist()) for batch in made]
    assert len(heights[0] & heights[1]) < 0.05 * len(heights[0])
    assert torch.equal(made_from(2, 1)[0].points, made[2].points)
