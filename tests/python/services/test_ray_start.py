"""What Ray is told, judged by Ray's own functions. `ray.init` is a mock, so no cluster starts."""

import os
from contextlib import nullcontext
from unittest.mock import MagicMock, Mock

import pytest
import ray
from ray._private import services
from ray._private.accelerators import TPUAcceleratorManager
from ray._private.node import Node
from ray._private.resource_and_label_spec import ResourceAndLabelSpec

import frnet.ray
from frnet.ray.needs import Needs

NETWORK_ADDRESS = "192.0.2.7"


@pytest.fixture
def start(monkeypatch):
    """What `frnet.ray.cluster` would make Ray do, on a machine with a network and a TPU."""
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    monkeypatch.setattr(services, "find_bootstrap_address", lambda _: None)
    monkeypatch.setattr(services, "node_ip_address_from_perspective", lambda _: NETWORK_ADDRESS)
    monkeypatch.setattr(TPUAcceleratorManager, "get_current_node_num_accelerators", lambda: 4)
    start_api_server = Mock(return_value=(None, None))
    monkeypatch.setattr(services, "start_api_server", start_api_server)
    seen = {}

    def init(address, resources=None, **_):
        node = MagicMock(get_log_file_names=Mock(return_value=(None, None)))
        Node.start_api_server(node, include_dashboard=False, raise_on_failure=False)
        accelerator, _ = ResourceAndLabelSpec._get_current_node_accelerator(0, resources or {})
        seen.update(
            address=address,
            binds_to=services.get_node_ip_address(),
            asks_which_cloud=start_api_server.called,
            asks_about_tpu=accelerator is TPUAcceleratorManager,
        )
        return nullcontext()

    def start():
        environment = dict(os.environ)
        with frnet.ray.cluster():
            assert os.environ == environment
        return seen

    monkeypatch.setattr(ray, "init", init)
    return start


@pytest.mark.parametrize("variable", ["", "local"])
def test_our_own_cluster_binds_to_loopback_and_asks_no_metadata_address(
    start, monkeypatch, variable
):
    monkeypatch.setenv("RAY_ADDRESS", variable)
    quiet = {"asks_which_cloud": False, "asks_about_tpu": False}
    assert start() == {"address": "local", "binds_to": "127.0.0.1", **quiet}


def test_the_users_cluster_is_joined_with_ray_as_it_is(start, monkeypatch):
    as_it_is = {"binds_to": NETWORK_ADDRESS, "asks_which_cloud": True, "asks_about_tpu": True}
    monkeypatch.setattr(services, "find_bootstrap_address", lambda _: "192.0.2.1:6379")
    assert start() == {"address": "192.0.2.1:6379", **as_it_is}
    monkeypatch.setenv("RAY_ADDRESS", "ray://192.0.2.2:10001")
    assert start() == {"address": "ray://192.0.2.2:10001", **as_it_is}


def test_a_share_of_a_gpu_is_never_spread_over_two():
    node = {"CPU": 64, "GPU": 2}
    assert [Needs(1, gpus, {}).room_in(node) for gpus in (0, 0.1, 0.4, 1)] == [64, 20, 4, 2]
    assert Needs(1, 0.5, {}).room_in({"CPU": 64}) == 0
    for gpus in -1, 1.5, float("nan"):
        with pytest.raises(ValueError, match="gpus_per_actor"):
            Needs(1, gpus, {})
