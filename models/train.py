"""Trains the demo models on generated streets, and writes demo_ot128.onnx and demo_qt128.onnx.

Run `python -m models.train` in the repository's root. models/README.md describes the result.
"""

from __future__ import annotations

import argparse
import math
import subprocess
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from models.mosaic import UNLABELLED, Mosaic, read_sweep
from models.reference_model import NORM_EPS, SENSORS, FRNet, Residual, export_onnx

WIDTH = 16
POOL_SIZE, STEPS_PER_SWEEP = 64, 8
FIRST_SCENE = 1_000_000  # smaller seeds are left to the demo and the tests
FROZEN_NORMS_FROM = 0.8  # the share of the steps after which norms act as they do when deployed
LOSS_WEIGHTS = {0: 0.7, 1: 0.8, 2: 0.8, 3: 1.0, 4: 1.0, 5: 1.2, 9: 1.2, 17: 1.5}
GROUND = [0, 1, 2]


@torch.no_grad()
def fix_input_features(model: FRNet) -> list[nn.Module]:
    """Sets the first two layers by hand, and returns the modules that must stay as they are.

    Eight channels are too few to find centimetres of roughness among metres of range in a short
    run. These give ramps in height, range, roughness, distance to the side and intensity.
    """
    x, y, z, intensity, reach, dx, dy, _, one = torch.eye(9)
    # Three one-sided projections add up to about the length of the horizontal offset.
    offsets = [math.cos(k * math.tau / 3) * dx + math.sin(k * math.tau / 3) * dy for k in range(3)]
    first = torch.stack([2 * one - z, reach, y, -y, intensity, *offsets])

    depth, reach, left, right, intensity, *offsets, one = torch.eye(9)
    second = torch.stack(
        [(depth - start * one) / span for start, span in [(0, 3), (1.5, 2), (2.8, 1), (3.5, 0.7)]]
        + [reach / 30]
        + [2 * (one - reach / limit) for limit in (6, 12, 25)]
        + [one - sum(offsets) / limit for limit in (0.015, 0.04, 0.12, 0.4, 2.0)]
        + [2 * (one - (left + right) / limit) for limit in (7, 20)]
        + [0.5 * (one - intensity / 128)]
    )
    # The first layer's output is also added to the head's last, so it is kept small.
    first /= 512
    second[:, :8] *= 512
    for index, rows in enumerate([first, second]):
        model.get_parameter(f"embed.{index}.0.weight").copy_(rows[:, :8])
        model.get_parameter(f"embed.{index}.1.bias").copy_(rows[:, 8])
        model.get_buffer(f"embed.{index}.1.running_var").fill_(1 - NORM_EPS)
    model.get_buffer("input_norm.running_var").fill_(1 - NORM_EPS)
    return [module.requires_grad_(False) for module in (model.input_norm, *model.embed[:2])]


class Muon:
    """Momentum with orthogonalised steps (Jordan and others, 2024), which PyTorch 2.8 lacks."""

    def __init__(self, weights: list[Tensor]) -> None:
        self.by_shape = defaultdict(list)
        for weight in weights:
            self.by_shape[weight.shape].append(weight)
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
    lenient = torch.where(labels <= GROUND[-1], scores[:, GROUND].logsumexp(1), exact)
    return -(weights * (exact + lenient)).mean() / 2


def train(sweeps: IO[bytes], steps: int, seed: int) -> FRNet:
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    model = FRNet(replace(SENSORS["ot128"], width=WIDTH))
    for module in fix_input_features(model):
        module.eval()
    for module in model.modules():
        if isinstance(module, Residual):
            nn.init.constant_(module.get_parameter("branch.1.1.weight"), 0.3)
        elif isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d):
            module.momentum = 0.01
        elif isinstance(module, nn.Conv2d):
            # bf16 is faster, and teaches the model to bear the p150's rounding.
            module.forward = torch.autocast("cpu")(module.forward)  # type: ignore[method-assign]

    learnt = [each for each in model.parameters() if each.requires_grad]
    hidden = [each for each in learnt if each.ndim > 1 and each is not model.classify.weight]
    others = [each for each in learnt if all(each is not weight for weight in hidden)]
    muon, adam = Muon(list(hidden)), torch.optim.Adam(others, betas=(0.9, 0.98), fused=True)

    pool = [read_sweep(sweeps) for _ in range(POOL_SIZE)]
    losses = []
    for step in range(steps):
        if step % STEPS_PER_SWEEP == 0:
            pool = [*pool[1:], read_sweep(sweeps)]
        finishing = step >= FROZEN_NORMS_FROM * steps
        if finishing:
            model.eval()
        batch = Mosaic(pool, 3 if finishing else 2, rng)
        loss = loss_of(model.logits(batch.frame, batch), batch.labels)
        model.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(learnt, 1.0, foreach=True)
        pace = min((step + 1) / 50, 1 - step / steps) * (0.5 if finishing else 1.0)
        adam.param_groups[0]["lr"] = 0.006 * pace
        adam.step()
        muon.step(0.015 * pace)
        losses.append(loss.item())
        if (step + 1) % 200 == 0:
            print(f"step {step + 1} of {steps}: loss {np.mean(losses[-200:]):.3f}", flush=True)
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=9000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path(__file__).parent, metavar="FOLDER")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)

    torch.set_num_threads(1)  # more would make the sums, and so the weights, vary between runs
    torch.set_flush_denormal(True)
    generator = "cargo run --quiet --release --package frnet_models --example training_sweeps"
    command = [*generator.split(), str(FIRST_SCENE * (args.seed + 1))]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        weights = train(process.stdout, args.steps, args.seed).state_dict()
    for name, config in SENSORS.items():
        model = FRNet(replace(config, width=WIDTH)).eval()
        model.load_state_dict(weights)
        export_onnx(model, args.out / f"demo_{name}.onnx")


if __name__ == "__main__":
    main()
