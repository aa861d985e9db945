"""The planner's estimates for the full-size models on a p150. None of them is a measurement."""

import json
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.measure import verdict

HEADING = "Estimated on a p150 | Frames a second | Latency | Replay | DRAM traffic | Target"
# The sensor, the precision, and the most milliseconds of replay and gigabytes wanted.
PLANS = [
    ("ot128", "fast", 14.0, 3.5),
    ("ot128", "precise", 24.0, None),
    ("qt128", "fast", None, None),
    ("qt128", "precise", None, None),
]


def target(found: float, most: float | None, unit: str) -> list[str]:
    if most is None:
        return []
    return [f"{most:g} {unit}: {verdict(found <= most)}"]


def p150_estimates(frnet: Path, cloud: Path) -> Iterator[Sequence[str]]:
    """The rows under `HEADING`, from the command `frnet`. It needs no card and no model file."""
    for sensor, precision, most_ms, most_gb in PLANS:
        options = ["--full-size", "--sensor", sensor, "--precision", precision, "--json", "--quiet"]
        options += ["-p", "publish_interpolated:=true"]
        plan = json.loads(subprocess.check_output([str(frnet), "plan", str(cloud), *options]))
        replay_ms = plan["estimated_ms"]
        least, most = plan["estimated_ms_range"]
        gigabytes = plan["dram_bytes"] / 1e9
        yield (
            f"Full-size {sensor}, `{precision}`",
            f"{plan['frames_per_second']:.0f}",
            f"{plan['latency_ms']:.1f} ms",
            f"{replay_ms:.1f} ms ({least:.0f} to {most:.0f})",
            f"{gigabytes:.2f} GB",
            "; ".join(target(replay_ms, most_ms, "ms") + target(gigabytes, most_gb, "GB")),
        )
