"""Times the full-size stand-in in PyTorch on a GPU: fp16, cuDNN and one CUDA graph. Prints JSON.

Its inputs are on the GPU already, and no result is copied back.
"""

import argparse
import json
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from frnet import oracle, reference_model
from frnet.reference_model import Config, Frame, FRNet


class GraphLayout(reference_model.Layout):
    """The reference's layout in any precision, with no step that waits for the GPU."""

    def __init__(self, config: Config, frame: Frame) -> None:
        super().__init__(config, frame)
        self.cell_count = len(frame.voxel_coors)

    def cell_mean(self, values: Tensor) -> Tensor:
        counted = torch.cat([values, torch.ones_like(values[:, :1])], 1)
        sums = counted.new_zeros(self.cell_count, counted.shape[1])
        sums.index_add_(0, self.cell_of, counted)
        return (sums[:, :-1] / sums[:, -1:])[self.cell_of]

    def cell_max(self, values: Tensor, *, by_width: bool = False) -> Tensor:
        best = values.new_full((self.cell_count, values.shape[1]), torch.finfo(values.dtype).min)
        return best.scatter_reduce_(0, self._slots(values), values, "amax")

    def paint(self, cells: Tensor, where: Tensor, stride: int = 1) -> Tensor:
        """Cells that share a pixel race, as they do in the exported graph."""
        rows, cols = self.config.rows // stride, self.config.cols // stride
        grid = cells.new_zeros(1, rows, cols, cells.shape[1])
        grid[where[:, 0], where[:, 1], where[:, 2]] = cells
        return grid.permute(0, 3, 1, 2)


def deployed(model: FRNet, device: str, kind: torch.dtype) -> FRNet:
    """With folded norms and channels last. The features and their norm stay in fp32."""
    fusers: dict[type, Any] = {
        nn.Conv2d: nn.utils.fuse_conv_bn_eval,
        nn.Linear: nn.utils.fuse_linear_bn_eval,
    }
    for layer in [each for each in model.modules() if isinstance(each, nn.Sequential)]:
        if fuse := fusers.get(type(layer[0])):
            layer[0], layer[1] = fuse(layer[0], layer[1]), nn.Identity()
    for part in model.children():
        part.to(device, torch.float32 if part is model.input_norm else kind)
    model.input_norm.register_forward_hook(lambda _, __, features: features.to(kind))
    return nn.utils.convert_conv2d_weight_memory_format(model, torch.channels_last)


def graph_ms(work: Callable[[], object], runs: int) -> float:
    torch.backends.cudnn.benchmark = True
    for _ in range(3):
        work()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        work()
    marks = [torch.cuda.Event(enable_timing=True) for _ in range(runs + 1)]
    for mark in marks:
        graph.replay()
        mark.record()
    torch.cuda.synchronize()
    return statistics.median(map(torch.cuda.Event.elapsed_time, marks, marks[1:]))


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cloud", type=Path)
    parser.add_argument("sensor", choices=oracle.SENSORS)
    parser.add_argument("runs", type=int)
    args = parser.parse_args()
    cloud = np.fromfile(args.cloud, "<f4").reshape(-1, 4)
    scan = oracle.preprocess(cloud, oracle.SENSORS[args.sensor])
    frame = Frame(*(torch.from_numpy(getattr(scan, name)).cuda() for name in Frame._fields))
    config = reference_model.SENSORS[args.sensor]
    model = deployed(reference_model.seeded_model(config, seed=1), "cuda", torch.float16)
    layout = GraphLayout(config, frame)
    ms = graph_ms(lambda: model.logits(frame, layout).softmax(-1).max(-1), args.runs)
    print(json.dumps({"ms": ms}))


if __name__ == "__main__":
    main()
