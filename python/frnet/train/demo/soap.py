"""SOAP (Vyas and others, 2024): Adam, in the eigenvectors of each layer's gradients.

It suits narrow layers, whose eigenvectors are cheap, and it needs no batch norms.
"""

from collections import defaultdict
from typing import NamedTuple

import torch
from torch import Tensor

MOMENTUM, MEMORY = 0.95, 0.99
TURN_EVERY = 50  # steps between new eigenvectors, once the first have settled


class Layer(NamedTuple):
    weight: Tensor
    bias: Tensor

    def gradient(self) -> Tensor:
        """The bias is one more column, which takes care of inputs that are not centred."""
        assert self.weight.grad is not None and self.bias.grad is not None
        return torch.cat([self.weight.grad.flatten(1), self.bias.grad[:, None]], 1)


class Soap:
    """Layers of one shape are stacked, and stepped together."""

    def __init__(self, layers: list[Layer]) -> None:
        self.by_shape = defaultdict(list)
        for layer in layers:
            self.by_shape[tuple(layer.weight.shape)].append(layer)
        self.state: dict[tuple[int, ...], dict[str, Tensor]] = {}

    @torch.no_grad()
    def step(self, number: int, rate: float, decay: float) -> None:
        """Uses up the gradients. `number` counts from 0."""
        gradients = {
            shape: torch.stack([layer.gradient() for layer in layers])
            for shape, layers in self.by_shape.items()
        }
        length = torch.stack([each.norm() for each in gradients.values()]).norm()
        for shape, layers in self.by_shape.items():
            # One odd batch must not drown the others.
            steps = self._direction(shape, gradients[shape] / length.clamp(min=1.0), number)
            steps *= rate * steps.shape[2] ** -0.5
            for (weight, bias), step in zip(layers, steps, strict=True):
                weight.mul_(1 - rate * decay).sub_(step[:, :-1].view(shape))
                bias.sub_(step[:, -1])
                weight.grad = bias.grad = None

    def _direction(self, shape: tuple[int, ...], gradient: Tensor, number: int) -> Tensor:
        state = self.state.setdefault(shape, {})

        def average(name: str, value: Tensor, memory: float) -> Tensor:
            share = max(1 - memory, 1 / (number + 1))
            return state.setdefault(name, value.clone()).lerp_(value, share)

        for side, rows in ("outputs", gradient), ("inputs", gradient.mT):
            if number == 0:
                state[f"spread of {side}"] = rows @ rows.mT
            spread = state[f"spread of {side}"].baddbmm_(rows, rows.mT, beta=MEMORY)
            if number % TURN_EVERY == 0 or number in (1, 2, 4, 8, 16):
                scaled = spread / (spread.amax((1, 2), keepdim=True) + 1e-30)
                state[side] = torch.linalg.eigh(scaled + 1e-6 * torch.eye(spread.shape[1]))[1]
        outputs, inputs = state["outputs"], state["inputs"]
        mean = outputs.mT @ average("mean", gradient, MOMENTUM) @ inputs
        square = average("square", (outputs.mT @ gradient @ inputs).square(), MEMORY)
        return outputs @ (mean / (square.sqrt() + 1e-8)).clamp(-1, 1) @ inputs.mT
