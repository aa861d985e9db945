"""Models against Patchwork++ on labelled sweeps: ground IoU and CPU time, side by side.

Run it after `pip install . pypatchworkpp pypcd4`, as `python benchmarks/ground.py SWEEPS... --model FOLDER`.
"""

import argparse
import statistics
import time
from pathlib import Path

import numpy as np
import pypatchworkpp
from numpy.typing import NDArray

import frnet
from frnet.evaluate import Groups, labelled_sweeps, read_truth
from frnet.testing import beams_of

Points = NDArray[np.float32]
ROUNDS = 7


class Patchwork:
    """With its defaults, which are for KITTI's sensor."""

    def __init__(self) -> None:
        self.estimator = pypatchworkpp.patchworkpp(pypatchworkpp.Parameters())

    def run(self, points: Points) -> None:
        self.estimator.estimateGround(points)

    def ground(self, points: Points) -> NDArray[np.bool_]:
        self.run(points)
        return np.isin(np.arange(len(points)), self.estimator.getGroundIndices())


class Model:
    def __init__(self, name: str, groups: Groups, intensity_scale: float | None) -> None:
        self.model = frnet.FRNet.from_pretrained(
            name, backend="cpu", threads=1, intensity_scale=intensity_scale
        )
        is_ground = groups.of_classes(self.model.class_names) == groups.names.index("ground")
        self.ground_classes = np.flatnonzero(is_ground)
        self.stream = self.model.stream()

    def run(self, points: Points) -> None:
        """As on a robot, where the sensor's pose is found once and not for each sweep."""
        self.stream(points, warn=False)

    def ground(self, points: Points) -> NDArray[np.bool_]:
        return np.isin(self.model(points).labels, self.ground_classes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", type=Path, nargs="+", help="KITTI .bin files with labels")
    parser.add_argument("--model", action="append", required=True, help="repeat for more")
    parser.add_argument("--classes", default="semantickitti", help="with a group named ground")
    parser.add_argument("--intensity-scale", type=float)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="keep every Nth beam")
    args = parser.parse_args()

    groups = Groups(args.classes)
    models = {name: Model(name, groups, args.intensity_scale) for name in args.model}
    overlaps: dict[str, list[tuple[int, int]]] = {}
    times: dict[str, list[float]] = {}
    for sweep in labelled_sweeps(args.inputs):
        points = np.fromfile(sweep, "<f4").reshape(-1, 4)
        truth = groups.of_truth(read_truth(sweep, len(points)))
        kept = beams_of(points) % args.every == 0
        points, truth = points[kept], truth[kept]
        is_ground = truth == groups.names.index("ground")
        # Patchwork++ adapts to the sweeps that it has seen, and these come from different drives.
        methods: dict[str, Patchwork | Model] = {"Patchwork++": Patchwork(), **models}
        for name, method in methods.items():
            found = method.ground(points) & (truth != frnet.NO_LABEL)
            overlap = int((found & is_ground).sum()), int((found | is_ground).sum())
            overlaps.setdefault(name, []).append(overlap)
        for _ in range(ROUNDS):
            for name, method in methods.items():
                started = time.process_time()  # of every thread
                method.run(points)
                times.setdefault(name, []).append(1000 * (time.process_time() - started))

    print("| | Ground IoU | CPU time | Ratio |\n|---|---|---|---|")
    for name in methods:
        both, either = np.sum(overlaps[name], axis=0)
        milliseconds = statistics.median(times[name])
        ratio = milliseconds / statistics.median(times["Patchwork++"])
        print(f"| {name} | {both / either:.3f} | {milliseconds:.1f} ms | {ratio:.2f} |")


if __name__ == "__main__":
    main()
