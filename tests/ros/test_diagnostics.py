"""Statuses, timing topics, the queue and the clock."""

import os

import clouds
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from node_client import NAME, OUTPUTS
from rclpy.qos import ReliabilityPolicy
from rosgraph_msgs.msg import Clock

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR


def test_autowares_status_the_demo_warning_and_a_stall(start, scene):
    node = start({"max_allowed_processing_time_ms": 0.001})
    waiting = node.wait_for_status("processing_time_status", OK, "Waiting for the node")
    assert waiting.name == "lidar_frnet: processing_time_status"
    assert (waiting.hardware_id, waiting.values) == ("lidar_frnet", [])
    node.wait_for_status("frame_status", WARN, "No input cloud yet")

    node.connect()
    node.segment(clouds.to_message(scene))
    slow = node.wait_for_status("processing_time_status", WARN, "limit of 0.001000 ms by")
    assert [pair.key for pair in slow.values] == [
        "is_processing_time_ms_in_expected_range",
        "processing_time_ms",
        "is_consecutive_processing_delay_in_range",
        "consecutive_processing_delay_ms",
    ]
    node.wait_for_status("processing_time_status", ERROR, "consecutively exceeded")
    node.wait_for_status("frame_status", WARN, "Input stalled")
    *_, model = node.statuses["model_status"]
    assert model.level == WARN and "demo model" in model.message


def test_clouds_are_best_effort_by_default_and_ignored_without_a_subscriber(start, scene):
    node = start(reliable=False)
    node.connect(outputs=())
    topics = [f"{NAME}/output/pointcloud/{output}" for output in OUTPUTS]
    node.wait("the outputs", lambda: all(map(node.peer.count_publishers, topics)))
    endpoints = node.peer.get_subscriptions_info_by_topic(f"{NAME}/input/pointcloud")
    endpoints += [
        info for topic in topics for info in node.peer.get_publishers_info_by_topic(topic)
    ]
    assert [info.qos_profile.reliability for info in endpoints] == [
        ReliabilityPolicy.BEST_EFFORT
    ] * 4

    def is_counted():
        node.publisher.publish(clouds.to_message(scene[:10]))
        return node.values()["received"] != "0" and node.values()["pending"] == "0"

    node.wait("a cloud to be counted", is_counted)
    values = node.values()
    assert values["received"] == values["unsubscribed"] == values["dropped"]


@pytest.mark.parametrize("depth", [1, 12])
def test_a_burst_keeps_the_newest_clouds_in_order(start, scene, depth):
    node = start({"queue_depth": depth})
    node.connect(["segmentation"])
    burst = [clouds.to_message(scene, stamp_ns=number) for number in range(12)]
    for message in burst:
        node.publisher.publish(message)

    def numbers():
        return [message.header.stamp.nanosec for message in node.inbox["segmentation"]]

    node.wait("the last cloud", lambda: 11 in numbers())
    node.wait_for_counts(published=len(numbers()), pending=0)
    assert numbers() == sorted(set(numbers()))
    if depth == 1:
        assert int(node.values()["dropped"]) > 0
        node.wait_for_status("frame_status", WARN, "queue_depth")
    else:
        assert len(numbers()) == 12


def test_a_result_older_than_max_age_is_withheld(start, scene):
    node = start({"max_age_ms": 0.5})
    node.connect()
    node.publisher.publish(clouds.to_message(scene))
    node.wait_for_counts(received=1, late=1, dropped=1, published=0)
    node.wait_for_status("frame_status", ERROR, "max_age_ms")
    assert not any(node.inbox[output] for output in OUTPUTS)


def test_timing_topics_use_simulated_time(start, scene):
    messages = pytest.importorskip("autoware_internal_debug_msgs.msg")
    node = start({"use_sim_time": True, "max_age_ms": 100_000})
    stages = [f"processing_time/{stage}_ms" for stage in ("preprocess", "inference", "postprocess")]
    names = [*stages, "processing_time/total_ms", "cyclic_time_ms", "pipeline_latency_ms"]
    inboxes = {name: node.listen(messages.Float64Stamped, f"debug/{name}") for name in names}
    clock = node.peer.create_publisher(Clock, "/clock", 1)
    node.connect()
    node.wait(
        "the timing topics",
        lambda: all(node.peer.count_publishers(f"{NAME}/debug/{n}") for n in names),
    )

    # The second time is a jump back, as when a bag loops.
    for count, seconds in enumerate([5000, 20], 1):
        now = clouds.stamp(seconds * 10**9)
        node.wait(
            "the clock", lambda now=now: clock.publish(Clock(clock=now)) or node.node_time == now
        )
        node.segment(clouds.to_message(scene, stamp_ns=seconds * 10**9 - 250 * 10**6))
        node.wait("the timings", lambda: all(inboxes.values()))
        latest = {name: inbox.pop() for name, inbox in inboxes.items()}

        assert all(message.stamp == now for message in latest.values())
        assert latest["pipeline_latency_ms"].data == pytest.approx(250)
        assert 0 < sum(latest[name].data for name in stages) <= latest[names[3]].data
        assert latest["cyclic_time_ms"].data >= latest[names[3]].data
        node.wait_for_counts(published=count, late=0)


def test_auto_says_why_it_leaves_a_card_unused_and_still_labels(
    start, scene, tmp_path, monkeypatch
):
    """The card exists only for our own search. The real runtime starts, and does not find it."""
    (tmp_path / "dev/tenstorrent").mkdir(parents=True)
    (tmp_path / "dev/tenstorrent/3").touch()
    (tmp_path / "sys/class/tenstorrent/tenstorrent!3").mkdir(parents=True)
    (tmp_path / "sys/class/tenstorrent/tenstorrent!3/device").symlink_to("ffff:03:00.0")
    monkeypatch.setenv("FRNET_SYSTEM_ROOT", str(tmp_path))
    has_sdk = os.environ.get("FRNET_FEATURES") == "p150"
    reason = "runtime could not open the device" if has_sdk else "no p150 support"

    node = start({"p150.device_id": 3, "p150.timeout_ms": 7000})
    node.connect()
    assert node.segment(clouds.to_message(scene))["segmentation"].width >= len(scene)
    status = node.wait_for_status("model_status", WARN, reason)
    assert {pair.key: pair.value for pair in status.values}["backend"] == "cpu"
    assert reason in node.log() and "while other threads run" not in node.log()
    assert node.stop() == 0
