"""The command's options."""

import argparse
import math
import re
from collections.abc import Callable
from pathlib import Path

from frnet import _arguments
from frnet._arguments import positive
from frnet.train.budget import DEFAULT_MINUTES, TUNING_STEPS
from frnet.train.shapes import DEFAULT_SIZE, NO_INTERPOLATION, PRESETS, Grid

MAX_GRID_SIDE = 4096


def within(low: float, high: float, kind: type = float) -> Callable[[str], float]:
    def number(text: str) -> float:
        try:
            value = kind(text)
        except ValueError:
            value = math.nan
        if not low <= value <= high:
            name = "a whole number" if kind is int else "a number"
            raise argparse.ArgumentTypeError(f"give {name} from {low} to {high}")
        return value

    return number


def grid(text: str) -> Grid:
    match = re.fullmatch(r"(\d{1,9})x(\d{1,9})", text)
    if not match or not all(1 <= int(side) <= MAX_GRID_SIDE for side in match.groups()):
        raise argparse.ArgumentTypeError(
            f"give rows and columns of 1 to {MAX_GRID_SIDE}, such as 64x512"
        )
    return int(match[1]), int(match[2])


def interpolation(text: str) -> Grid:
    return NO_INTERPOLATION if text == "none" else grid(text)


def depths(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"[1-9]\d?(,[1-9]\d?){0,5}", text):
        raise argparse.ArgumentTypeError("give the blocks of 1 to 6 stages, such as 3,4,6,3")
    return tuple(map(int, text.split(",")))


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m frnet.train",
        usage="%(prog)s INPUT... --out FOLDER [--classes FILE | --teacher MODEL] [OPTION...]",
        description="Trains an FRNet on labelled sweeps, or on a teacher's labels. The result is a "
        "folder for --model. Run the same command again to go on after an interruption.",
    )
    add = parser.add_argument
    add("inputs", nargs="+", type=Path, metavar="INPUT", help="clouds, bags, or folders of them")
    add("--out", required=True, type=Path, metavar="FOLDER", help="where the model goes")
    add("--force", action="store_true", help="replace a model, or another command's unfinished run")
    add("--init", metavar="MODEL", help="start from this model, and not from random weights")
    add = parser.add_mutually_exclusive_group().add_argument
    add(
        "--classes",
        metavar="FILE",
        help="semantickitti, nuscenes, pandaset, or a file of the new classes (default: the data "
        "set's own, if it says them)",
    )
    add("--teacher", metavar="MODEL", help="learn this model's labels; the inputs need none")

    add = parser.add_argument_group("the data").add_argument
    add("--topic", help="the bags' cloud topic (default: their only one)")
    add(
        "--columns",
        type=lambda text: text if "," in text else within(3, 255, int)(text),
        metavar="N|NAMES",
        help="the floats of a point in a .bin, or the names of a file's unnamed columns",
    )
    add("--validate", nargs="+", type=Path, metavar="INPUT", help="hold these out of training")
    add(
        "--holdout",
        type=within(0, 0.5),
        default=0.15,
        metavar="SHARE",
        help="or else whole recordings with this share of the sweeps (default: %(default)s)",
    )
    add(
        "--max-sweeps",
        type=within(1, 10**9, int),
        default=2000,
        metavar="N",
        help="train on at most this many, evenly spread (default: %(default)s)",
    )
    add(
        "--strict",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="exit with status 1, after writing the model, if some input could not be read",
    )
    add("--no-augment", action="store_true", help="do not turn, mirror, scale or tilt the sweeps")

    presets = (
        f"{name} ({rows}x{columns}, {up:g} to {down:g})"
        for name, (up, down, (rows, columns)) in PRESETS.items()
    )
    about = f"by default those of --init, or else {DEFAULT_SIZE} and the sweeps' own view"
    add = parser.add_argument_group("the network's size and view", about).add_argument
    add(
        "--sensor",
        dest="preset",
        type=str.lower,
        choices=PRESETS,
        metavar="NAME",
        help=f"a grid, and a view in degrees: {', '.join(presets)}",
    )
    add("--width", type=within(2, 512, int), metavar="N", help="channels (released: 128)")
    add("--depths", type=depths, metavar="N,...", help="blocks in each stage (released: 3,4,6,3)")
    add("--grid", type=grid, metavar="ROWSxCOLUMNS", help="of the range image")
    add("--interpolation", type=interpolation, metavar="ROWSxCOLUMNS", help="to fill gaps, or none")
    add("--fov-up", type=within(0, 90), metavar="DEGREES")
    add("--fov-down", type=within(-90, 0), metavar="DEGREES")
    add(
        "--frame-ms",
        type=within(0.001, 1_000_000),
        metavar="MS",
        help="choose the largest size that labels a sweep in this time on this machine's CPU",
    )
    add("--frame-threads", type=positive, metavar="N", help="on this many threads (default: all)")

    add = parser.add_argument_group("the run").add_argument
    add(
        "--minutes",
        type=within(0.001, 1_000_000),
        help=f"the whole command's time (default: {DEFAULT_MINUTES:g}, unless --steps is given)",
    )
    add(
        "--steps",
        type=positive,
        metavar="N",
        help=f"stop after this many steps (default for fine-tuning on labels: {TUNING_STEPS}, or "
        "enough to see each sweep, unless --minutes is given)",
    )
    add("--seed", type=within(0, 2**32 - 1, int), default=0, metavar="N")
    add("--rate", type=within(0.001, 1000), default=1.0, help="multiplies the learning rates")
    add(
        "--blend",
        type=within(0.01, 1),
        metavar="SHARE",
        help="keep this share of the change to the weights of --init (default: all with --teacher; "
        "otherwise 0.5, or more if the held-out sweeps clearly favour it)",
    )
    add("--device", help="PyTorch's, such as cpu or cuda:1 (default: cuda if there is one)")
    _arguments.add_model_options(parser, without=("model", "sensor"))

    options = _arguments.parse(parser)
    if options.frame_ms and options.init:
        parser.error("--frame-ms chooses the size of a new network; leave it or --init out")
    if options.blend and not options.init:
        parser.error("--blend goes back towards the weights of --init; give that, or leave it out")
    return options
