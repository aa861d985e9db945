"""What the tables of `speed.py` share: running a program, and wording a comparison."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
FRNET = Path(os.environ["FRNET_BIN"])
PROFILE = FRNET.parent / "examples/profile"
DEMO = ROOT / "models/demo_ot128.onnx"
THREADS = 2
MISSED = "MISSED"

Row = Sequence[str]


def run_json(*command: object, check: bool = True, **environment: str) -> Any:
    words = list(map(str, command))
    result = subprocess.run(
        words, stdout=subprocess.PIPE, check=check, cwd=ROOT / "tests", env=os.environ | environment
    )
    return json.loads(result.stdout)


def bench(cloud: Path, model: Path, runs: int, *more: object, threads: int = THREADS) -> Any:
    options = ["--backend", "cpu", "--threads", threads, "--runs", runs, "--warmup", 1, *more]
    return run_json(FRNET, "bench", cloud, "--model", model, *options, "--json", "--quiet")


def median_round(
    theirs: Callable[[], Any], own: Callable[[], Any], rounds: int, keys: tuple[str, str]
) -> tuple[Any, Any]:
    """Alternates the two, since one run can fall in a slow spell of a shared machine, and gives
    the round in which the ratio of their times, under `keys`, is the median."""
    pairs = [(theirs(), own()) for _ in range(rounds)]
    pairs.sort(key=lambda pair: pair[0][keys[0]] / pair[1][keys[1]])
    return pairs[rounds // 2]


def print_tables(tables: Iterable[tuple[str, Iterable[Row]]]) -> None:
    """Prints each heading and its rows, and then exits with 1 if any row has missed its target."""
    missed = []
    for heading, rows in tables:
        print(f"\n| {heading} |\n{'|---' * (heading.count('|') + 1)}|")
        for row in rows:
            print(f"| {' | '.join(row)} |", flush=True)
            if any(MISSED in cell for cell in row):
                missed.append(row[0])
    if missed:
        sys.exit(f"Missed the target of: {'; '.join(missed)}")


def verdict(is_met: bool) -> str:
    return "met" if is_met else MISSED


def faster(title: str, theirs: float, own: float, least: float) -> Row:
    target = f"{least} times as fast: {verdict(theirs / own >= least)}"
    return title, f"{theirs:,.1f} ms", f"{own:,.1f} ms", f"{theirs / own:.2f} times", target


def smaller(title: str, theirs: str, own: str, ratio: float, most: float) -> Row:
    return title, theirs, own, f"{ratio:.2f}", f"at most {most}: {verdict(ratio <= most)}"


def megabytes(result: Any) -> str:
    return f"{result['peak_memory_bytes'] / 1e6:,.0f} MB"


def cpu_name() -> str:
    fields = {}
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        name, _, value = line.partition(":")
        fields[name.strip()] = value.strip()
    if "model name" not in fields:
        return os.uname().machine
    return (
        f"{fields['model name']} (family {fields.get('cpu family')}, model {fields.get('model')})"
    )
