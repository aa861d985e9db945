"""Predicts a frame's time on more cores than this machine has, from its tasks' times on one.

A frame is a series of passes. Each core takes the next task of a pass when it is free, and the
pass ends with its last task. The prediction knows nothing of memory bandwidth or shared caches.
"""

import heapq
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from benchmarks.measure import DEMO, PROFILE, Row, bench, run_json, verdict
from frnet.testing import stand_in

CORES = (2, 8, 16)
HEADING = "Inference | 1 thread | 2, measured | " + " | ".join(f"{n}, predicted" for n in CORES)
# Assumed: what it takes to wake sleeping threads for a pass, and to join them after it.
PASS_SECONDS = 50e-6
LEAST_ON_16 = 12


def pass_seconds(tasks: Sequence[float], cores: int) -> float:
    free_at = [0.0] * cores
    for task in tasks:
        heapq.heapreplace(free_at, free_at[0] + task)
    return max(free_at)


def speed_up(model: Path, cloud: Path, cores: int, precision: str) -> float:
    """Both times come from one run's tasks, so a drift in the machine's speed cancels."""
    last = ["fast"] * (precision == "fast")
    times = run_json(PROFILE, "tasks", model, cloud, cores, *last)
    passes = [tasks for _, tasks in times["passes"]]
    alone = times["serial"] + sum(map(sum, passes))
    shared = times["serial"] + sum(pass_seconds(tasks, cores) + PASS_SECONDS for tasks in passes)
    return float(alone / shared)


def scaling(cloud: Path) -> Iterator[Row]:
    ot128 = stand_in("full_ot128")
    models = [
        ("Full-size ot128", ot128, "default", 2),
        ("Full-size ot128, `fast`", ot128, "fast", 2),
        ("Full-size qt128", stand_in("full_qt128"), "default", 3),
        ("Demo model", DEMO, "default", 15),
    ]
    for title, model, precision, runs in models:
        run = partial(bench, cloud, model, runs, "--precision", precision)
        one, two = (run(threads=threads)["inference_ms"] for threads in (1, 2))
        speed_ups = [speed_up(model, cloud, cores, precision) for cores in CORES]
        cells = [f"{ratio:.2f} times" for ratio in (one / two, *speed_ups)]
        cells[-1] += f", {one / speed_ups[-1]:,.0f} ms"
        cells[-1] += f" ({LEAST_ON_16} times: {verdict(speed_ups[-1] >= LEAST_ON_16)})"
        yield title, f"{one:,.0f} ms", *cells
