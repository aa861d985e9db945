"""Notes the sweeps and labels that a run has read, so that it does not go on with others."""

import hashlib
import json
import os
from argparse import Namespace
from collections.abc import Collection
from pathlib import Path

from frnet import _native
from frnet.train.recordings import find_inputs

NOTES = "sources.json"
# This much of each end of a file is hashed: all of a sweep, and of a bag what is quick to read.
END_BYTES = 32 << 20


def note_sources(options: Namespace, work: Path, read: Collection[str]) -> None:
    """Of an input that is not among those `read`, only the sizes count."""
    hashed = {Path(name).absolute() for name in read}
    notes = {
        str(file): [file.stat().st_size, digest(file) if source in hashed else None]
        for file, source in source_files(options).items()
    }
    (work / NOTES).write_text(json.dumps(notes))


def changed_source(options: Namespace, work: Path, started: float) -> str | None:
    """The first file that has changed, come or gone since the run in `work` read its inputs."""
    files = source_files(options)
    if not (work / NOTES).exists():  # the first release noted nothing
        return next((str(file) for file in files if file.stat().st_mtime > started), None)
    notes = {Path(name): note for name, note in json.loads((work / NOTES).read_text()).items()}
    if come_or_gone := notes.keys() ^ files.keys():
        return str(min(come_or_gone))
    for file, (size, hashed) in notes.items():
        if file.stat().st_size != size or (hashed and digest(file) != hashed):
            return str(file)
    return None


def source_files(options: Namespace) -> dict[Path, Path]:
    """Each file of the inputs and of their labels, with the sweep or the bag that it belongs to."""
    found: dict[Path, Path] = {}
    for path, _ in find_inputs([*options.inputs, *(options.validate or [])], options.out).values():
        source = path.absolute()
        files = sorted(source.iterdir()) if source.is_dir() else [source]
        if not options.teacher:
            files.append(_native.truth_path(source))
        found |= {file: source for file in files if file.is_file()}
    return found


def digest(path: Path) -> str:
    with path.open("rb") as file:
        hashed = hashlib.sha256(file.read(END_BYTES))
        file.seek(max(os.path.getsize(path) - END_BYTES, END_BYTES))
        hashed.update(file.read())
    return hashed.hexdigest()
