"""A trained model's card, and the curves of its training."""

import csv
import os
import platform
import sys
from argparse import Namespace
from pathlib import Path
from typing import NamedTuple

from frnet.train.card_text import code, command_line, private_path
from frnet.train.record import Reading, Record, Scores
from frnet.train.shapes import Size
from frnet.train.survival import GENERATED, HELD_OUT, Check, coverage

MOST_RECORDINGS_NAMED = 12
CHART_WIDTH, CHART_HEIGHT = 520, 130


class Speed(NamedTuple):
    milliseconds: float
    points: int


def accuracy_name(options: Namespace) -> str:
    return "agreement with the teacher" if options.teacher else "accuracy"


def summary(scores: Scores, options: Namespace) -> str:
    accuracy = f"{accuracy_name(options)} {scores['accuracy']:.3f}"
    return f"held-out mean IoU {scores['mean_iou']:.3f}, {accuracy}"


def text(
    options: Namespace,
    record: Record,
    size: Size,
    scores: Scores | None,
    checks: list[Check],
    speed: Speed,
    device: str,
) -> str:
    known = record.description
    last = Reading(*record.readings[-1])
    threads = options.frame_threads or f"all {usable_threads()}"
    if options.teacher:
        labels = f"Model-labelled, by the teacher {record.origins['teacher']}"
    else:
        groups = named(options.classes, options) if options.classes else "their data set"
        labels = f"The sweeps' label files, in the groups of {groups}"
        if "labels" in record.origins:
            labels += f"; {record.origins['labels']}"
    start = "Random weights"
    if options.init:
        start = f"{record.origins['init']}, with {record.blend:g} of training's change to it"
    removed = ", ".join(map(code, known.get("obstacles.remove", [])))
    sensor = f"{known['model_height']} m high"
    if "trained_tilt_deg" in known:
        sensor += f", tilted by up to {known['trained_tilt_deg']:g} degrees"
    if known["intensity_scale"] != 1:
        sensor += f", intensity times {known['intensity_scale']:g}"
    facts = {
        "Network": f"FRNet of {size}, from {known['fov_up_deg']} to {known['fov_down_deg']} degrees",
        "Started from": start,
        "Labels": labels,
        "Trained on": f"{sweeps_of(record.training, options)}, "
        f"of {record.sweeps_found} that were given",
        "Held out": sweeps_of(record.held_out, options),
        "Training": f"{last.step:,} steps and {last.seconds / 60:.1f} minutes on {device}, "
        f"seed {options.seed}; see [the curves](curves.svg)",
        "Sensor": sensor,
        "Not obstacles": removed or "None; set `obstacles.remove`",
        "Speed": f"{speed.milliseconds:.1f} ms for {speed.points:,} points, pre-processing included, "
        f"on {threads} of the threads of {processor()}",
    }
    lines = [
        f"# {code(options.out.resolve().name)}",
        "",
        "Use it with `--model FOLDER`, or the node's `onnx_path`. Options that place or crop a cloud,",
        "such as `--level`, are no part of a model: give those of the command below again.",
        "The licences of its data and of the models named here may limit its use.",
        "",
        "| | |",
        "|---|---|",
        *(f"| {name} | {fact} |" for name, fact in facts.items()),
        "",
        *score_table(options, record, scores),
        "",
        *(check_table(record, checks) if options.init and not options.teacher else []),
        "```sh",
        command_line(["python", "-m", "frnet.train", *sys.argv[1:]]),
        "```",
    ]
    return "\n".join(lines) + "\n"


def named(path: str, options: Namespace) -> str:
    return code(private_path(path, [*options.inputs, *(options.validate or [])]))


def sweeps_of(examples: dict, options: Namespace) -> str:
    counts = examples["sweeps_by_recording"]
    listed = [f"{named(name, options)} ({count})" for name, count in counts.items()]
    listed = listed[:MOST_RECORDINGS_NAMED]
    if len(counts) > len(listed):
        listed.append(f"and {len(counts) - len(listed)} more recordings")
    return f"{sum(counts.values())} sweeps: {', '.join(listed)}" if counts else "Nothing"


def score_table(options: Namespace, record: Record, scores: Scores | None) -> list[str]:
    if scores is None:
        names = ", ".join(map(code, record.description["class_names"]))
        return [f"Nothing was held out, so no class was scored: {names}."]
    columns = {"Before": record.init_scores} if record.init_scores else {}
    columns["This model"] = scores

    def row(name: str, values: list[float]) -> str:
        return f"| {name} | {' | '.join(f'{value:.3f}' for value in values)} |"

    lines = [
        "Intersection over union on the held-out sweeps. A class that they lack is not scored."
    ]
    if options.teacher:
        lines.append("It is against the teacher's labels, and so no measure of accuracy.")
    elif options.init and options.blend is None:
        lines.append("They also chose among three blends, which can flatter the score a little.")
    if record.leak:
        lines.append(f"Other places will score lower, since {record.leak}.")
    lines += ["", f"| Class | {' | '.join(columns)} |", "|---" * (len(columns) + 1) + "|"]
    for name, iou in scores["iou"].items():
        if iou is None:
            lines.append(f"| {code(name)} {'| not scored ' * len(columns)}|")
        else:
            lines.append(row(code(name), [each["iou"][name] for each in columns.values()]))
    for name, key in ("Mean", "mean_iou"), (accuracy_name(options).capitalize(), "accuracy"):
        lines.append(row(name, [each[key] for each in columns.values()]))
    return lines


def check_table(record: Record, checks: list[Check]) -> list[str]:
    lines = [
        "Whether the model still finds what the starting model could. A class is lost if its IoU",
        f"has more than halved. Only the {HELD_OUT} show how well it is found. Training rehearses",
        f"{GENERATED}, so a class can pass there and still be lost on real sweeps.",
        "*Deleted* is the share of its points that are left out of `obstacles`.",
        "",
        "| Class | Checked on | Before | This model | Deleted before | Deleted now | |",
        "|---|---|---|---|---|---|---|",
    ]
    for name in record.description["class_names"]:
        own = [each for each in checks if each.name == name]
        for each in own:
            shares = each.deleted_before, each.deleted_after
            cells = [code(name), each.sweeps, f"{each.before:.3f}", f"{each.after:.3f}"]
            cells += ["" if share is None else f"{100 * share:.1f} %" for share in shares]
            lines.append(f"| {' | '.join(cells)} | {verdict(each, coverage(checks, name))} |")
        if not own:
            lines.append(
                f"| {code(name)} | nothing, for lack of points | | | | | **Not checked** |"
            )
    return [*lines, ""]


def verdict(check: Check, covering: set[str]) -> str:
    if check.is_lost():
        return "**Lost**"
    if not check.covers():
        return "Hardly found before" if covering else "**Not checked**: hardly found before"
    return "**Not checked on real sweeps**" if covering == {GENERATED} else ""


def usable_threads() -> int:
    """Only Linux can confine a process to some of the processors."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def processor() -> str:
    information = Path("/proc/cpuinfo")
    for line in information.read_text().splitlines() if information.exists() else []:
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.machine()


def write_curves(folder: Path, record: Record) -> None:
    readings = [Reading(*each) for each in record.readings]
    with (folder / "curves.csv").open("w", newline="") as file:
        rounded = ([value and round(value, 4) for value in each] for each in readings)
        csv.writer(file).writerows([Reading._fields, *rounded])

    titles = {"loss": "Loss", "mean_iou": "Held-out mean IoU", "accuracy": "Held-out accuracy"}
    charts: list[str] = []
    for key, title in titles.items():
        points = [(each.step, getattr(each, key)) for each in readings]
        if points := [point for point in points if point[1] is not None]:
            top = 30 + len(charts) * (CHART_HEIGHT + 50)
            charts.append(f'<g transform="translate(60 {top})">{chart(title, points)}</g>')
    (folder / "curves.svg").write_text(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{CHART_WIDTH + 80}" '
        f'height="{10 + len(charts) * (CHART_HEIGHT + 50)}" font-family="sans-serif" font-size="12">'
        f'<rect width="100%" height="100%" fill="white"/>{"".join(charts)}</svg>\n'
    )


def chart(title: str, points: list[tuple[int, float]]) -> str:
    """One value against the step, in SVG."""
    last = max(points[-1][0], 1)
    low = min(value for _, value in points)
    high = max(max(value for _, value in points), low + 1e-3)
    line = " ".join(
        f"{CHART_WIDTH * step / last:.1f},{CHART_HEIGHT * (high - value) / (high - low):.1f}"
        for step, value in points
    )
    return (
        f'<text y="-8" font-weight="bold">{title}</text>'
        f'<rect width="{CHART_WIDTH}" height="{CHART_HEIGHT}" fill="none" stroke="silver"/>'
        f'<polyline points="{line}" fill="none" stroke="steelblue" stroke-width="2"/>'
        f'<g text-anchor="end"><text x="-6" y="10">{high:.3f}</text>'
        f'<text x="-6" y="{CHART_HEIGHT}">{low:.3f}</text>'
        f'<text x="{CHART_WIDTH}" y="{CHART_HEIGHT + 15}">step {last}</text></g>'
    )
