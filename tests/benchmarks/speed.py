"""Runs our stages and their peers side by side on one sweep, and prints Markdown tables."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import cores, gpu, placement, precision
from benchmarks.measure import (
    FRNET,
    PROFILE,
    THREADS,
    Row,
    bench,
    cpu_name,
    faster,
    median_round,
    megabytes,
    print_tables,
    run_json,
    smaller,
    verdict,
)
from benchmarks.p150_estimates import HEADING as P150_HEADING
from benchmarks.p150_estimates import p150_estimates
from frnet.testing import read_sweep, stand_in

# The title, the stand-in, its sensor, timed runs, rounds, and the least speed-up wanted.
MODELS = [
    ("Full-size ot128", "full_ot128", "ot128", 3, 1, 3.5),
    ("Full-size qt128", "full_qt128", "qt128", 5, 1, 3.5),
    ("Width-16 ot128", "narrow_ot128", "ot128", 15, 7, 5),
]
SIZES = (35_000, 100_000, 300_000, 1_000_000)
# A sweep that is repeated with noise would be refused as no sweep.
UNCHECKED = "-p", "check_pose:=false"
# Sums that the compiler keeps in memory, and not in registers, leave 30 % on a Zen 5.
LEAST_OF_PEAK = 0.5
COMPARISON = "Stage | Peer | Ours | Ratio | Target"


def peer(cloud: Path, sensor: str, runs: int, *options: object) -> Any:
    return run_json(sys.executable, "-m", "benchmarks.peers", cloud, sensor, runs, *options)


def against_onnx_runtime(cloud: Path) -> Iterator[Row]:
    for title, name, sensor, runs, rounds, least in MODELS:
        model = stand_in(name)
        rival = partial(peer, cloud, sensor, runs, "--model", model, "--threads", THREADS)
        ours = partial(bench, cloud, model, runs)
        theirs, own = median_round(rival, ours, rounds, ("ms", "inference_ms"))
        yield faster(f"{title}, against ONNX Runtime", theirs["ms"], own["inference_ms"], least)
        if name.startswith("full"):
            ratio = own["peak_memory_bytes"] / theirs["peak_memory_bytes"]
            yield smaller("Its peak memory", megabytes(theirs), megabytes(own), ratio, 0.25)


def around_the_network(cloud: Path, with_node: bool) -> Iterator[Row]:
    numpy = partial(peer, cloud, "ot128", 15)
    ours = partial(bench, cloud, stand_in("narrow_ot128"), 15)
    theirs, own = median_round(numpy, ours, 5, ("ms", "preprocess_ms"))
    before, after = own["preprocess_ms"], own["postprocess_ms"]
    yield faster("Pre-processing, against NumPy", theirs["ms"], before, 15)
    title = "Labels and three clouds, against our pre-processing"
    yield smaller(title, f"{before:.2f} ms", f"{after:.2f} ms", after / before, 0.5)
    if with_node:
        node = run_json("scripts/with-node", "benchmarks/node_overhead.py", cloud, "--json")
        times = f"{node['echo_ms']:.2f} ms", f"{node['node_overhead_ms']:.2f} ms"
        yield smaller("Node overhead, against an echo", *times, node["ratio"], 1.5)


def size_scaling(cloud: Path, folder: Path) -> Iterator[Row]:
    """Thins the sweep, or repeats it with 2 cm of noise."""
    points, rng = np.fromfile(cloud, "<f4").reshape(-1, 4), np.random.default_rng(0)
    for size in SIZES:
        chosen = points[np.sort(rng.choice(len(points), size, replace=size > len(points)))]
        chosen[:, :3] += rng.normal(0, 0.02 * (size > len(points)), (size, 3))
        chosen.tofile(sized := folder / "sized.bin")
        narrow = bench(sized, stand_in("narrow_ot128"), 10, *UNCHECKED)
        full = bench(sized, stand_in("full_ot128"), 3, *UNCHECKED)
        times = [narrow[f"{stage}_ms"] for stage in ("preprocess", "postprocess", "inference")]
        cells = [f"{ms:,.1f} ms" for ms in (*times, full["inference_ms"])]
        yield f"{size:,}", f"{full['points']:,}", *cells, megabytes(full)


def families(cloud: Path) -> Iterator[Row]:
    result = run_json(PROFILE, "families", stand_in("full_ot128"), cloud, THREADS)
    costs, peak = result["families"], result["peak"]
    total = [sum(column) for column in zip(*costs.values(), strict=True)]

    def cells(seconds: float, work: float) -> Row:
        return f"{seconds / total[0]:.0%}", f"{work / 1e9:.1f}", f"{work / seconds / peak:.0%}"

    yield from ((name, *cells(*cost), "") for name, cost in costs.items())
    is_met = total[1] / total[0] / peak >= LEAST_OF_PEAK
    target = f"{LEAST_OF_PEAK:.0%}: {verdict(is_met)}"
    yield f"all (peak {peak / 1e9:.0f} GMAC/s)", *cells(*total), target


def generated_sweep(folder: Path) -> Path:
    command = [str(FRNET), "demo", "--quiet", "--save-sweep", "street.pcd"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    read_sweep(folder / "street.pcd").tofile(folder / "street.bin")
    return folder / "street.bin"


def tables(
    cloud: Path, folder: Path, args: argparse.Namespace
) -> dict[str, tuple[str, Callable[[], Iterable[Row]]]]:
    """By name, each table's heading and rows."""
    sweeps = [cloud, *(sweep.resolve() for sweep in args.sweep)]
    sizes = "Points | Interpolated | Pre | Post | Width 16 | Full size | Its memory"
    work = "Full-size ot128 | Time | GMAC done | Of the FMA peak | Target"
    labels = "Labels of `fast` that are ONNX Runtime's | On each sweep | Target"
    return {
        "peers": (COMPARISON, partial(against_onnx_runtime, cloud)),
        "stages": (COMPARISON, partial(around_the_network, cloud, not args.no_node)),
        "fast": (COMPARISON, partial(precision.speed, cloud)),
        "labels": (labels, partial(precision.agreement, sweeps)),
        "placement": (placement.HEADING, partial(placement.costs, sweeps, folder)),
        "cores": (cores.HEADING, partial(cores.scaling, cloud)),
        "sizes": (sizes, partial(size_scaling, cloud, folder)),
        "families": (work, partial(families, cloud)),
        "p150": (P150_HEADING, partial(p150_estimates, FRNET, cloud)),
        **{name: (heading, partial(rows, cloud)) for name, (heading, rows) in gpu.TABLES.items()},
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("cloud", nargs="?", type=Path, help="a KITTI .bin; by default, generated")
    parser.add_argument("--no-node", action="store_true", help="leave out the row that needs ROS")
    parser.add_argument("--only", metavar="A,B", help="print only the tables of these names")
    parser.add_argument(
        "--sweep", action="append", default=[], type=Path, help="also label and place this cloud"
    )
    args = parser.parse_args()
    if args.cloud and not (args.cloud.is_file() and args.cloud.stat().st_size % 16 == 0):
        parser.error(f"{args.cloud} is not a .bin file of float32 x, y, z and intensity")
    if missing := [str(sweep) for sweep in args.sweep if not sweep.is_file()]:
        parser.error(f"--sweep takes a cloud file, and there is none at {', '.join(missing)}")
    with tempfile.TemporaryDirectory() as name:
        cloud = args.cloud.resolve() if args.cloud else generated_sweep(Path(name))
        known = tables(cloud, Path(name), args)
        chosen = args.only.split(",") if args.only else list(known)
        if not known.keys() >= set(chosen):
            parser.error(f"--only takes some of {','.join(known)}")
        print(f"{cpu_name()}: {precision.instructions()}")
        print_tables((heading, rows()) for heading, rows in map(known.__getitem__, chosen))


if __name__ == "__main__":
    main()
