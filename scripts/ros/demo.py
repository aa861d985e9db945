"""Starts the node on loopback, publishes sweeps to it and reports what comes back."""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import sweeps
from clouds import read_bin, to_message, to_points
from node_client import NO_BOX, RELIABLE, NodeClient, NodeError, node_command


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/demo", description=__doc__)
    add = parser.add_argument
    add("clouds", nargs="*", type=Path, help="KITTI .bin files; by default, generated streets")
    add("-p", dest="rules", action="append", default=[], metavar="NAME:=VALUE", help="a parameter")
    add("--save", type=Path, metavar="FOLDER", help="keep each segmentation cloud as N.npy")
    add("--timeout", type=float, default=300, metavar="SECONDS", help="for each sweep")
    arguments = parser.parse_args()
    for path in arguments.clouds:
        if path.suffix.lower() != ".bin" or not path.is_file() or path.stat().st_size % 16:
            parser.error(f"{path} is not a .bin file of float32 x, y, z and intensity")
    return arguments


def label(node: NodeClient, number: int, sweep: sweeps.Sweep) -> np.ndarray:
    message = to_message(sweep.points, stamp_ns=time.time_ns())
    start = time.monotonic()
    outputs = node.segment(message)
    round_trip_ms = (time.monotonic() - start) * 1000
    labelled = to_points(outputs["segmentation"])
    line = (
        f"Sweep {number}: {len(sweep.points):,} points in; {len(labelled):,} labelled and "
        f"{outputs['filtered'].width:,} kept by the filter, {round_trip_ms:.0f} ms later"
    )
    measured = labelled[: len(sweep.points)]
    if sweep.classes is not None and np.array_equal(measured["x"], sweep.points["x"]):
        line += f"; {np.mean(measured['class_id'] == sweep.classes):.1%} match the scene"
    print(line, flush=True)
    return labelled


def run(arguments: argparse.Namespace) -> None:
    inputs = [sweeps.Sweep(read_bin(path)) for path in arguments.clouds] or sweeps.generate(5)
    # Sweeps go one at a time, so silence between them is no fault.
    parameters = {"onnx_path": "demo", "input_timeout_ms": 0, **NO_BOX, **RELIABLE}
    rules = [word for rule in arguments.rules for word in ("-p", rule)]
    with NodeClient(node_command(parameters, *rules), True, arguments.timeout) as node:
        node.connect()
        names = node.parameters()["class_names"]
        print(node.log(), end="", file=sys.stderr)
        counts = np.zeros(len(names), int)
        for number, sweep in enumerate(inputs):
            labelled = label(node, number, sweep)
            counts += np.bincount(labelled["class_id"], minlength=len(names))
            if arguments.save:
                arguments.save.mkdir(parents=True, exist_ok=True)
                np.save(arguments.save / f"{number}.npy", labelled)
        node.wait_for_counts(published=len(inputs))

        print("\nPoints by class:")
        for class_id in np.argsort(-counts)[: np.count_nonzero(counts)]:
            print(f"  {names[class_id]:<22}{counts[class_id]:>10,}")
        print("\nDiagnostics:")
        for *_, status in node.statuses.values():
            print(f"  {('OK', 'WARN', 'ERROR')[status.level[0]]:<6}{status.name}: {status.message}")
        stages = ("preprocess_ms", "inference_ms", "postprocess_ms")
        print("  Last sweep:", ", ".join(f"{s} {float(node.values()[s]):.1f}" for s in stages))
        if (status := node.stop()) != 0:
            raise NodeError(f"the node exited with {status}:\n{node.log()}")
        print("\nThe node stopped cleanly.")


if __name__ == "__main__":
    try:
        run(parse_arguments())
    except NodeError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
