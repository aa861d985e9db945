"""What a reliable input does for large clouds, and to their driver, under Fast DDS's own settings.

Run it as `scripts/with-node benchmarks/reliability.py`. Those settings use every interface, so it
moves itself into a network namespace that has only loopback.
"""

import os
import signal
import socket
import subprocess
import sys
import time

import clouds
import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from node_client import NAME, node_command
from rclpy.qos import HistoryPolicy, QoSProfile
from rclpy.serialization import serialize_message
from sensor_msgs.msg import PointCloud2

CLOUDS = 50
PERIOD_S = 0.1
LARGE = serialize_message(clouds.to_message(np.ones(150_000, clouds.XYZIRCAEDT)))
SMALL = serialize_message(clouds.to_message(np.ones(10, clouds.XYZIRCAEDT)))
# More than Fast DDS keeps for a reader, which is 5,000 by default.
SMALL_CLOUDS = 5020
ISOLATED = [
    "unshare",
    "--map-root-user",
    "--net",
    "sh",
    "-c",
    'ip link set lo up && exec "$@"',
    "-",
]


def measure(reliability: str, history: HistoryPolicy) -> str:
    """The driver is always reliable. The node has no subscriber, so it only counts its input."""
    peer = rclpy.create_node("driver", enable_rosout=False)
    qos = QoSProfile(history=history, depth=5)
    driver = peer.create_publisher(PointCloud2, f"{NAME}/input/pointcloud", qos)
    counts: dict[str, str] = {}

    def note(message: DiagnosticArray) -> None:
        counts.update((pair.key, pair.value) for s in message.status for pair in s.values)

    def spin(seconds: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            rclpy.spin_once(peer, timeout_sec=left)

    def send(message: bytes, count: int, period_s: float) -> str:
        longest_s, failures = 0.0, 0
        for _ in range(count):
            start = time.monotonic()
            try:
                driver.publish(message)
            except RuntimeError:
                failures += 1
            longest_s = max(longest_s, time.monotonic() - start)
            spin(start + period_s - time.monotonic())
        return f"{1000 * longest_s:.0f} ms, {failures} failed"

    peer.create_subscription(DiagnosticArray, "/diagnostics", note, 10)
    command = node_command({"onnx_path": "demo", "input_reliability": reliability})
    node = subprocess.Popen(command, stderr=subprocess.DEVNULL)
    try:
        while not (counts and driver.get_subscription_count()):
            if node.poll() is not None:
                sys.exit(f"error: the node exited with {node.returncode}")
            spin(0.5)
        running = send(LARGE, CLOUDS, PERIOD_S)
        spin(4)
        received = counts["received"]
        node.send_signal(signal.SIGSTOP)
        stopped = send(SMALL, SMALL_CLOUDS, 0)
    finally:
        node.send_signal(signal.SIGCONT)
        node.terminate()
        node.wait()
        peer.destroy_node()
    return f"| {history.name} | {reliability} | {received} of {CLOUDS} | {running} | {stopped} |"


def main() -> None:
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        os.execvp(ISOLATED[0], [*ISOLATED, sys.executable, __file__])
    for name in "FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE":
        os.environ.pop(name, None)
    # Shared memory reaches beyond the namespace. The tests use the domains from 1 to 100.
    os.environ["ROS_DOMAIN_ID"] = "101"
    rclpy.init()
    print("| Driver | Node | 4.8 MB clouds received | Longest publish | With the node stopped |")
    print("|---|---|---|---|---|")
    for history in HistoryPolicy.KEEP_LAST, HistoryPolicy.KEEP_ALL:
        for reliability in "best_effort", "reliable":
            print(measure(reliability, history), flush=True)


if __name__ == "__main__":
    main()
