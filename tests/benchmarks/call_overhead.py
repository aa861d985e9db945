"""What a Python call costs beyond the engine's three stages. Run it after `pip install .`."""

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

import numpy as np

import frnet

TARGET_MS = 2.0
WARM_UP_CALLS = 5


def measure(call: Callable[[], frnet.Result], runs: int) -> tuple[float, float, float]:
    """The medians of the whole call, of its pre-processing, and of what the stages leave over."""
    rows = []
    for _ in range(WARM_UP_CALLS + runs):
        started = time.perf_counter()
        # The time includes dropping the result before this one.
        result = call()
        whole = 1000 * (time.perf_counter() - started)
        stages = [result.timing_ms[name] for name in ("preprocess", "inference", "postprocess")]
        rows.append((whole, stages[0], whole - sum(stages)))
    whole, before, over = map(statistics.median, zip(*rows[WARM_UP_CALLS:], strict=True))
    return whole, before, over


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cloud", help="a KITTI .bin")
    parser.add_argument("--model", default="demo")
    parser.add_argument("--runs", type=int, default=50)
    args = parser.parse_args()

    points = np.fromfile(args.cloud, "<f4").reshape(-1, 4)
    doubles = np.asfortranarray(points, "f8")
    cloud = frnet.Cloud(points)
    model = frnet.FRNet.from_pretrained(args.model, backend="cpu")
    calls: dict[str, Callable[[], frnet.Result]] = {
        "float32 array": lambda: model(points),
        "`Cloud`": lambda: model(cloud),
        "float32 array, with a keyword": lambda: model(points, filter_classes=["car"]),
        "float64 array in Fortran's order": lambda: model(doubles),
        "float32 array, with probabilities": lambda: model(points, probabilities=True),
    }
    print(f"| Input | Call | Its pre-processing | Beyond the stages | {TARGET_MS} ms |")
    print("|---|---|---|---|---|")
    for title, call in calls.items():
        whole, before, over = measure(call, args.runs)
        verdict = "met" if over <= TARGET_MS else "MISSED"
        print(f"| {title} | {whole:.1f} ms | {before:.2f} ms | {over:.2f} ms | {verdict} |")

    # A cost could also hide inside a stage, so this shows the same stage without Python.
    options = ["--model", args.model, "--backend", "cpu", "--runs", str(args.runs), "--json", "-q"]
    bench = subprocess.check_output([sys.executable, "-m", "frnet", "bench", args.cloud, *options])
    print(f"\nPre-processing in `frnet bench`: {json.loads(bench)['preprocess_ms']:.2f} ms")


if __name__ == "__main__":
    main()
