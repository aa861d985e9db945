"""Several sensors on one engine, through the example `streams`."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from frnet.testing import read_sweep, stand_in

STREAMS = Path(os.environ["FRNET_BIN"]).parent / "examples/streams"


def run_streams(sweeps):
    sensors = [f"{stand_in('full_qt128')}={sweep}" for sweep in sweeps]
    output = subprocess.run([STREAMS, "cpu", *sensors], stdout=subprocess.PIPE, check=True).stdout
    return json.loads(output)


@pytest.mark.slow
def test_three_threads_give_the_bytes_of_three_runs_in_little_more_memory_than_one(
    street, tmp_path
):
    sweeps = [tmp_path / f"{index}.bin" for index in range(3)]
    for index, path in enumerate(sweeps):
        (read_sweep(street) + index).tofile(path)
    alone = [run_streams([sweep]) for sweep in sweeps]
    together = run_streams(sweeps)

    assert together["digests"] == [run["digests"][0] for run in alone]
    assert len({digest for [digest] in together["digests"]}) == 3
    assert together["peak_memory_bytes"] < 1.7 * min(run["peak_memory_bytes"] for run in alone)
