"""How many labels of the emulated p150 agree with fp32, beside the Python port's precision policy.

    python -m benchmarks.p150_accuracy MODEL.onnx qt128 SWEEP... [--precision fast precise]

The fp32 labels are single-threaded ONNX Runtime's. The port's policy is written into the model's
graph and run the same way: convolutions take bf16 operands, point layers take two bf16 terms of
each operand in three products, and all else stays fp32. Its sums are IEEE, so it is spared the
matrix unit's own error, which the emulator has.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from pypcd4 import PointCloud

from frnet import oracle
from frnet.testing import read_sweep

# Multiplying by 2^16 + 1 and subtracting twice rounds fp32's 24 bits to bf16's 8 (Veltkamp).
SPLITTER = "bf16_splitter"


class PolicyWriter:
    """Copies a graph's nodes, with the operands of each product rounded."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []

    def add(self, operator: str, *inputs: str) -> str:
        output = f"policy_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output]))
        return output

    def rounded(self, value: str) -> str:
        scaled = self.add("Mul", value, SPLITTER)
        return self.add("Sub", scaled, self.add("Sub", scaled, value))

    def terms(self, value: str) -> tuple[str, str]:
        high = self.rounded(value)
        return high, self.rounded(self.add("Sub", value, high))

    def repeat(self, node: onnx.NodeProto, *inputs: str) -> str:
        output = self.add(node.op_type, *inputs)
        self.nodes[-1].attribute.extend(node.attribute)
        return output

    def copy(self, node: onnx.NodeProto) -> None:
        if node.op_type == "Conv":
            self.repeat(node, *map(self.rounded, node.input[:2]), *node.input[2:])
        elif node.op_type in ("MatMul", "Gemm"):
            (high, low), (weights_high, weights_low) = map(self.terms, node.input[:2])
            small = self.repeat(node, high, weights_low), self.repeat(node, low, weights_high)
            large = self.repeat(node, high, weights_high, *node.input[2:])
            self.add("Add", large, self.add("Add", *small))
        else:
            self.nodes.append(node)
            return
        self.nodes[-1].output[0] = node.output[0]


def with_port_policy(model: onnx.ModelProto) -> onnx.ModelProto:
    writer = PolicyWriter()
    for node in model.graph.node:
        writer.copy(node)
    changed = onnx.ModelProto()
    changed.CopyFrom(model)
    del changed.graph.node[:]
    changed.graph.node.extend(writer.nodes)
    changed.graph.initializer.append(numpy_helper.from_array(np.array(65537, "f4"), SPLITTER))
    return changed


def onnx_labels(model: Path, scan: oracle.Scan) -> NDArray[np.uint8]:
    return oracle.postprocess(oracle.infer(model, scan)).labels


def emulated_labels(model: Path, sweep: Path, precision: str) -> NDArray[np.uint8]:
    output = sweep.with_suffix(".pcd")
    command = [os.environ.get("FRNET_BIN", "frnet"), "segment", str(sweep), "-o", str(output), "-q"]
    options = ["--model", str(model), "--backend", "p150-emulated", "--precision", precision]
    subprocess.run([*command, *options, "--interpolated", "--no-check-pose"], check=True)
    return np.asarray(PointCloud.from_path(output).pc_data["class_id"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("sensor", choices=oracle.SENSORS)
    parser.add_argument("sweeps", type=Path, nargs="+", help="with intensity in 0..255")
    precisions = ["fast", "precise"]
    parser.add_argument("--precision", nargs="*", choices=precisions, default=precisions)
    args = parser.parse_args()

    columns = ["Sweep", "Points", "The port's policy", *(f"`{name}`" for name in args.precision)]
    print("|", " | ".join(columns), "|\n" + "|---" * len(columns) + "|")
    with tempfile.TemporaryDirectory() as folder:
        policy, copy = Path(folder, "policy.onnx"), Path(folder, "sweep.bin")
        onnx.save(with_port_policy(onnx.load(args.model)), policy)
        for sweep in args.sweeps:
            cloud = read_sweep(sweep)
            cloud.tofile(copy)
            scan = oracle.preprocess(cloud, oracle.SENSORS[args.sensor])
            expected = onnx_labels(args.model, scan)
            found = [onnx_labels(policy, scan)]
            found += [emulated_labels(args.model, copy, name) for name in args.precision]
            shares = " | ".join(f"{100 * np.mean(labels == expected):.2f} %" for labels in found)
            print(f"| {sweep.name} | {len(expected):,} | {shares} |", flush=True)


if __name__ == "__main__":
    main()
