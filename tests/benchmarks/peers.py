"""Times one peer in a process of its own, and prints its median time and peak memory as JSON."""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from frnet import oracle


def median_ms(work: Callable[[], object], runs: int) -> float:
    work()
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def onnx_runtime(model: Path, scan: oracle.Scan, threads: int) -> Callable[[], object]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    feed = {name: getattr(scan, name) for name in oracle.NETWORK_INPUTS}
    return lambda: session.run(None, feed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cloud", type=Path)
    parser.add_argument("sensor", choices=oracle.SENSORS)
    parser.add_argument("runs", type=int)
    parser.add_argument("--model", type=Path, help="time ONNX Runtime, not NumPy's pre-processing")
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    cloud, sensor = np.fromfile(args.cloud, "<f4").reshape(-1, 4), oracle.SENSORS[args.sensor]
    if args.model:
        work = onnx_runtime(args.model, oracle.preprocess(cloud, sensor), args.threads)
        ms = median_ms(work, args.runs)
    else:
        ms = median_ms(lambda: oracle.preprocess(cloud, sensor), args.runs)
    peak_kib = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    print(json.dumps({"ms": ms, "peak_memory_bytes": 1024 * int(peak_kib)}))


if __name__ == "__main__":
    main()
