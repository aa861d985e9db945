"""The backend `cuda`: the least time that each card could take and, on a GPU, what it does take."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.measure import FRNET, Row, faster, print_tables, run_json, verdict

RUNS = 50
SENSORS = "ot128", "qt128"
# For an H100 or H200, in ms.
NETWORK_TARGETS = {"ot128": 3.5, "qt128": 1.4}


class Card(NamedTuple):
    """Nominal peaks for dense fp16 with fp32 sums, and the expected share of its floor's speed."""

    teraflops: float
    gigabytes_per_second: float
    expected: tuple[float, float] = (0.6, 0.8)

    def floor_ms(self, node: Any) -> float:
        arithmetic = 2 * node["multiply_adds"] / (self.teraflops * 1e9)
        return float(max(arithmetic, node["bytes"] / (self.gigabytes_per_second * 1e6)))


# Hopper reaches its peak only with instructions that Orin and RTX cards lack.
CARDS = {
    "H100 SXM": Card(989, 3350, (0.4, 0.55)),
    "RTX 4090": Card(165, 1008),
    "RTX 3060": Card(25, 360),
    "AGX Orin 64 GB": Card(42, 205),
    "Orin NX 16 GB": Card(15, 102),
}


def full_size(sensor: str) -> Path:
    return Path(os.environ["FRNET_STAND_INS"]) / f"full_{sensor}.onnx"


@cache
def profile(cloud: Path, sensor: str) -> Any:
    return run_json(FRNET.parent / "examples/cuda_profile", full_size(sensor), cloud, RUNS)


def floors(cloud: Path) -> Iterator[Row]:
    counted = [profile(cloud, sensor)["nodes"] for sensor in SENSORS]
    for name, card in CARDS.items():
        row = [name]
        for nodes in counted:
            floor = sum(map(card.floor_ms, nodes))
            slow, fast = (floor / share for share in card.expected)
            digits = 1 if floor < 10 else 0
            row += [f"{floor:.{digits}f} ms", f"{fast:.{digits}f} to {slow:.{digits}f} ms"]
        yield row
    totals = ["Work"]
    for nodes in counted:
        work, traffic = (sum(node[key] for node in nodes) for key in ("multiply_adds", "bytes"))
        totals += [f"{work / 1e9:.0f} GMAC", f"{traffic / 1e9:.1f} GB"]
    yield totals


def at_most(title: str, value: float, most: float, unit: str) -> Row:
    return title, f"{value:,.2f} {unit}", f"at most {most:,} {unit}: {verdict(value <= most)}"


def at_least(title: str, value: float, least: float, unit: str) -> Row:
    return title, f"{value:,.2f} {unit}", f"at least {least} {unit}: {verdict(value >= least)}"


def beside_pytorch(title: str, own: float, cloud: Path, sensor: str) -> Row:
    try:
        peer = run_json(sys.executable, "-m", "benchmarks.gpu_peer", cloud, sensor, RUNS)["ms"]
    except subprocess.CalledProcessError:
        return title, "PyTorch failed", verdict(False)
    _, theirs, _, ratio, target = faster(title, peer, own, 2)
    return title, f"{ratio} its {theirs}", target


def targets(cloud: Path) -> Iterator[Row]:
    for sensor in SENSORS:
        if not (measured := profile(cloud, sensor)["measured"]):
            yield "There is no NVIDIA GPU here", "", ""
            return
        name = f"{sensor} on {measured['card']}"
        own = measured["graph_ms"]
        options = cloud, "--model", full_size(sensor), "--backend", "cuda", "--json"
        verify = FRNET, "verify", *options, "--against", "cpu", "--quiet"
        report = run_json(*verify, check=False)
        yield at_most(f"{name}: the network", own, NETWORK_TARGETS[sensor], "ms")
        yield beside_pytorch(f"{name}: beside PyTorch", own, cloud, sensor)
        yield at_most(
            f"{name}: device memory that we allocate", measured["bytes"] / 1e6, 1000, "MB"
        )
        title = f"{name}: labels of {report['arithmetic']} that equal the CPU's"
        yield at_least(title, 100 * report["agreement"], 99, "%")
        difference = run_json(*verify, "--precision", "precise", check=False)["largest_difference"]
        yield at_most(
            f"{name}: the largest error of `precise`", 1000 * difference, 1, "thousandths"
        )
        is_repeatable = measured["is_repeatable"]
        yield f"{name}: the same bytes on every run", str(is_repeatable), verdict(is_repeatable)
        yield f"{name}: the host's time to submit", f"{measured['submit_ms']:.2f} ms", ""
        if sensor == "ot128":
            frame = run_json(FRNET, "bench", *options, "--runs", 4 * RUNS, "--quiet")
            yield at_most(f"{name}: a whole frame", frame["total_ms"], 8, "ms")
            yield at_least(f"{name}: overlapped", frame["frames_per_second"], 200, "frames/s")
            start = time.perf_counter()
            run_json(FRNET, "bench", *options, "--runs", 1, "--warmup", 0, "--quiet")
            yield at_most(f"{name}: a later start, to exit", time.perf_counter() - start, 1, "s")


def launches(cloud: Path) -> Iterator[Row]:
    """Against an H100's floor. An event lies between any two launches, which a frame does not have."""
    for sensor in SENSORS:
        report = profile(cloud, sensor)
        for node in report["nodes"] if report["measured"] else []:
            own = [each for each in report["measured"]["launches"] if each["node"] == node["name"]]
            times = sum(each["ms"] for each in own), CARDS["H100 SXM"].floor_ms(node)
            kernels = ", ".join(each["kernel"] for each in own)
            yield sensor, node["name"], kernels, *(f"{1000 * ms:.0f} µs" for ms in times)


TABLES = {
    "gpu": ("On the GPU | Measured | Target for an H100", targets),
    "gpu-floors": ("Card | ot128, floor | Estimate | qt128, floor | Estimate", floors),
}

if __name__ == "__main__":
    tables = (*TABLES.values(), ("Model | Node | Kernels | Time | Floor", launches))
    print_tables((heading, rows(Path(sys.argv[1]).resolve())) for heading, rows in tables)
