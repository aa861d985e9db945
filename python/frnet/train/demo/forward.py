"""FRNet's forward pass for the demo models' training, where time on one core limits the result.

It computes what `FRNet.logits` does, but in bf16, for norms that `fold_norms` has
left with only a bias, and with no gradient through the hand-set image layers.
"""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from frnet.reference_model import FRNet, Residual
from frnet.train.mosaic import Mosaic

HALF = torch.bfloat16
ROUND_COUNT = 1024


def run(layer: Any, values: Tensor) -> Tensor:
    """Runs a block of image or point layers in the type of `values`. Norms only add their bias."""
    if isinstance(layer, Residual):
        skip = values if isinstance(layer.shortcut, nn.Identity) else run(layer.shortcut, values)
        return functional.hardswish(run(layer.branch, values) + skip)
    kernel, *rest = layer
    if not isinstance(kernel, nn.Linear | nn.Conv2d):
        for part in layer:
            values = run(part, values)
        return values

    norm, *activation = rest
    weight, bias = kernel.weight.to(values.dtype), norm.bias.to(values.dtype)
    if isinstance(kernel, nn.Linear):
        values = functional.linear(values, weight, bias)
    elif kernel.kernel_size == (1, 1):
        # PyTorch 2.8's backward pass of a strided one corrupts memory.
        step = kernel.stride[0]
        values = functional.conv2d(values[:, :, ::step, ::step], weight, bias)
    else:
        values = functional.conv2d(values, weight, bias, kernel.stride, kernel.padding)
    return activation[0](values) if activation else values


@cache
def stretching(short: int, long: int) -> Tensor:
    """The matrix [long, short] of linear interpolation with aligned corners."""
    return functional.interpolate(torch.eye(short)[None], long, mode="linear", align_corners=True)[
        0
    ].T


def enlarged(image: Tensor, rows: int, columns: int) -> Tensor:
    """Two products are far faster than `interpolate`, backwards above all."""
    _, channels, few_rows, few_columns = image.shape
    if few_rows == rows:
        return image
    pixels = image[0].permute(1, 2, 0)
    wide = stretching(few_columns, columns).to(image.dtype) @ pixels
    whole = stretching(few_rows, rows).to(image.dtype) @ wide.flatten(1)
    return whole.view(1, rows, columns, channels).permute(0, 3, 1, 2)


class Grid:
    """Moves features between a mosaic's points and its images.

    Points are in order of rank: every cell's first, then every cell's second. Cells are repeated up
    to a round count, since PyTorch compiles a bf16 product anew for each size.
    """

    def __init__(self, batch: Mosaic) -> None:
        self.rows, self.columns, _, self.per_cell = batch.shape
        self.count = len(batch.means)
        self.cells = np.arange(-(-self.count // ROUND_COUNT) * ROUND_COUNT) % self.count
        row, column = batch.rows[self.cells], batch.columns[self.cells]
        self.pixels = {s: row // s * (self.columns // s) + column // s for s in (1, 2, 4, 8)}

    def by_rank(self, values: Tensor) -> Tensor:
        """From the mosaic's order of points."""
        points = self.cells * self.per_cell + np.arange(self.per_cell)[:, None]
        return values.index_select(0, torch.from_numpy(points.ravel()))

    def is_repeat(self) -> Tensor:
        return (torch.arange(len(self.cells)) >= self.count).repeat(self.per_cell)

    def highest(self, values: Tensor) -> Tensor:
        return Highest.apply(values.unflatten(0, (self.per_cell, -1)))

    def paint(self, cells: Tensor, stride: int) -> Tensor:
        """Of the cells that share a pixel, the last wins."""
        rows, columns = self.rows // stride, self.columns // stride
        last = np.full(rows * columns, -1)
        np.maximum.at(last, self.pixels[stride][: self.count], np.arange(self.count))
        pixels = np.flatnonzero(last >= 0)
        winners = cells.index_select(0, torch.from_numpy(last[pixels]))
        image = cells.new_zeros(len(last), cells.shape[1])
        image.index_copy_(0, torch.from_numpy(pixels), winners)
        return image.view(1, rows, columns, -1).permute(0, 3, 1, 2)

    def sample(self, image: Tensor, stride: int) -> Tensor:
        pixels = image.permute(0, 2, 3, 1).reshape(-1, image.shape[1])
        cells = pixels.index_select(0, torch.from_numpy(self.pixels[stride]))
        return cells.expand(self.per_cell, -1, -1).flatten(0, 1)


class Highest(torch.autograd.Function):
    """The maximum over the first axis. Equal points all get the gradient, which saves a search."""

    @staticmethod
    def forward(context: Any, cells: Tensor) -> Tensor:
        highest = cells.amax(0)
        context.save_for_backward(cells, highest)
        return highest

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        cells, highest = context.saved_tensors
        return (cells - highest).sign_().add_(1).mul_(gradient)


def quick_features(
    model: FRNet, batch: Mosaic, grid: Grid, *, has_front_end: bool, dtype: torch.dtype = HALF
) -> Tensor:
    """What `model.classify` takes, for the points in the order of `grid`."""
    points = grid.by_rank(batch.frame.points)
    xyz = points[:, :3]
    offset = xyz - grid.by_rank(batch.cell_mean(points))[:, :3]
    feats = model.input_norm(torch.cat([points, xyz.norm(dim=1, keepdim=True), offset], 1))
    skips = []
    for layer in model.embed:
        feats = run(layer, feats)
        skips.append(feats.to(dtype))
    feats = model.embed_out(feats)

    stem: Any = model.levels[0].trunk
    with torch.set_grad_enabled(torch.is_grad_enabled() and not has_front_end):
        cells = model.squeeze(grid.highest(feats)).relu()
        if batch.range_errors is not None:
            cells[: grid.count, 0] += batch.range_errors / 32
        image = run(stem[1], run(stem[0], grid.paint(cells, 1)))
    image, feats = image.to(dtype), feats.to(dtype)

    images, point_sets = [], []
    level: Any
    for level in model.levels:
        trunk = run(level.trunk if level.gate else stem[2], image)
        feats = run(level.point_mix, torch.cat([grid.sample(trunk, level.stride), feats], 1))
        pooled = grid.paint(grid.highest(feats), level.stride)
        image = run(level.pixel_mix, torch.cat([pooled, trunk], 1))
        if level.gate:
            image = torch.addcmul(trunk, image, run(level.gate, image).sigmoid())
        images.append(enlarged(image, grid.rows, grid.columns))
        point_sets.append(feats)

    state = grid.sample(run(model.pixel_neck, torch.cat(images, 1)), 1)
    feats = run(model.point_neck, torch.cat(point_sets, 1))
    for layer, skip in zip(model.head, [feats, *reversed(skips)], strict=True):
        state = run(layer, state) + skip
    return state.float()
