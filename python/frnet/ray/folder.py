"""`frnet segment FOLDER`, spread over a cluster."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import Any

from tqdm.auto import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from frnet._keywords import as_words
from frnet._native import Job
from frnet.ray.clusters import cluster
from frnet.ray.needs import Needs
from frnet.ray.pool import Pool
from frnet.ray.report import Report

WRITTEN = ("labelled", "skipped")


def label_folder(
    folder: str | os.PathLike[str],
    output: str | os.PathLike[str],
    arguments: Sequence[str] = (),
    *,
    actors: int | None = None,
    threads: int = 1,
    gpus_per_actor: float = 0,
    resources: Mapping[str, float] | None = None,
    retries: int = 2,
    progress: bool = True,
    **options: Any,
) -> Report:
    """Labels each cloud and bag of `folder` into `output`, exactly as `frnet segment` does.

    Every node must see both folders, and the model, at the same paths. An input that fails is in
    the report, and stops no other. It runs within `frnet.ray.cluster()`.

    Args:
        arguments: Words for the command, such as `["-p", "filter.classes:=[car]"]`.
        actors: How many engines run. By default, as many as the cluster has room for.
        threads: The threads of each engine, and the CPUs that Ray sets aside for it.
        gpus_per_actor: The GPU that Ray sets aside for each actor: 1, or a share such as 0.5.
        resources: What else each actor takes, such as `{"TTNPU": 1}` for a p150.
        retries: How often an input is tried again, after it failed or its actor died.
        progress: Whether to show a progress bar.
        options: The command's options, or the model's keywords: `format="las"`, `crop=False`.

    Raises:
        TypeError: A keyword is unknown, or its value is of the wrong kind.
        ValueError: An option is wrong, or no node has room for an actor.
        RuntimeError: No actor could open its engine.
    """
    if isinstance(arguments, str):
        raise TypeError("give `arguments` as a list of words")
    if retries < 0 or (actors is not None and actors < 1):
        raise ValueError("give 1 or more actors, and 0 or more retries")
    needs = Needs(threads, gpus_per_actor, resources or {})
    words = [os.path.abspath(folder), "--output", os.path.abspath(output), *arguments]
    words += as_words(options | {"threads": threads})
    job = Job(words)
    items, listing_warnings = job.items()
    report = Report()
    for warning in [*job.warnings, *listing_warnings]:
        report.warn(warning)
    if not items:
        return report

    with cluster(), progress_bar(len(items), progress) as bar:
        size = actors or needs.room_in_cluster()
        pool = Pool(words, job.identity, needs.actor_options(), retries, report)
        with closing(pool.run(items, size)) as entries:
            for entry in entries:
                report.add(entry)
                bar.update()
    job.remove_abandoned_files()
    report.inputs.sort(key=lambda entry: entry["input"].split(os.sep))
    check_outputs_are_here(report)
    return report


@contextmanager
def progress_bar(total: int, is_shown: bool) -> Iterator[tqdm]:
    """Keeps the command's log lines from tearing the bar."""
    loggers = [logger for logger in [logging.getLogger("frnet")] if logger.handlers]
    bar = tqdm(total=total, unit="input", disable=not is_shown)
    with bar, logging_redirect_tqdm(loggers):
        yield bar


def check_outputs_are_here(report: Report) -> None:
    written = [entry["output"] for entry in report.inputs if entry["status"] in WRITTEN]
    if unseen := [path for path in written if not os.path.exists(path)]:
        report.warn(
            f"{len(unseen)} output(s), such as {unseen[0]!r}, are not visible from this machine; "
            "check that every node shares the output folder"
        )
