"""Runs our stages and their peers side by side on one sweep, and prints Markdown tables."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from frnet.testing import read_sweep, stand_in

ROOT = Path(__file__).resolve().parents[1]
FRNET = Path(os.environ["FRNET_BIN"])
THREADS = 2
# The title, the stand-in, its sensor, timed runs, rounds, and the least speed-up wanted. A short
# run can fall in one slow spell of a shared machine, so the round of the median ratio is shown.
MODELS = [
    ("Full-size ot128", "full_ot128", "ot128", 3, 1, 3.5),
    ("Full-size qt128", "full_qt128", "qt128", 5, 1, 3.5),
    ("Width-16 ot128", "narrow_ot128", "ot128", 15, 7, 5),
]
SIZES = (35_000, 100_000, 300_000, 1_000_000)

Row = Sequence[str]


def run_json(*command: object) -> Any:
    words = list(map(str, command))
    return json.loads(subprocess.run(words, stdout=subprocess.PIPE, check=True, cwd=ROOT).stdout)


def ours(cloud: Path, model: str, runs: int, threads: int = THREADS) -> Any:
    options = ["--backend", "cpu", "--threads", threads, "--runs", runs, "--json", "--quiet"]
    return run_json(FRNET, "bench", cloud, "--model", stand_in(model), *options)


def peer(cloud: Path, sensor: str, runs: int, *options: object) -> Any:
    return run_json(sys.executable, "-m", "benchmarks.peers", cloud, sensor, runs, *options)


def megabytes(result: Any) -> str:
    return f"{result['peak_memory_bytes'] / 1e6:,.0f} MB"


def faster(title: str, theirs: float, own: float, least: float) -> Row:
    verdict = f"{least} times as fast: {'met' if theirs / own >= least else 'MISSED'}"
    return title, f"{theirs:,.1f} ms", f"{own:,.1f} ms", f"{theirs / own:.1f} times", verdict


def smaller(title: str, theirs: str, own: str, ratio: float, most: float) -> Row:
    return (
        title,
        theirs,
        own,
        f"{ratio:.2f}",
        f"at most {most}: {'met' if ratio <= most else 'MISSED'}",
    )


def against_peers(cloud: Path, with_node: bool) -> Iterator[Row]:
    for title, model, sensor, runs, rounds, least in MODELS:
        options = "--model", stand_in(model), "--threads", THREADS
        pairs = [
            (peer(cloud, sensor, runs, *options), ours(cloud, model, runs)) for _ in range(rounds)
        ]
        pairs.sort(key=lambda pair: pair[0]["ms"] / pair[1]["inference_ms"])
        theirs, own = pairs[rounds // 2]
        yield faster(f"{title}, against ONNX Runtime", theirs["ms"], own["inference_ms"], least)
        if model.startswith("full"):
            ratio = own["peak_memory_bytes"] / theirs["peak_memory_bytes"]
            yield smaller("Its peak memory", megabytes(theirs), megabytes(own), ratio, 0.25)
    before, after = own["preprocess_ms"], own["postprocess_ms"]
    yield faster("Pre-processing, against NumPy", peer(cloud, "ot128", 30)["ms"], before, 12)
    title = "Labels and three clouds, against our pre-processing"
    yield smaller(title, f"{before:.2f} ms", f"{after:.2f} ms", after / before, 0.5)
    if with_node:
        node = run_json("scripts/with-node", "benchmarks/node_overhead.py", cloud, "--json")
        times = f"{node['echo_ms']:.2f} ms", f"{node['node_overhead_ms']:.2f} ms"
        yield smaller("Node overhead, against an echo", *times, node["ratio"], 1.5)


def thread_scaling(cloud: Path) -> Iterator[Row]:
    for title, model, _, runs, *_ in MODELS:
        one, two = (ours(cloud, model, runs, threads)["inference_ms"] for threads in (1, 2))
        yield title, f"{one:,.0f} ms", f"{two:,.0f} ms", f"{one / two:.2f} times"


def size_scaling(cloud: Path, folder: Path) -> Iterator[Row]:
    """Thins the sweep, or repeats it with 2 cm of noise."""
    points, rng = np.fromfile(cloud, "<f4").reshape(-1, 4), np.random.default_rng(0)
    for size in SIZES:
        chosen = points[np.sort(rng.choice(len(points), size, replace=size > len(points)))]
        chosen[:, :3] += rng.normal(0, 0.02 * (size > len(points)), (size, 3))
        chosen.tofile(sized := folder / "sized.bin")
        narrow, full = ours(sized, "narrow_ot128", 10), ours(sized, "full_ot128", 2)
        times = [narrow[f"{stage}_ms"] for stage in ("preprocess", "postprocess", "inference")]
        cells = [f"{ms:,.1f} ms" for ms in (*times, full["inference_ms"])]
        yield f"{size:,}", f"{full['points']:,}", *cells, megabytes(full)


def families(cloud: Path) -> Iterator[Row]:
    result = run_json(FRNET.parent / "examples/families", stand_in("full_ot128"), cloud, THREADS)
    costs, peak = result["families"], result["peak"]
    total = [sum(column) for column in zip(*costs.values(), strict=True)]
    for name, (seconds, work) in {**costs, f"all (peak {peak / 1e9:.0f} GMAC/s)": total}.items():
        yield name, f"{seconds / total[0]:.0%}", f"{work / 1e9:.1f}", f"{work / seconds / peak:.0%}"


def print_table(heading: str, rows: Iterable[Row]) -> None:
    print(f"\n| {heading} |\n{'|---' * (heading.count('|') + 1)}|")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def generated_sweep(folder: Path) -> Path:
    command = [str(FRNET), "demo", "--quiet", "--save-sweep", "street.pcd"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    read_sweep(folder / "street.pcd").tofile(folder / "street.bin")
    return folder / "street.bin"


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("cloud", nargs="?", type=Path, help="a KITTI .bin; by default, generated")
    parser.add_argument("--no-node", action="store_true", help="leave out the row that needs ROS")
    args = parser.parse_args()
    if args.cloud and not (args.cloud.is_file() and args.cloud.stat().st_size % 16 == 0):
        parser.error(f"{args.cloud} is not a .bin file of float32 x, y, z and intensity")
    with tempfile.TemporaryDirectory() as name:
        cloud = args.cloud.resolve() if args.cloud else generated_sweep(Path(name))
        print_table("Stage | Peer | Ours | Ratio | Target", against_peers(cloud, not args.no_node))
        print_table("Inference | 1 thread | 2 threads | Speed-up", thread_scaling(cloud))
        heading = "Points | Interpolated | Pre | Post | Width 16 | Full size | Its memory"
        print_table(heading, size_scaling(cloud, Path(name)))
        print_table("Full-size ot128 | Time | GMAC done | Of the FMA peak", families(cloud))


if __name__ == "__main__":
    main()
