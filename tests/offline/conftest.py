"""Run these through scripts/test, which builds the programs and sets the environment."""

import json
import os
import subprocess
from pathlib import Path

import pytest
import town

from frnet.testing import read_sweep

DATA = os.environ.get("FRNET_TEST_DATA")


def public(pattern):
    """A parameter for each public file that matches, or one that skips and says why."""
    if not DATA:
        reason = "set FRNET_TEST_DATA to the folder of public recordings"
        return [pytest.param(None, marks=pytest.mark.skip(reason=reason))]
    paths = sorted(path for path in Path(DATA).glob(pattern) if path.suffix != ".label")
    assert paths, f"FRNET_TEST_DATA has no {pattern}"
    return [pytest.param(path, id=path.name) for path in paths]


def frnet(*arguments, status=0, **options):
    command = [os.environ["FRNET_BIN"], *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert result.returncode == status, result.stderr
    return result


def frnet_json(*arguments):
    return json.loads(frnet(*arguments, "--json").stdout)


@pytest.fixture(scope="session")
def street(tmp_path_factory):
    """A generated sweep, as a .bin file."""
    folder = tmp_path_factory.mktemp("street")
    frnet("demo", "--sensor", "qt128", "--save-sweep", "street.pcd", cwd=folder)
    read_sweep(folder / "street.pcd").tofile(folder / "street.bin")
    return folder / "street.bin"


@pytest.fixture(scope="session")
def sweeps():
    """Those of a generated drive, with true labels."""
    return [town.sweep(frame) for frame in range(town.COUNT)]


@pytest.fixture
def drive(sweeps, tmp_path):
    return town.write_folder(tmp_path / "drive", sweeps)
