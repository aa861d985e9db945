"""Neither blindness nor age may reach a planner as a clear view."""

import signal
import time

import clouds
import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from node_client import MAX_DELAY, NAME, OUTPUTS
from sensor_msgs.msg import PointCloud2

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
SECOND = 10**9
# Beyond the default of MAX_DELAY.
TOO_LONG_S = 1.2


@pytest.fixture
def few(scene):
    """Labelled well within a second."""
    return scene[np.hypot(scene["x"], scene["y"]) > 7][::200]


def in_base_link(points, seconds):
    return clouds.to_message(points, "base_link", seconds * SECOND)


def listen_to_obstacles(node):
    inbox = node.inbox["obstacles"]
    node.peer.create_subscription(PointCloud2, f"{NAME}/output/obstacles", inbox.append, node.qos)
    node.wait_for_counts("merge_status", subscribers=1)
    return inbox


def test_a_cloud_without_usable_points_gives_no_output_and_no_ok(start, few):
    not_finite = few.copy()
    not_finite["x"] = np.nan
    in_the_box = np.array([(1, 0, 1, 9)], clouds.XYZI)
    blind = [not_finite, np.zeros(50, clouds.XYZI), few[:0], in_the_box]
    node = start({"input_timeout_ms": 0, MAX_DELAY: 100_000}, box=True)
    node.connect()

    node.publisher.publish(in_base_link(not_finite, 1))
    node.wait_for_status("frame_status", WARN, "no usable points")
    listen_to_obstacles(node)
    for count, points in enumerate(blind, 2):
        node.publisher.publish(in_base_link(points, count))
        node.wait_for_counts(refused=count, published=0)
    node.wait_for_status("merge_status", ERROR, "no usable points")

    node.publisher.publish(in_base_link(few, 9))
    firsts = node.take([*OUTPUTS, "obstacles"])
    assert {message.header.stamp.sec for message in firsts.values()} == {9}
    node.wait_for_counts("merge_status", published=1)


def test_a_repeated_cloud_is_as_old_as_its_first_copy(start, few):
    node = start({"input_timeout_ms": 0})
    node.connect(["segmentation"])
    node.segment(in_base_link(few, 1))
    node.segment(in_base_link(few[1:], 1))
    node.wait_for_status("frame_status", WARN, "stamps stand still")

    node.spin_until(time.monotonic() + TOO_LONG_S)
    node.segment(in_base_link(few[1:], 1))
    node.wait_for_status("frame_status", ERROR, "repeated one cloud")
    obstacles = listen_to_obstacles(node)
    node.segment(in_base_link(few[1:], 1))
    node.wait_for_counts("merge_status", published=0, withheld=1)
    assert not obstacles and "repeated one cloud" in node.log()

    node.segment(in_base_link(few, 2))
    node.statuses.clear()
    node.wait_for_status("frame_status", OK)


def test_points_that_stand_still_or_are_nearly_all_missing_are_never_ok(start, few):
    node = start({"input_timeout_ms": 0})
    node.connect(["segmentation"])
    node.segment(in_base_link(few, 1))
    node.spin_until(time.monotonic() + TOO_LONG_S)
    node.segment(in_base_link(few, 2))
    node.wait_for_status("frame_status", WARN, "points stand still")

    node.segment(in_base_link(np.concatenate([few[:1], np.zeros(100, few.dtype)]), 3))
    node.wait_for_status("frame_status", WARN, "Under 1 %")
    node.segment(in_base_link(few, 4))
    node.statuses.clear()
    node.wait_for_status("frame_status", OK)


def send_while_stopped(node, messages):
    node.process.send_signal(signal.SIGSTOP)
    for message in messages:
        node.publisher.publish(message)
    time.sleep(TOO_LONG_S)
    node.process.send_signal(signal.SIGCONT)


def test_a_wait_in_the_middleware_counts_towards_max_age(start, few):
    node = start({"max_age_ms": 1000})
    node.connect()
    send_while_stopped(node, [in_base_link(few, 1)])
    node.wait_for_counts(received=1, late=1, published=0)
    node.wait_for_status("frame_status", ERROR, "max_age_ms")


@pytest.mark.parametrize("is_raised", [False, True])
def test_old_merged_clouds_are_withheld_unless_a_replay_raises_the_limit(start, few, is_raised):
    node = start({"queue_depth": 5} | ({MAX_DELAY: 100_000} if is_raised else {}))
    node.connect(["segmentation"])
    obstacles = listen_to_obstacles(node)
    send_while_stopped(node, [in_base_link(few, seconds) for seconds in range(1, 6)])

    node.wait_for_counts(published=5)
    assert float(node.values()["age_ms"]) > 1000 * TOO_LONG_S
    if is_raised:
        node.wait("every merged cloud", lambda: len(obstacles) == 5)
        assert [message.header.stamp.sec for message in obstacles] == [1, 2, 3, 4, 5]
    else:
        node.wait_for_counts("merge_status", published=0, withheld=5)
        node.wait_for_status("merge_status", ERROR, f"older than {MAX_DELAY} (1000)")
        assert not obstacles
