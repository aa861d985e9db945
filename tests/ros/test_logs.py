"""What an operator can tell from the log, and from the statuses of several nodes."""

import re
import signal
import time

import clouds
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from node_client import NAME, uses_cyclone

WARN = DiagnosticStatus.WARN


def test_start_up_names_the_version_model_topics_and_box_and_why_nothing_comes(start):
    remaps = ["-r", "~/input/pointcloud:=/points", "-r", "~/output/pointcloud/filtered:=kept"]
    node = start({"input_timeout_ms": 100}, *remaps, box=True)
    node.wait_for_status("frame_status", WARN, "Nothing publishes /points.")
    log = node.log()
    assert re.search(r"frnet_node \d+\.\d+\.\d+ \(commit \S+\), as /lidar_frnet", log)
    assert re.search(r"Model: .*demo.* 128 x 256 .* cpu", log)
    assert "Input: /points (reliable)" in log
    assert f"{NAME}/output/pointcloud/visualization, /kept" in log
    assert "x -1.53 to 6.1, y -1.15 to 1.15 and z -0.1 to 3.1 m in base_link" in log
    assert "No input cloud yet. Nothing publishes /points." in log


def test_a_best_effort_driver_that_cannot_reach_a_reliable_node_is_named(start):
    node = start({"input_reliability": "reliable", "input_timeout_ms": 100}, reliable=False)
    node.wait_for_status("frame_status", WARN, "is published best effort; set input_reliability")


def test_a_silent_driver_that_offers_reliable_delivery_is_named(start):
    node = start({"input_reliability": "best_effort", "input_timeout_ms": 100})
    node.wait_for_status("frame_status", WARN, "set input_reliability to reliable")


def test_a_stall_and_heavy_dropping_are_logged(start, scene):
    node = start({"input_timeout_ms": 300})
    node.connect(["segmentation"])
    message = clouds.to_message(scene)

    def is_logged():
        for _ in range(10):
            node.publisher.publish(message)
        return "clouds were pushed out by newer ones" in node.log()

    node.wait("the dropping to be logged", is_logged)
    node.wait("the stall to be logged", lambda: "Input stalled." in node.log())
    node.spin_until(time.monotonic() + 0.5)
    assert node.log().count("Input stalled.") == 1


def test_two_frames_that_alternate_are_each_logged_once(start, scene):
    node = start({"queue_depth": 20}, box=True)
    node.connect()
    began = time.monotonic()
    for number in range(16):
        node.publisher.publish(clouds.to_message(scene[:10], f"lidar_{number % 2}"))
    node.wait_for_counts(refused=16)
    periods = 1 + (time.monotonic() - began) // 5
    assert 2 <= node.log().count("Cloud refused") <= 2 * periods


def test_clouds_that_the_middleware_loses_are_counted_where_it_numbers_them(start, scene):
    node = start(reliable=False)
    node.connect(["segmentation"])
    node.ping()
    before = node.fresh_values()
    if uses_cyclone():
        assert before["lost_in_middleware"] == "unknown"
        return

    # The subscription holds five clouds, so a burst to a node that is frozen overflows it.
    message, sent = clouds.to_message(scene[:1]), 0

    def counted(key):
        return int(node.values()[key]) - int(before[key])

    def send(count):
        nonlocal sent
        for _ in range(count):
            node.publisher.publish(message)
        sent += count

    def adds_up():
        # If a burst's end is lost too, only the number of a later cloud shows that.
        send(1)
        node.fresh_values()
        return counted("received") + counted("lost_in_middleware") == sent

    def is_loss_logged():
        node.process.send_signal(signal.SIGSTOP)
        send(200)
        node.process.send_signal(signal.SIGCONT)
        node.wait("the sum", adds_up)
        return "clouds were lost in the middleware" in node.log()

    node.wait("the loss to be logged", is_loss_logged)
    node.wait_for_status("frame_status", WARN, "lost in the middleware")


@pytest.mark.parametrize(("use_fqn", "prefix"), [(False, ""), (True, "/front/")])
def test_nodes_in_namespaces_can_be_told_apart(start, use_fqn, prefix):
    node = start({"diagnostic_updater.use_fqn": use_fqn}, "-r", "__ns:=/front")
    status = node.wait_for_status("model_status", WARN)
    assert status.name == f"{prefix}lidar_frnet: model_status"
    assert status.hardware_id == "/front/lidar_frnet"
