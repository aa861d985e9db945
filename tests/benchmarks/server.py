"""Loads the server from eight clients, against `frnet bench`, and watches its memory.

It times the installed package: `pip install '.[serve]' && python benchmarks/server.py SWEEP`.
Its exit status is 1 for a miss.
"""

import argparse
import http.client
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import orjson

import frnet

CLIENTS = 8
LEAST_SHARE = 0.85
# Of peak resident memory, from the end of the first round to the end of the last.
MOST_GROWTH = 0.05
COMMAND = Path(sys.executable).with_name("frnet")


class Client:
    """Sends a sweep of its own, so that an answer that went astray would show."""

    def __init__(self, points: np.ndarray, model: frnet.FRNet) -> None:
        self.body = points.tobytes()
        labels = orjson.dumps(model(points, warn=False).labels, option=orjson.OPT_SERIALIZE_NUMPY)
        # Parsing the answers would take from the server's cores what a remote client does not.
        self.answer_start = b'{"labels":' + labels

    def send(self, port: int, requests: int) -> None:
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=600)) as connection:
            for _ in range(requests):
                connection.request("POST", "/predict?format=bin&columns=4", self.body)
                answer = connection.getresponse().read()
                if not answer.startswith(self.answer_start):
                    sys.exit(f"an answer is not its request's: {answer[:200]!r}")


@contextmanager
def server(options: list[str]) -> Iterator[tuple[int, int]]:
    """Gives its process id and its port."""
    command = [sys.executable, "-m", "frnet.serve", "--port", "0", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            for line in process.stderr or ():
                if listening := re.search(r"listening on .*:(\d+)", line):
                    yield process.pid, int(listening[1])
                    return
                print(line, end="", file=sys.stderr)
            sys.exit("the server did not start")
        finally:
            process.terminate()


def bench_rate(cloud: Path, options: list[str], runs: int) -> float:
    command = [str(COMMAND), "bench", str(cloud), *options, "--runs", str(runs), "--json", "-q"]
    return json.loads(subprocess.check_output(command))["frames_per_second"]


def server_rate(clients: list[Client], port: int, requests: int) -> float:
    start = time.perf_counter()
    with ThreadPoolExecutor(len(clients)) as threads:
        list(threads.map(lambda client: client.send(port, requests), clients))
    return len(clients) * requests / (time.perf_counter() - start)


def peak_megabytes(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cloud", type=Path, help="a sweep with x, y, z and intensity")
    parser.add_argument("--model", default="demo")
    parser.add_argument("--sensor", default="ot128")
    parser.add_argument("--backend", default="cpu")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--requests", type=int, default=12, help="from each client, in a round")
    arguments = parser.parse_args()
    chosen = {name: getattr(arguments, name) for name in ("model", "sensor", "backend")}
    options = [f"--{name}={value}" for name, value in chosen.items()]

    cloud = frnet.read(arguments.cloud)
    points = np.column_stack([cloud.xyz, cloud["intensity"]]).astype("<f4")
    with frnet.FRNet.from_pretrained(**chosen) as model:
        # The same work for each, in another order.
        clients = [Client(np.roll(points, 1000 * k, axis=0), model) for k in range(CLIENTS)]

    with tempfile.TemporaryDirectory() as folder:
        sweep = Path(folder, "sweep.bin")
        points.tofile(sweep)
        runs = 3 * arguments.requests
        # A card serves one process, so the command runs before and after the server.
        bench = [bench_rate(sweep, options, runs) for _ in range(2)]
        with server(options) as (pid, port):
            server_rate(clients, port, 2)
            served, memory = [], []
            for _ in range(arguments.rounds):
                served.append(server_rate(clients, port, arguments.requests))
                memory.append(peak_megabytes(pid))
        bench += [bench_rate(sweep, options, runs) for _ in range(2)]

    share = statistics.median(served) / statistics.median(bench)
    growth = memory[-1] / memory[0] - 1
    total = arguments.rounds * arguments.requests * CLIENTS
    print(f"{total} answers of {len(points)} points, each with its request's labels")
    for title, rates in ("frnet bench", bench), ("the server", served):
        spread = f"{min(rates):.2f} to {max(rates):.2f}"
        print(f"{title}: {statistics.median(rates):.2f} frames/s ({spread})")
    print("peak memory after each round, MB:", *(f"{size:.0f}" for size in memory))
    gates = {
        f"throughput {share:.0%}, at least {LEAST_SHARE:.0%}": share >= LEAST_SHARE,
        f"memory {growth:+.1%}, at most {MOST_GROWTH:+.0%}": growth <= MOST_GROWTH,
    }
    for gate, is_met in gates.items():
        print(f"{gate}: {'met' if is_met else 'MISSED'}")
    return 0 if all(gates.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
