"""Trains a built-in model on generated streets, and writes its ONNX files.

Run `PYTHONPATH=python python -m frnet.train.demo --out FOLDER` in the repository's root.
"""

import argparse
from pathlib import Path

import torch

from frnet.train.checkpoint import Checkpoint
from frnet.train.demo.network import export
from frnet.train.demo.recipes import RECIPES
from frnet.train.demo.training import train


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=RECIPES, default="demo")
    parser.add_argument("--steps", type=int, help="by default, as many as the shipped model took")
    parser.add_argument("--seed", type=int, default=1, choices=range(1, 1000), metavar="1..999")
    parser.add_argument("--out", type=Path, required=True, metavar="FOLDER")
    parser.add_argument(
        "--force",
        action="store_true",
        help="replace the models in --out, and an earlier release's checkpoint",
    )
    args = parser.parse_args()
    recipe = RECIPES[args.model]
    if args.steps is not None:
        recipe = recipe._replace(steps=args.steps)
    for path in (args.out / name for name in recipe.files):
        if path.exists() and not args.force:
            parser.error(f"{path} exists; give another --out, or --force")
    args.out.mkdir(parents=True, exist_ok=True)

    torch.set_num_threads(1)  # more would make the sums, and so the weights, vary between runs
    torch.set_flush_denormal(True)
    checkpoint = args.out / f"checkpoint{args.model.removeprefix('demo')}_{args.seed}.pt"
    # Its weights come from another recipe, so going on from them would not give this seed's model.
    if args.force and checkpoint.exists() and Checkpoint.load(checkpoint).notes is None:
        print(f"--force discards {checkpoint}, which is an earlier release's")
        checkpoint.unlink()
    export(train(recipe, args.seed, checkpoint), recipe, args.out)
    checkpoint.unlink(missing_ok=True)


if __name__ == "__main__":
    main()
