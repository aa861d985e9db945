"""Trains a full-size network on generated streets: its speed, and what each precision keeps of it.

Run it after `pip install '.[train]'`, as `python benchmarks/training.py`. Other options, such as
`--device` and `--minutes`, go to `python -m frnet.train`.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

import frnet
from frnet.train import options
from frnet.train.card import processor
from frnet.train.run import Run
from frnet.train.streets import Streets

FULL_SIZE = "--sensor ot128 --width 128 --depths 3,4,6,3 --interpolation 128x4096"
PRECISIONS = "cpu:fast", "cuda:precise", "cuda:fast", "p150-emulated:precise", "p150-emulated:fast"
UNSEEN_STREETS = 2
WARM_UP_STEPS = 2


def write_streets(folder: Path, count: int) -> list[Path]:
    """With a classes file that gives each of their ids a class."""
    names = frnet.classes("demo").names
    streets = Streets(list(range(len(names))), 255, count)
    sweeps = [folder / f"{index}.bin" for index in range(count)]
    for index, sweep in enumerate(sweeps):
        points, targets = streets[index]
        points.tofile(sweep)
        targets[:, 0, 0].astype("<u4").tofile(sweep.with_suffix(".label"))
    groups = (f"{name}: {{truth: [{index}]}}\n" for index, name in enumerate(names))
    (folder / "classes.yaml").write_text("".join(groups))
    return sweeps


def print_speed(run: Run, steps: int) -> None:
    """Takes further steps, with no learning rate, of both shapes of batch."""
    trainer, device = run.trainer, run.device
    is_gpu = device.type == "cuda"
    sweeps = [trainer.syllabus.sweep(number) for number in range(8)]
    cells_per_sweep = np.mean([len(sweep.counts) for sweep in sweeps])
    name = torch.cuda.get_device_name(device) if is_gpu else processor()
    arithmetic = "bf16 and fp32" if trainer.is_mixed else "fp32"
    print(f"\n{name}, {arithmetic}, {torch.get_num_threads()} threads, {trainer.workers} workers")
    print("\n| Batches | A step | Sweeps a second | Waiting for batches |\n|---|---|---|---|")
    for title, shape in ("Early", trainer.early), ("Late", trainer.late):
        trainer.model.train(shape is trainer.early)
        for step in range(-WARM_UP_STEPS, steps):
            if step <= 0:
                if is_gpu:
                    torch.cuda.synchronize(device)
                started, waited, cells = time.perf_counter(), 0.0, 0
            asked = time.perf_counter()
            batch = trainer.batch(0, shape)
            waited += time.perf_counter() - asked
            cells += len(batch.means)
            loss = trainer.loss(batch)
            trainer.optimiser.step(loss, pace=0)
        if is_gpu:
            torch.cuda.synchronize(device)
        seconds = time.perf_counter() - started
        rate = cells / cells_per_sweep / seconds
        print(
            f"| {title} | {1000 * seconds / steps:,.0f} ms | {rate:.3g} | {waited / seconds:.0%} |"
        )
    if is_gpu:
        with torch.profiler.profile() as profile:
            for _ in range(steps):
                trainer.optimiser.step(trainer.loss(trainer.batch(0, trainer.late)), pace=0)
        print(profile.key_averages().table(sort_by="self_device_time_total", row_limit=15))


def print_precisions(model: Path, sweeps: list[Path], precisions: list[str]) -> None:
    def labels(backend: str, precision: str) -> np.ndarray:
        with frnet.FRNet.from_pretrained(
            model, backend=backend, precision=precision, check_pose=False
        ) as engine:
            return np.concatenate([engine(sweep, warn=False).labels for sweep in sweeps])

    exact = labels("cpu", "default")
    truth = np.concatenate([np.fromfile(each.with_suffix(".label"), "<u4") for each in sweeps])
    print(f"\nIn fp32, {np.mean(exact == truth):.1%} of the labels of unseen streets are right.")
    print("\n| Backend | Precision | Labels that equal fp32's |\n|---|---|---|")
    for backend, precision in (each.split(":") for each in precisions):
        if backend == "cuda" and not torch.cuda.is_available():
            kept = "There is no NVIDIA GPU here"
        else:
            kept = f"{np.mean(labels(backend, precision) == exact):.2%}"
        print(f"| {backend} | {precision} | {kept} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--streets", type=int, default=200, help="to train on")
    parser.add_argument("--timed-steps", type=int, default=10)
    parser.add_argument("--precisions", nargs="*", default=PRECISIONS, metavar="BACKEND:PRECISION")
    args, more = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sweeps = write_streets(folder, UNSEEN_STREETS + args.streets)
        (work := folder / "model").mkdir()
        words = [
            "--classes",
            folder / "classes.yaml",
            "--out",
            work,
            "--holdout",
            0,
            "--no-check-pose",
        ]
        sys.argv[1:] = map(str, [*sweeps[UNSEEN_STREETS:], *words, *FULL_SIZE.split(), *more])
        run = Run(options.parse(), work)
        run.train()
        run.finish()
        print(f"Trained for {run.steps:,} steps.")
        print_speed(run, args.timed_steps)
        print_precisions(run.model_file, sweeps[:UNSEEN_STREETS], args.precisions)


if __name__ == "__main__":
    main()
