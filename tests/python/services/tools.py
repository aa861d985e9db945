"""Running the programs, as a user would."""

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
from prometheus_client.parser import text_string_to_metric_families
from support import DEMO_OPTIONS, run

DEMO = [*DEMO_OPTIONS, "--backend", "cpu"]


def module(name, *arguments, **options):
    return run(sys.executable, "-m", f"frnet.{name}", *arguments, **options)


def xyzi(cloud):
    return np.column_stack([cloud.xyz, cloud["intensity"]]).astype("<f4")


def execute(example):
    exec(example, {})  # noqa: S102


def shell(script, folder):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    return run("bash", "-ec", script, cwd=folder, env=os.environ | {"PATH": path})


@contextmanager
def serving(*arguments, open_files=None, **environment):
    """A client of a new server on loopback, with the server's `process` and `log` as attributes."""
    words = [sys.executable, "-m", "frnet.serve", *map(str, arguments), "--port", "0"]
    if open_files:
        words = ["bash", "-c", f'ulimit -n {open_files} && exec "$@"', "bash", *words]
    inherited = {name: value for name, value in os.environ.items() if name != "FRNET_TOKEN"}
    with tempfile.NamedTemporaryFile() as file:
        log = Path(file.name)
        process = subprocess.Popen(words, stderr=file, env=inherited | environment)
        try:
            wait_for(lambda: "listening on" in log.read_text() or process.poll() is not None)
            listening = re.search(r"listening on (\S+)\n", log.read_text())
            assert listening, log.read_text()
            with httpx.Client(base_url=listening[1], timeout=120, trust_env=False) as client:
                client.process = process
                client.log = log
                client.get("/health").raise_for_status()
                yield client
            assert "Traceback" not in log.read_text(), log.read_text()
        finally:
            process.kill()
            process.wait()


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result


def metric(client, name, **labels):
    families = text_string_to_metric_families(client.get("/metrics").raise_for_status().text)
    samples = [sample for family in families for sample in family.samples]
    return sum(s.value for s in samples if s.name == name and s.labels == labels)
