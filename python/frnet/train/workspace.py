"""The output folder. Until a run ends, all that it writes is in a hidden folder there."""

import contextlib
import fcntl
import hashlib
import json
import logging
import os
import shutil
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from frnet import _model
from frnet.reference_model import SENSORS
from frnet.train.sources import changed_source, have_groups_changed

log = logging.getLogger("frnet.train")

# The model comes last, so that a folder with a model has the rest.
RESULTS = ("README.md", "curves.csv", "curves.svg", "ml_package_model.param.yaml", "model.onnx")
CHECKPOINT = "checkpoint.pt"
PACKAGE_FILES = "ml_package_*.param.yaml"
# A resumed run may change these.
FREE_OPTIONS = (
    "out",
    "force",
    "strict",
    "minutes",
    "steps",
    "rate",
    "blend",
    "device",
    "threads",
    "backend",
)


@contextlib.contextmanager
def workspace(options: Namespace) -> Iterator[Path]:
    """Gives the hidden folder, and removes it when all has gone well."""
    out: Path = options.out
    work = out / ".training"
    if out.exists() and not out.is_dir():
        raise ValueError(f"{out} is a file; give --out a folder")
    for name in (f"frnet_{sensor}.onnx" for sensor in SENSORS):
        if (out / name).exists():
            raise ValueError(
                f"{out} has a {name}, which --model would take in place of the new model; give "
                "another --out"
            )
    for option, model in ("--init", options.init), ("--teacher", options.teacher):
        if holds(out, model) or holds(work, model):
            raise ValueError(
                f"{out} holds the model of {option}, which a run must not change; give another --out"
            )
    refuse_to_replace(options, "give another --out, or --force")
    is_new = not out.exists()
    out.mkdir(parents=True, exist_ok=True)
    with locked(out):
        claim(options, work)
        try:
            yield work
        except (OSError, ValueError):
            # A mistake leaves nothing behind, unless there is training to go on from.
            if not (work / CHECKPOINT).exists():
                shutil.rmtree(work)
                if is_new:
                    out.rmdir()
            raise
        shutil.rmtree(work)


def holds(folder: Path, model: str | None) -> bool:
    """Whether one of the model's files is there, or is a link to a file there."""
    files = [file for file in model_files(model) if file.is_file()]
    homes = [home for file in files for home in (file.parent, file.resolve().parent)]
    return folder.is_dir() and any(map(folder.samefile, homes))


def publish(options: Namespace, work: Path) -> None:
    """Moves `RESULTS` out of the hidden folder."""
    refuse_to_replace(options, "move it and run the same command again, or add --force")
    for name in RESULTS:
        if (options.out / name).is_file():
            shutil.copymode(options.out / name, work / name)
        (work / name).replace(options.out / name)


def refuse_to_replace(options: Namespace, remedy: str) -> None:
    """Not even a model of ours, which took a while to make and cannot be made again exactly."""
    in_the_way = [name for name in RESULTS if os.path.lexists(options.out / name)]
    if in_the_way and not options.force:
        raise ValueError(f"{options.out} already has a {in_the_way[-1]}; {remedy}")


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ValueError(f"another run is writing {folder}; give another --out") from None
        except OSError:
            pass  # some network file systems have no locks
        yield
    finally:
        os.close(descriptor)


def claim(options: Namespace, work: Path) -> None:
    """Keeps what is in `work` only if the same command left it there, given the same files."""
    fixed = {name: value for name, value in vars(options).items() if name not in FREE_OPTIONS}
    hashes = source_hashes(options)
    text = json.dumps(fixed | hashes, default=os.path.abspath)
    now = json.loads(text)
    record = work / "options.json"
    before = json.loads(record.read_text()) if record.exists() else {}
    if not before and work.exists() and set(work.iterdir()) - {record.with_suffix(".partial")}:
        raise ValueError(f"{work} holds no run of this command; move it, or give another --out")
    changed = [name for name in now | before if now.get(name) != before.get(name)]
    # Until its first checkpoint, a run reads its inputs anew.
    has_trained = (work / CHECKPOINT).exists()
    if not changed and not has_trained:
        return
    if has_trained:
        if not changed:
            if source := changed_source(options, work, record.stat().st_mtime):
                why = f"but {source} has changed, come or gone since"
                remedy = "put the sweeps and labels back"
            elif have_groups_changed(options, work):
                why, remedy = "but its data set's classes have changed since", "put them back"
            else:
                return
        elif all(name in hashes for name in changed):
            why, remedy = f"but the files of {changed[0]} have changed since", "put them back"
        else:
            why = f"whose `{changed[0]}` was {before.get(changed[0], 'not given')!s:.200}"
            remedy = "repeat its command"
        found = f"{options.out} holds an unfinished run, {why}"
        if not options.force:
            raise ValueError(f"{found}; {remedy} to go on, or add --force to start again")
        log.warning("%s; --force discards its checkpoint and starts again", found)
    if work.exists():
        shutil.rmtree(work)
    work.mkdir()
    record.with_suffix(".partial").write_text(text)
    record.with_suffix(".partial").replace(record)


def source_hashes(options: Namespace) -> dict[str, list[str]]:
    """By option, of the files that decide what the classes and the labels are."""
    files = {
        "--classes": [Path(options.classes)] if options.classes else [],
        "--params": [Path(name) for name in getattr(options, "parameter_files", [])],
        "--init": model_files(options.init),
        "--teacher": model_files(options.teacher),
    }
    return {
        option: [hashlib.sha256(path.read_bytes()).hexdigest() for path in paths if path.is_file()]
        for option, paths in files.items()
    }


def model_files(model: str | None) -> list[Path]:
    """Those that the engine may read for it."""
    if model is None or model in _model.BUILT_IN:
        return []
    path = Path(os.path.expanduser(model))
    if path.is_dir():
        return sorted([*path.glob("*.onnx"), *path.glob(PACKAGE_FILES)])
    return [path, *sorted(path.parent.glob(PACKAGE_FILES))]
