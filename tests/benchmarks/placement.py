"""What placing a sweep costs: settling on one core, and a settled stream's checks."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.measure import FRNET, Row, run_json, verdict
from frnet.testing import read_sweep

HEADING = "Sweep | Points | Settling | In `base_link` | Checks, of pre-processing | Target"
MOST_MS = 30
MOST_SHARE = 0.02


def costs(sweeps: Sequence[Path], folder: Path) -> Iterator[Row]:
    for sweep in sweeps:
        read_sweep(sweep).tofile(plain := folder / "placed.bin")
        times = run_json(FRNET.parent / "examples/placement_cost", plain)
        settling = times["own_ms"], times["moved_ms"]
        share = times["checks_ms"] / times["preprocess_ms"]
        is_met = max(settling) < MOST_MS and share < MOST_SHARE
        target = f"{MOST_MS} ms and {MOST_SHARE:.0%}: {verdict(is_met)}"
        cells = [f"{ms:.1f} ms" for ms in settling]
        yield sweep.name, f"{times['points']:,}", *cells, f"{share:.1%}", target
