"""The CPU's precision `fast`: its speed beside fp32, and its labels beside ONNX Runtime's."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from benchmarks.measure import DEMO, FRNET, Row, bench, faster, median_round, run_json, verdict
from frnet.testing import stand_in

FAST = "--precision", "fast"
LEAST_AGREEMENT = 0.99


def instructions() -> str:
    """What `frnet doctor` says of the CPU."""
    options = "--model", DEMO, "--backend", "cpu", "--json", "--quiet"
    checks = run_json(FRNET, "doctor", *options, check=False)["checks"]
    return str(next(check["detail"] for check in checks if check["name"] == "cpu"))


def speed(cloud: Path) -> Iterator[Row]:
    gains = "VNNI" in instructions() or "AuthenticAMD" in Path("/proc/cpuinfo").read_text()
    for sensor in ("ot128", "qt128"):
        run = partial(bench, cloud, stand_in(f"full_{sensor}"), 2)
        keys = "inference_ms", "inference_ms"
        fp32, fast = (each[keys[0]] for each in median_round(run, partial(run, *FAST), 5, keys))
        row = faster(f"Full-size {sensor}: `fast`, against fp32", fp32, fast, 1.6 if gains else 1)
        yield (*row[:-1], "both are fp32 here") if "uses fp32" in instructions() else row


def agreement(sweeps: Sequence[Path]) -> Iterator[Row]:
    """With 16-bit products, even on a CPU where `fast` would do without them."""
    models = [(f"Full-size {sensor}", stand_in(f"full_{sensor}")) for sensor in ("ot128", "qt128")]
    for title, model in (*models, ("Demo model", DEMO)):
        options = "--model", model, "--backend", "cpu", *FAST, "--json", "--quiet"
        command = FRNET, "verify", *sweeps, *options
        report = run_json(*command, check=False, FRNET_FAST_PRODUCTS="integer")
        shares = ", ".join(f"{sweep['agreement']:.2%}" for sweep in report["sweeps"])
        is_met = report["agreement"] >= LEAST_AGREEMENT
        yield title, shares, f"{LEAST_AGREEMENT:.0%}: {verdict(is_met)}"
