"""Asks the `frnet` command for what the compiled module has no function for."""

import subprocess
import sys
from pathlib import Path


def output_of(*words: str) -> str:
    """Paths must be absolute. It takes a process of its own, since the command prints and exits."""
    finished = subprocess.run(
        [sys.executable, "-m", "frnet", *words],
        # So that Python finds this very package, and nothing in the user's folder.
        cwd=Path(__file__).parents[1],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    if finished.returncode:
        raise RuntimeError(f"`frnet {words[0]}` failed: {finished.stderr.strip()}")
    return finished.stdout
