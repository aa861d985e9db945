"""What Ray sets aside for each actor."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import ray

# Ray counts every resource in these steps.
STEPS_IN_ONE = 10_000


@dataclass(frozen=True)
class Needs:
    threads: int
    gpus: float
    resources: Mapping[str, float]

    def __post_init__(self) -> None:
        if self.threads < 1:
            raise ValueError(f"threads is {self.threads}; give 1 or more")
        if not (self.gpus == 0 or 1 / STEPS_IN_ONE <= self.gpus <= 1):
            raise ValueError(
                f"gpus_per_actor is {self.gpus}; an actor uses one GPU, so give 1, a share such as "
                "0.25, or 0"
            )

    def actor_options(self) -> dict[str, Any]:
        return {"num_cpus": self.threads, "num_gpus": self.gpus, "resources": dict(self.resources)}

    def room_in_cluster(self) -> int:
        room = sum(self.room_in(node["Resources"]) for node in ray.nodes() if node["Alive"])
        if not room:
            raise ValueError(
                f"no node has {self.amounts()} for an actor; ask for less, or give the number of "
                "actors to wait for nodes that are yet to join"
            )
        return room

    def room_in(self, node: Mapping[str, float]) -> int:
        room = min(node.get(name, 0) / amount for name, amount in self.amounts().items())
        if self.gpus:
            # A share is never spread over two GPUs.
            room = min(room, node.get("GPU", 0) * math.floor(1 / self.gpus))
        return int(room)

    def amounts(self) -> dict[str, float]:
        amounts = {"CPU": self.threads, "GPU": self.gpus, **self.resources}
        return {name: amount for name, amount in amounts.items() if amount}
