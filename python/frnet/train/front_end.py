"""Hand-set weights for the network's first layers, which measure the shape of a surface.

Left to itself, a narrow network takes far longer than our training run to find centimetres of
roughness among metres of range and the holes of a range image. The graph stays FRNet's.
"""

import math
from dataclasses import replace

import torch
from torch import Tensor, nn

from frnet.reference_model import CELL_CHANNELS, NORM_EPS, SENSORS, FRNet

WIDTH = 16
# A cell's range is painted as one ramp for each interval, so that bf16 keeps its centimetres.
# Longer ramps are coarser, and count for less in proportion. All factors are exact in bf16.
RANGE_EDGES = (0, 2, 4, 6, 8, 10, 12, 14, 16, 20, 24, 32, 40, 48, 64, 128)
RAMP_WEIGHTS = 2 / torch.tensor(RANGE_EDGES).diff()
RAMPS = len(RANGE_EDGES) - 1
GAIN = 64  # for differences in metres: hard swish is then linear above 5 cm
DARK_BELOW = (4, 32, 160)  # intensities; a car's paint is mostly under the first
ON = 4  # a flag's value, which hard swish leaves alone


def point_layers() -> tuple[Tensor, Tensor, Tensor]:
    """Ramps in height, range, spread within the cell, and darkness. None depends on the yaw.

    Each row is one output's weights, followed by its bias.
    """
    _, _, z, intensity, reach, dx, dy, _, one = torch.eye(9)
    # Three one-sided projections add up to about the length of the horizontal offset.
    offsets = [math.cos(k * math.tau / 3) * dx + math.sin(k * math.tau / 3) * dy for k in range(3)]
    darkness = [limit * one - intensity for limit in DARK_BELOW]
    first = torch.stack([2 * one - z, reach, *darkness, *offsets])

    depth, reach, *rest, one = torch.eye(9)
    darkness, offsets = rest[:3], rest[3:]
    second = torch.stack(
        [reach / 32]
        + [2 * (one - reach / limit) for limit in (6, 12, 25)]
        + [(depth - start * one) / span for start, span in [(0, 3), (1.5, 2), (2.8, 1), (3.5, 0.7)]]
        + [one - sum(offsets) / limit for limit in (0.015, 0.04, 0.12, 0.4, 2.0)]
        + [each / limit for each, limit in zip(darkness, DARK_BELOW, strict=True)]
    )
    # The first layer's output is also added to the head's last, so it is kept small.
    first /= 512
    second[:, :8] *= 512

    reach, *_, one = torch.eye(len(second) + 1)
    return first, second, torch.stack([reach - edge / 32 * one for edge in RANGE_EDGES])


def image_layers() -> tuple[Tensor, Tensor]:
    """Differences of range between neighbours, then how near each is to zero, at five scales.

    The differences are: the bend along a row, and the steps across one row and across two.
    """
    stencils = torch.tensor(
        [
            [[0, 0, 0], [1, -2, 1], [0, 0, 0]],
            [[0, 0, 0], [0, 1, 0], [0, -1, 0]],
            [[0, 1, 0], [0, 0, 0], [0, -1, 0]],
        ]
    )
    first, second = torch.zeros(8, CELL_CHANNELS, 3, 3), torch.zeros(16, 9, 3, 3)
    occupied, bias = 6, 8
    first[occupied, RAMPS, 1, 1] = ON
    second[15, occupied, 1, 1] = 1
    for index, stencil in enumerate(stencils):
        first[2 * index, :RAMPS] = 32 * GAIN * RAMP_WEIGHTS[:, None, None] * stencil
        first[2 * index + 1, :RAMPS] = -first[2 * index, :RAMPS]
        rows = second[5 * index : 5 * index + 5]
        # Together these are ON if every pixel of the stencil is occupied, and otherwise 0 or less.
        rows[:, occupied] = stencil != 0
        rows[:, bias, 1, 1] = ON * (1 - stencil.count_nonzero())
        scales = torch.tensor([[0.08] * 2, [0.2] * 2, [0.6] * 2, [2.5] * 2, [100, 0.15]])
        rows[:, 2 * index : 2 * index + 2, 1, 1] = -ON / (GAIN * scales)
    return first, second


class FrontEnd:
    """Holds the hand-set weights in place. Some take only the first outputs of their layer.

    A model that is not new keeps its own, which may be those of an earlier demo model.
    """

    def __init__(self, model: FRNet, *, is_new: bool = False) -> None:
        self.is_new = is_new
        self.pinned: list[tuple[Tensor, Tensor]] = []
        self._pass_through(model.input_norm).requires_grad_(False)
        for layer, rows in zip(model.embed, point_layers(), strict=True):
            self._pin_layer(layer, rows[:, :-1], rows[:, -1])

        channels = torch.eye(model.embed_out.weight.shape[1])
        self._pin(model.embed_out.weight, channels[:RAMPS] - channels[1 : RAMPS + 1])
        self._pin(model.embed_out.bias, torch.zeros(RAMPS))
        is_ramp = torch.arange(CELL_CHANNELS) < RAMPS
        self._pin(model.squeeze.weight, channels[:CELL_CHANNELS] * is_ramp[:, None])
        self._pin(model.squeeze.bias, torch.eye(CELL_CHANNELS)[RAMPS])

        first, second = image_layers()
        self._pin_layer(model.get_submodule("levels.0.trunk.0"), first, torch.zeros(len(first)))
        self._pin_layer(
            model.get_submodule("levels.0.trunk.1"), second[:, :-1], second[:, -1, 1, 1]
        )
        self.restore()

    @torch.no_grad()
    def restore(self) -> None:
        for parameter, values in self.pinned:
            parameter[: len(values)] = values

    def _pin(self, parameter: Tensor, values: Tensor) -> None:
        parameter.requires_grad_(len(values) < len(parameter))
        held = values if self.is_new else parameter[: len(values)].detach().clone()
        self.pinned.append((parameter, held.to(parameter.device)))

    def _pin_layer(self, layer: nn.Module, weights: Tensor, biases: Tensor) -> None:
        norm = self._pass_through(layer.get_submodule("1"))
        self._pin(layer.get_parameter("0.weight"), weights)
        self._pin(norm.get_parameter("weight"), torch.ones_like(biases))
        self._pin(norm.get_parameter("bias"), biases)

    @staticmethod
    def _pass_through(norm: nn.Module) -> nn.Module:
        norm.get_buffer("running_var").fill_(1 - NORM_EPS)
        return norm.eval()


def has_front_end(model: FRNet) -> bool:
    """Whether a model descends from the demo's. A small change to those layers would blind it."""
    demo = FRNet(replace(SENSORS["ot128"], width=WIDTH))
    names: dict[Tensor, str] = {weight: name for name, weight in demo.named_parameters()}
    for parameter, values in FrontEnd(demo, is_new=True).pinned:
        found = model.get_parameter(names[parameter])
        if found.shape != parameter.shape:
            return False
        varies = names[parameter].startswith(("embed.0.", "embed.1."))  # between releases
        if not varies and not torch.allclose(found[: len(values)].cpu(), values, atol=1e-6):
            return False
    return True
