"""Hands inputs to actors as they come free, and replaces the actors that die.

Ray's own `ActorPool` and restarts would tie an input to an actor that may never be scheduled
again, and would not count an input's attempts.
"""

import os
from collections import deque
from collections.abc import Generator, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from frnet.ray.actor import Labeller
from frnet.ray.report import Report

# Ample for a card to close. An actor that takes longer is killed all the same.
CLOSING_SECONDS = 30


@dataclass
class Task:
    source: Path
    output: Path
    attempts: int = 0


@dataclass
class Worker:
    actor: Any
    failed_starts: int
    task: Task | None = None
    """None until the actor has started."""


@dataclass
class Pool:
    arguments: list[str]
    identity: str
    actor_options: dict[str, Any]
    retries: int
    report: Report

    def __post_init__(self) -> None:
        self.actor_class = ray.remote(Labeller).options(**self.actor_options)
        self.waiting: deque[Task] = deque()
        self.busy: dict[ray.ObjectRef, Worker] = {}
        self.idle: list[Worker] = []

    def run(
        self, items: Iterable[tuple[Path, Path]], size: int
    ) -> Generator[dict[str, Any], None, None]:
        """Gives each input's entry once it is labelled, or has used up its attempts."""
        self.waiting.extend(Task(source, output) for source, output in items)
        unfinished = len(self.waiting)
        try:
            for _ in range(min(size, unfinished)):
                self.start_worker()
            while unfinished:
                [reply], _ = ray.wait(list(self.busy))
                if entry := self.take(reply):
                    unfinished -= 1
                    yield entry
                self.hand_out()
        finally:
            self.stop_workers()

    def start_worker(self, failed_starts: int = 0) -> None:
        actor: Any = self.actor_class.remote()
        reply = actor.prepare.remote(self.arguments, os.getcwd(), self.identity)
        self.busy[reply] = Worker(actor, failed_starts)

    def hand_out(self) -> None:
        while self.waiting and self.idle:
            worker = self.idle.pop(0)
            worker.task = task = self.waiting.popleft()
            self.busy[worker.actor.label.remote(task.source, task.output)] = worker

    def take(self, reply: ray.ObjectRef) -> dict[str, Any] | None:
        """Deals with an actor's reply. Gives an entry if that settles an input."""
        worker = self.busy.pop(reply)
        task = worker.task
        try:
            entry = ray.get(reply)
        except RayTaskError as error:
            # Its model, its engine or the output folder will not open, which is no fault of the input.
            if task:
                self.waiting.appendleft(task)
            self.retire(worker, str(error.cause))
            return None
        except RayError as error:
            cause = " ".join(str(error).split())
            self.replace(worker, cause)
            return self.settle(task, lost_with_worker(task, cause)) if task else None
        self.idle.append(worker)
        return self.settle(task, entry) if task else None

    def settle(self, task: Task, entry: dict[str, Any]) -> dict[str, Any] | None:
        task.attempts += 1
        if entry["status"] == "failed" and task.attempts <= self.retries:
            # At the back, which gives a passing fault the most time to pass.
            self.waiting.append(task)
            return None
        return entry | {"attempts": task.attempts}

    def replace(self, worker: Worker, cause: str) -> None:
        failed_starts = 0 if worker.task else worker.failed_starts + 1
        if failed_starts > self.retries:
            return self.retire(worker, cause)
        # One that is only out of reach must not go on writing beside its successor.
        ray.kill(worker.actor)
        self.report.warn("an actor died, and was replaced")
        self.start_worker(failed_starts)

    def retire(self, worker: Worker, cause: str) -> None:
        ray.kill(worker.actor)
        if not self.busy and not self.idle:
            raise RuntimeError(f"no actor can label: {cause}")
        self.report.warn(f"an actor cannot label, so the others take its share: {cause}")

    def stop_workers(self) -> None:
        try:
            closing = [worker.actor.close.remote() for worker in self.idle]
            ray.wait(closing, num_returns=len(closing), timeout=CLOSING_SECONDS)
        finally:
            for worker in [*self.idle, *self.busy.values()]:
                ray.kill(worker.actor)


def lost_with_worker(task: Task, cause: str) -> dict[str, Any]:
    return {
        "input": str(task.source),
        "output": str(task.output),
        "status": "failed",
        "ok": False,
        "error": f"its actor died, perhaps for want of memory: {cause}",
        "lost": None,
        "warnings": [],
    }
