"""What the tests of each front end need to run on the emulated NVIDIA driver."""

import functools
import os
import platform
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@functools.cache
def _library_folder():
    script = ROOT / "scripts/cuda/emulator"
    return subprocess.run([script], stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


def environment(caches, cards=("",)):
    """The variables for a machine with these cards, each described as in the emulator's cards.h."""
    if platform.machine() != "x86_64":
        pytest.skip("the CUDA emulator needs x86-64")
    folders = [_library_folder(), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    return {
        "LD_LIBRARY_PATH": os.pathsep.join(folders),
        "FRNET_EMULATED_CARDS": "".join(f"{card};" for card in cards),
        "XDG_CACHE_HOME": str(caches),
    }
