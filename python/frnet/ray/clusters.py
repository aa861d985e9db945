"""Joins the user's cluster, or runs one that nothing beyond this machine can reach or notice."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import ray
from ray._private import ray_constants
from ray._private.node import Node
from ray._private.services import get_ray_address_from_environment

from frnet._environment import environment_variable


@contextmanager
def cluster(**options: Any) -> Iterator[None]:
    """Connects to Ray for the length of a `with` block, unless it is connected already.

    It joins the cluster of `RAY_ADDRESS` or `ray start`. If there is none, it runs one that listens
    only on loopback and contacts no other host.

    Args:
        options: Keywords of `ray.init`, such as `num_cpus=4`.
    """
    if ray.is_initialized():
        yield
        return
    address = options.pop("address", None) or get_ray_address_from_environment(None, None)
    is_ours = address in (None, "local")
    with start_on_loopback(options) if is_ours else ray.init(address, **options):
        yield


def start_on_loopback(options: dict[str, Any]) -> Any:
    """Ray has no public setting for this. If it renames these, the start fails and opens nothing."""
    # Finding a TPU would make Ray ask Google's metadata address about it.
    options = options | {"resources": {"TPU": 0, **(options.get("resources") or {})}}
    with (
        # Ray's mode for macOS, in which every process binds to loopback. Ray reads the variable on
        # import, so only its child processes will see it.
        environment_variable(ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR, "0"),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        # Without a dashboard this process only gathers usage statistics. Even when those are off,
        # it asks three clouds' metadata addresses where it runs.
        patch.object(Node, "start_api_server"),
    ):
        return ray.init("local", **options | {"include_dashboard": False})
