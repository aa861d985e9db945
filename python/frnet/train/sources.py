"""Notes the sweeps, labels and classes that a run reads, so that it does not go on with others."""

import hashlib
import json
import os
from argparse import Namespace
from pathlib import Path

from frnet import _native
from frnet.evaluate import Groups
from frnet.train.recordings import find_inputs

NOTES, GROUPS = "sources.json", "groups.sha256"
# This much of each end of a file is hashed: all of a sweep, and of a bag what is quick to read.
END_BYTES = 32 << 20


class Sources:
    """Each note is taken before its file is read, so a change during the reading also shows."""

    def __init__(self, options: Namespace) -> None:
        self.unread = source_files(options)
        self.sizes = {file: file.stat().st_size for each in self.unread.values() for file in each}
        self.hashes: dict[Path, str] = {}

    def note(self, source: Path) -> None:
        """For each sweep or bag that the run tries, even in vain. Of others, only sizes count."""
        for file in self.unread.pop(source.absolute(), []):
            self.hashes[file] = digest(file)

    def save(self, work: Path, groups: Groups | None) -> None:
        notes = {str(file): [size, self.hashes.get(file)] for file, size in self.sizes.items()}
        (work / NOTES).write_text(json.dumps(notes))
        if groups:
            (work / GROUPS).write_text(groups_digest(groups))


def changed_source(options: Namespace, work: Path, started: float) -> str | None:
    """The first file that has changed, come or gone since the run in `work` read its inputs."""
    files = [file for each in source_files(options).values() for file in each]
    if not (work / NOTES).exists():  # the first release noted nothing
        return next((str(file) for file in files if file.stat().st_mtime > started), None)
    notes = {Path(name): note for name, note in json.loads((work / NOTES).read_text()).items()}
    if come_or_gone := notes.keys() ^ files:
        return str(min(come_or_gone))
    for file, (size, hashed) in notes.items():
        if file.stat().st_size != size or (hashed and digest(file) != hashed):
            return str(file)
    return None


def have_groups_changed(options: Namespace, work: Path) -> bool:
    """A data set says its classes in files of its own, which are neither sweeps nor labels."""
    if not (work / GROUPS).exists():
        return False
    groups = Groups.of_data_set(inputs_of(options), options.classes)
    return groups_digest(groups) != (work / GROUPS).read_text()


def inputs_of(options: Namespace) -> list[Path]:
    found = find_inputs([*options.inputs, *(options.validate or [])], options.out)
    return [path for path, _ in found.values()]


def source_files(options: Namespace) -> dict[Path, list[Path]]:
    """For each sweep or bag, its files and those of its labels."""
    found = {}
    for source in map(Path.absolute, inputs_of(options)):
        files = sorted(source.iterdir()) if source.is_dir() else [source]
        if not options.teacher:
            files.append(_native.truth_path(source))
        found[source] = [file for file in files if file.is_file()]
    return found


def groups_digest(groups: Groups) -> str:
    return hashlib.sha256(ascii(groups.names).encode() + groups._native.by_true_id()).hexdigest()


def digest(path: Path) -> str:
    """A file that cannot be read is left out of the run, and has changed once it can be."""
    try:
        with path.open("rb") as file:
            hashed = hashlib.sha256(file.read(END_BYTES))
            file.seek(max(os.path.getsize(path) - END_BYTES, END_BYTES))
            hashed.update(file.read())
    except OSError:
        return "unreadable"
    return hashed.hexdigest()
