"""Feeds the node a changing, partly faulty 10 Hz stream on loopback, and reports on it."""

import argparse
import statistics
import sys
import time
from typing import NamedTuple

import clouds
import numpy as np
import sweeps
from geometry_msgs.msg import TransformStamped
from node_client import NO_BOX, RELIABLE, NodeClient, node_command
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import PointCloud2
from tf2_msgs.msg import TFMessage

PERIOD_NS = 100_000_000
FRAMES = ("lidar_front", "lidar_rear")
LAYOUTS = (clouds.XYZIRCAEDT, clouds.XYZI, clouds.XYZIRADRT_ALIGNED, clouds.XYZIRC)
MEMORY_GROWTH_LIMIT = 1.1
TENFOLD_LIMIT = 12


class Row(NamedTuple):
    check: str
    result: str
    passed: bool


class Stream:
    """The cloud for each tick. Layout and frame change every second; some clouds are bad."""

    def __init__(self, scenes: list[np.ndarray]) -> None:
        self._good = [
            clouds.to_message(clouds.with_layout(scenes[index % len(scenes)], layout))
            for index, layout in enumerate(LAYOUTS)
        ]
        self._empty = clouds.to_message(scenes[0][:0])
        self._bad = [clouds.to_message(scenes[0][:1000]) for _ in range(3)]
        self._bad[0].width *= 1000
        self._bad[1].fields = self._bad[1].fields[1:]
        self._bad[2].point_step = 3

    def cloud(self, tick: int, stamp_ns: int) -> PointCloud2:
        cloud = self._good[tick // 10 % len(self._good)]
        if tick % 23 == 11:
            cloud = self._bad[tick // 23 % len(self._bad)]
        elif tick % 37 == 17:
            cloud = self._empty
        cloud.header.frame_id = FRAMES[tick // 30 % len(FRAMES)]
        cloud.header.stamp = clouds.stamp(stamp_ns)
        return cloud


def publish_mounts(node: NodeClient) -> None:
    mounts = [TransformStamped(child_frame_id=frame) for frame in FRAMES]
    for mount in mounts:
        mount.header.frame_id = "base_link"
        mount.transform.translation.z = 2.0
        mount.transform.rotation.w = 1.0
    node.publish_static(TFMessage(transforms=mounts))


def soak(scenes: list[np.ndarray], arguments: argparse.Namespace) -> list[Row]:
    stream, ticks = Stream(scenes), arguments.seconds * 10
    memory, returned = [], 0
    parameters = {"onnx_path": arguments.model, "use_sim_time": True, **RELIABLE}
    with NodeClient(node_command(parameters), reliable=True) as node:
        clock = node.peer.create_publisher(Clock, "/clock", 1)
        publish_mounts(node)
        node.connect(raw=True)
        start = time.monotonic()
        for tick in range(ticks):
            # A looping bag: its clock jumps back five times, and its player restarts four times.
            now_ns = (1 + tick % (ticks // 6 + 1)) * PERIOD_NS
            if tick and tick % (ticks // 5) == 0:
                node.restart_publisher()
            clock.publish(Clock(clock=clouds.stamp(now_ns)))
            node.publisher.publish(stream.cloud(tick, now_ns))
            node.spin_until(start + (tick + 1) * PERIOD_NS / 1e9)
            returned += len(node.inbox["segmentation"])
            for messages in node.inbox.values():
                messages.clear()
            memory.append(node.memory_mb("RssAnon"))
        node.spin_until(time.monotonic() + 2 + 2 * arguments.max_age_ms / 1000)
        returned += len(node.inbox["segmentation"])
        values, status = node.values(), node.stop()

    received, published, dropped, refused = (
        int(values[key]) for key in ("received", "published", "dropped", "refused")
    )
    early, late = max(memory[: ticks // 2]), max(memory[ticks // 2 :])
    worst_age = float(values["worst_age_ms"])
    return [
        Row("Clouds sent, and received", f"{ticks}, {received}", received >= 0.9 * ticks),
        Row(
            "Received = published + dropped + refused",
            f"{received} = {published} + {dropped} + {refused}",
            received == published + dropped + refused,
        ),
        Row("Published clouds that reached the subscriber", f"{returned}", returned == published),
        Row(
            "Peak heap and stacks, first and second half",
            f"{early:.0f} MB, {late:.0f} MB",
            late <= early * MEMORY_GROWTH_LIMIT,
        ),
        Row("Oldest published result", f"{worst_age:.0f} ms", worst_age <= arguments.max_age_ms),
        Row("Exit status on SIGINT", f"{status}", status == 0),
    ]


def cost(points: np.ndarray, model: str) -> tuple[float, float]:
    """A fresh node's median age of a result in ms, and its peak memory in MB."""
    message, ages = clouds.to_message(points), []
    with NodeClient(node_command({"onnx_path": model, **NO_BOX, **RELIABLE}), True) as node:
        node.connect(raw=True)
        for count in range(1, 6):
            node.segment(message)
            node.wait_for_counts(published=count)
            ages.append(float(node.values()["age_ms"]))
        return statistics.median(ages), node.memory_mb("VmHWM")


def tenfold(scene: np.ndarray, model: str) -> list[Row]:
    usual, large = cost(scene, model), cost(clouds.resampled(scene, 10 * len(scene)), model)
    return [
        Row(
            f"{name}, {len(scene):,} and {10 * len(scene):,} points",
            f"{small:.0f} {unit}, {big:.0f} {unit} ({big / small:.1f} times)",
            big <= TENFOLD_LIMIT * small,
        )
        for name, unit, small, big in zip(
            ("Time", "Peak memory"), ("ms", "MB"), usual, large, strict=True
        )
    ]


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/endurance", description=__doc__)
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--points", type=int, default=150_000)
    parser.add_argument("--model", default="demo")
    parser.add_argument("--max-age-ms", type=float, default=1000, help="the bound on age")
    arguments = parser.parse_args()
    if arguments.seconds < 10 or arguments.points < 1000:
        parser.error("use at least 10 seconds and 1000 points, so that every layout is sent")

    scenes = [clouds.resampled(sweep.points, arguments.points) for sweep in sweeps.generate(2)]
    rows = soak(scenes, arguments) + tenfold(scenes[0], arguments.model)
    print(f"| {arguments.seconds} s of {arguments.points:,}-point clouds at 10 Hz | Result | |")
    print("|---|---|---|")
    for row in rows:
        print(f"| {row.check} | {row.result} | {'pass' if row.passed else 'FAIL'} |")
    return 0 if all(row.passed for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
