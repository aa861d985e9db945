"""The node's overhead against an r2r node that only echoes.

Run it as `scripts/with-node benchmarks/node_overhead.py [CLOUD.bin] [--json]`.

Overhead is the round trip of an XYZIRCAEDT cloud and its segmentation cloud over loopback, less the
node's three stages. The echo's is its whole round trip. Both get the same allocator settings, the
same serialised message and the same client, in alternating rounds.
"""

import argparse
import json
import os
import statistics
import time
from pathlib import Path

import clouds
import sweeps
from node_client import NO_BOX, NodeClient, node_command
from rclpy.serialization import serialize_message

STAGES = ("preprocess_ms", "inference_ms", "postprocess_ms")
# What the node sets for itself. Without it, the echo would pay page faults for every copy.
ALLOCATOR = ["MALLOC_MMAP_THRESHOLD_=33554432", "MALLOC_TRIM_THRESHOLD_=268435456"]
WARM_UP = 3
ROUNDS = 3


def round_trip_ms(node: NodeClient, message: bytes) -> float:
    start = time.perf_counter()
    node.segment(message)
    return (time.perf_counter() - start) * 1000


def measure_node(message: bytes, runs: int) -> list[float]:
    overheads = []
    with NodeClient(node_command({"onnx_path": "demo", **NO_BOX}), reliable=False) as node:
        node.connect(["segmentation"], raw=True)
        node.ping()
        pings = int(node.fresh_values()["published"])
        for count in range(1, WARM_UP + runs + 1):
            elapsed = round_trip_ms(node, message)
            node.wait_for_counts(published=pings + count)
            overheads.append(elapsed - sum(float(node.values()[stage]) for stage in STAGES))
    return overheads[WARM_UP:]


def measure_echo(message: bytes, runs: int) -> list[float]:
    times = []
    with NodeClient(["env", *ALLOCATOR, os.environ["FRNET_ECHO"]], reliable=False) as node:
        node.subscribe(["segmentation"], raw=True)
        node.ping()
        for _ in range(WARM_UP + runs):
            times.append(round_trip_ms(node, message))
            node.spin_until(time.monotonic() + 0.1)
    return times[WARM_UP:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cloud", nargs="?", type=Path, help="by default, a generated sweep")
    parser.add_argument("--runs", type=int, default=15, help=f"in each of {ROUNDS} rounds")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    arguments = parser.parse_args()
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    points = clouds.read_bin(arguments.cloud) if arguments.cloud else sweeps.generate(1)[0].points
    message = serialize_message(clouds.to_message(clouds.with_layout(points, clouds.XYZIRCAEDT)))

    node_times, echo_times = [], []
    for _ in range(ROUNDS):
        node_times += measure_node(message, arguments.runs)
        echo_times += measure_echo(message, arguments.runs)
    node_ms, echo_ms = statistics.median(node_times), statistics.median(echo_times)
    ratio, runs = node_ms / echo_ms, len(node_times)
    if arguments.json:
        result = {"points": len(points), "runs": runs, "node_overhead_ms": node_ms}
        print(json.dumps({**result, "echo_ms": echo_ms, "ratio": ratio}))
    else:
        print(
            f"{len(points):,} points, medians of {runs}: node overhead {node_ms:.2f} ms, "
            f"echo {echo_ms:.2f} ms, ratio {ratio:.2f}"
        )


if __name__ == "__main__":
    main()
