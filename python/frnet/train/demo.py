"""Trains the demo models on generated streets, and writes demo_ot128.onnx and demo_qt128.onnx.

Run `python -m models.train` in the repository's root. docs/models.md describes the result.
"""

from __future__ import annotations

import argparse
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from frnet.reference_model import SENSORS, FRNet, Residual, export_onnx
from frnet.train.front_end import FrontEnd
from frnet.train.mosaic import LAST_GROUND_CLASS, UNLABELLED, Mosaic, Shape, Sweep, next_sweep

WIDTH = 16
POOL_SIZE, STEPS_PER_SWEEP = 64, 8
FIRST_SCENE = 1_000_000  # smaller seeds are left to the demo and the tests
CHECKPOINT_EVERY = 25 * STEPS_PER_SWEEP
FROZEN_NORMS_FROM = 1600  # from this step, batch norms act as they do when deployed
COOLING_STEPS = 3000  # the learning rates fall to zero over the last steps
LOSS_WEIGHTS = {0: 0.7, 1: 0.8, 2: 0.8, 3: 1.0, 4: 1.0, 5: 0.7, 9: 0.7, 17: 1.0}
# Low strips around the horizon hold the most to learn; full ones then match deployment.
EARLY = Shape(rows=48, columns=288, strips=6, points_per_cell=2)
LATE = Shape(rows=128, columns=192, strips=4, points_per_cell=3)
LATE_STEPS = 600
# While cooling, labels are taught to ignore three times the error of painting a range in bf16.
RANGE_ERROR, STEADINESS = 0.006, 6.0


class Muon:
    """Momentum with orthogonalised steps (Jordan and others, 2024), which PyTorch 2.8 lacks."""

    def __init__(self, weights: list[Tensor]) -> None:
        self.by_shape = defaultdict(list)
        for weight in weights:
            self.by_shape[tuple(weight.shape)].append(weight)
        self.momentum = {shape: torch.zeros(()) for shape in self.by_shape}

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for shape, weights in self.by_shape.items():
            gradient = torch.stack([each.grad for each in weights if each.grad is not None])
            self.momentum[shape] = 0.93 * self.momentum[shape] + gradient
            steps = (gradient + 0.93 * self.momentum[shape]).flatten(2)
            steps = steps / (steps.norm(dim=(1, 2), keepdim=True) + 1e-9)
            for _ in range(5):
                gram = steps @ steps.mT
                steps = 3.4445 * steps + (2.0315 * gram @ gram - 4.775 * gram) @ steps
            for weight, step in zip(weights, steps, strict=True):
                weight.mul_(1 - 0.02 * rate).sub_(step.view(shape), alpha=rate)


def loss_of(logits: Tensor, labels: Tensor) -> Tensor:
    """Cross-entropy, in which taking one kind of ground for another costs a half."""
    measured = labels != UNLABELLED
    scores, labels = logits[measured].log_softmax(1), labels[measured]
    weights = torch.tensor([LOSS_WEIGHTS.get(k, 0.0) for k in range(logits.shape[1])])[labels]
    exact = -functional.nll_loss(scores, labels, reduction="none")
    any_ground = scores[:, : LAST_GROUND_CLASS + 1].logsumexp(1)
    lenient = torch.where(labels <= LAST_GROUND_CLASS, any_ground, exact)
    return -(weights * (exact + lenient)).mean() / 2


def unsteadiness(model: FRNet, batch: Mosaic, logits: Tensor, rng: np.random.Generator) -> Tensor:
    """How far the probabilities move when each cell's range is a little off (Jeffreys, halved)."""
    errors = rng.normal(0, RANGE_ERROR, len(batch.range_errors))
    batch.range_errors = torch.from_numpy(errors).float()
    first, second = logits.log_softmax(1), model.logits(batch.frame, batch).log_softmax(1)
    return ((first.exp() - second.exp()) * (first - second)).sum(1).mean() / 2


def untrained_model() -> tuple[FRNet, FrontEnd]:
    model = FRNet(replace(SENSORS["ot128"], width=WIDTH))
    front_end = FrontEnd(model)
    with torch.no_grad():
        absent = [k for k in range(model.config.classes) if k not in LOSS_WEIGHTS]
        model.classify.weight.mul_(2.0)[absent] = 0.0
        model.classify.bias[absent] = -20.0
    for module in model.modules():
        if isinstance(module, Residual):
            nn.init.constant_(module.get_parameter("branch.1.1.weight"), 0.2)
        elif isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d):
            module.momentum = 0.01
    return model, front_end


def generated_sweeps(first_scene: int) -> Iterator[Sweep]:
    command = ["cargo", "run", "--quiet", "-p", "frnet_models", "--example", "training_sweeps"]
    with subprocess.Popen([*command, str(first_scene)], stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        while True:
            yield next_sweep(process.stdout)


def train(steps: int, seed: int, checkpoint: Path) -> FRNet:
    """Goes on from `checkpoint` if it exists, with the result of an uninterrupted run."""
    torch.manual_seed(seed)
    model, front_end = untrained_model()
    learnt = [each for each in model.parameters() if each.requires_grad]
    hidden = [each for each in learnt if each.ndim > 1 and each is not model.classify.weight]
    others = [each for each in learnt if all(each is not weight for weight in hidden)]
    muon, adam = Muon(list(hidden)), torch.optim.Adam(others, betas=(0.9, 0.98), fused=True)

    done = 0
    if checkpoint.exists():
        done, weights, adam_state, muon.momentum = torch.load(checkpoint)
        model.load_state_dict(weights)
        adam.load_state_dict(adam_state)
        print(f"going on from step {done} in {checkpoint}")

    sweeps = generated_sweeps(FIRST_SCENE * seed + done // STEPS_PER_SWEEP)
    pool = list(islice(sweeps, POOL_SIZE))
    losses = []
    for step in range(done, steps):
        if step % STEPS_PER_SWEEP == 0:
            pool = [*pool[1:], next(sweeps)]
        if step >= FROZEN_NORMS_FROM and model.training:
            model.eval()
        rng = np.random.default_rng([seed, step])
        batch = Mosaic(pool, EARLY if step < steps - LATE_STEPS else LATE, rng)
        logits = model.logits(batch.frame, batch)
        loss = loss_of(logits, batch.labels)
        if step >= steps - COOLING_STEPS:
            loss = loss + STEADINESS * unsteadiness(model, batch, logits, rng)
        for parameter in learnt:
            parameter.grad = None
        loss.backward()
        nn.utils.clip_grad_norm_(learnt, 1.0, foreach=True)
        pace = min((step + 1) / 50, 1, (steps - step) / COOLING_STEPS)
        adam.param_groups[0]["lr"] = 0.006 * pace
        adam.step()
        muon.step(0.01 * pace)
        front_end.restore()
        losses.append(loss.item())
        if (step + 1) % CHECKPOINT_EVERY == 0:
            print(f"step {step + 1} of {steps}: loss {np.mean(losses):.3f}", flush=True)
            losses.clear()
            partial = checkpoint.with_suffix(".partial")
            torch.save((step + 1, model.state_dict(), adam.state_dict(), muon.momentum), partial)
            partial.replace(checkpoint)
    return model


def main(models_folder: Path) -> None:
    """`models_folder` is where the models go without `--out`."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=8000)
    parser.add_argument("--seed", type=int, default=1, choices=range(1, 1000), metavar="1..999")
    parser.add_argument("--out", type=Path, default=models_folder, metavar="FOLDER")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)

    torch.set_num_threads(1)  # more would make the sums, and so the weights, vary between runs
    torch.set_flush_denormal(True)
    checkpoint = args.out / f"checkpoint_{args.seed}.pt"
    weights = train(args.steps, args.seed, checkpoint).state_dict()
    for name, config in SENSORS.items():
        model = FRNet(replace(config, width=WIDTH)).eval()
        model.load_state_dict(weights)
        export_onnx(model, args.out / f"demo_{name}.onnx")
    checkpoint.unlink(missing_ok=True)
