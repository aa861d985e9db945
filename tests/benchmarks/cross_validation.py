"""What fine-tuning gains on sequences that it has not seen, and how much that varies.

Run it after `pip install '.[train]'`, as `python benchmarks/cross_validation.py SEQUENCE...`.
Other options, such as `--steps` and `--rate`, go to `python -m frnet.train`.
"""

import argparse
import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import frnet
from frnet.evaluate import Groups, evaluate
from frnet.train import options
from frnet.train.run import Run

BEFORE, CHOSEN = "Before", "After"


def models_of(
    training: list[Path], args: argparse.Namespace, more: list[str]
) -> Iterator[tuple[str, Path]]:
    """Runs the command's own steps. It holds out some of `training`, to choose its blend."""
    with tempfile.TemporaryDirectory() as work:
        words = ["--init", args.init, "--classes", args.classes, "--out", work, *more]
        sys.argv[1:] = [*map(str, training), *words]
        run = Run(options.parse(), Path(work))
        run.train()
        run.finish()
        lost = ", ".join(each.name for each in run.lost) or "nothing"
        print(f"{run.steps} steps, blend {run.record.blend:g}, lost {lost}", file=sys.stderr)
        yield CHOSEN, run.model_file
        for blend in args.blends:
            run.score(blend)
            yield f"`--blend {blend:g}`", run.model_file


def ious(confusion: NDArray[np.int64]) -> NDArray[np.float64]:
    """NaN for a class with no true point."""
    hits, points = confusion.diagonal(), confusion.sum(1)
    unions = points + confusion.sum(0)[: len(points)] - hits
    return np.where(points, hits / np.maximum(unions, 1), np.nan)


def print_table(heading: Iterable[str], rows: Iterable[Iterable[str]]) -> None:
    columns = list(heading)
    print(f"\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    for row in rows:
        print(f"| {' | '.join(row)} |")


def report(confusions: dict[str, dict[str, NDArray[np.int64]]], names: list[str]) -> None:
    """By model, then by sequence. A sequence's mean leaves out pedestrians, whom most lack."""
    common = [name != "pedestrian" for name in names]
    means = {
        model: np.array([np.nanmean(ious(each)[common]) for each in by_sequence.values()])
        for model, by_sequence in confusions.items()
    }
    print_table(
        ["Mean IoU on", *confusions[BEFORE]],
        ([model, *(f"{mean:.3f}" for mean in means[model])] for model in (BEFORE, CHOSEN)),
    )
    rows = []
    for model, by_sequence in confusions.items():
        gains = (means[model] - means[BEFORE]).tolist()
        spread = f"{statistics.mean(gains):+.3f} ± {statistics.stdev(gains):.3f}"
        spread += f", from {min(gains):+.3f} to {max(gains):+.3f}"
        pooled = ious(np.sum(list(by_sequence.values()), 0))
        rows.append([model, *(f"{iou:.3f}" for iou in pooled), "" if model == BEFORE else spread])
    print_table(["Pooled IoU", *map(str.capitalize, names), "A sequence's gain"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("sequences", type=Path, nargs="+", help="folders of labelled sweeps")
    parser.add_argument("--folds", type=int, default=4, help="each leaves every nth sequence out")
    parser.add_argument("--init", default="demo")
    parser.add_argument("--classes", default="semantickitti")
    parser.add_argument("--blends", type=float, nargs="+", default=[], help="score these too")
    args, more = parser.parse_known_args()
    if not 2 <= args.folds <= len(args.sequences):
        parser.error("give --folds from 2 to the number of sequences")

    confusions: dict[str, dict[str, NDArray[np.int64]]] = defaultdict(dict)

    def score(name: str, model: Path | str, sequences: list[Path]) -> None:
        with frnet.FRNet.from_pretrained(model, backend="cpu", threads=1) as engine:
            for each in sequences:
                confusions[name][str(each)] = evaluate(engine, each, args.classes).confusion

    for fold in range(args.folds):
        unseen = args.sequences[fold :: args.folds]
        score(BEFORE, args.init, unseen)
        for name, model in models_of([s for s in args.sequences if s not in unseen], args, more):
            score(name, model, unseen)
    ordered = {name: dict(sorted(each.items())) for name, each in confusions.items()}
    report(ordered, Groups(args.classes).names)


if __name__ == "__main__":
    main()
