"""In tests/, run these as `python -m benchmarks.NAME`. They use this checkout's `frnet`, with no install."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "python"))
