"""Three LiDARs in one node, and the clouds that merge them."""

import clouds
import numpy as np
import pytest
import vehicle
from clouds import positions
from diagnostic_msgs.msg import DiagnosticStatus
from node_client import MAX_DELAY, NAME
from tf2_msgs.msg import TFMessage
from vehicle import LIDARS, MERGED, MOUNTS, Mount

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
SECOND, MILLISECOND = 10**9, 10**6
OWN = [f"{name}/segmentation" for name in LIDARS]
# FRNet's ids for the three kinds of ground and noise, then Autoware's for some of its classes.
REMOVED = [0, 1, 2, 25]
AUTOWARE_IDS = {0: 8, 1: 8, 2: 8, 3: 9, 4: 10, 5: 0, 9: 1, 17: 5}


@pytest.fixture(scope="module")
def sweeps(scenes):
    """For each sensor a sweep of its own size, clear of the crop box."""
    far = [scene[np.hypot(scene["x"], scene["y"]) > 6] for scene in scenes]
    return {"top": far[0], "left": far[1][::2], "right": far[0][::3]}


def moment(sweeps, stamp_ns, names=LIDARS):
    return {name: vehicle.cloud(name, sweeps[name], stamp_ns) for name in names}


def layout(message):
    fields = [(field.name, field.offset, field.datatype, field.count) for field in message.fields]
    assert (message.height, message.row_step) == (1, len(message.data))
    assert message.is_dense and not message.is_bigendian
    return message.point_step, fields


def test_the_merged_clouds_hold_each_sensors_measured_points_in_autowares_layouts(
    start_vehicle, sweeps, frnet, tmp_path
):
    node = start_vehicle({"publish_interpolated": True})
    node.connect([*MERGED, "ground", *OWN])
    sent = {}
    for number, name in enumerate(LIDARS, 1):
        points = clouds.with_layout(sweeps[name], clouds.XYZIRCAEDT)
        points["return_type"], points["channel"] = number, 300 + number
        sent[name] = vehicle.cloud(name, points, SECOND - 10 * number * MILLISECOND)
    node.send(sent)
    answers = node.take([*MERGED, "ground", *OWN])

    xyz = [("x", 0, 7, 1), ("y", 4, 7, 1), ("z", 8, 7, 1)]
    irc = [("intensity", 12, 2, 1), ("return_type", 13, 2, 1), ("channel", 14, 4, 1)]
    cpe = [("class_id", 12, 2, 1), ("probability", 16, 7, 1), ("entropy", 20, 7, 1)]
    assert layout(answers["obstacles"]) == layout(answers["ground"]) == (16, xyz + irc)
    assert layout(answers["segmented"]) == (24, xyz + cpe)
    for name in MERGED:
        header = answers[name].header
        assert (header.frame_id, header.stamp) == ("base_link", sent["right"].header.stamp)
    assert all(answers[f"{name}/segmentation"].header == sent[name].header for name in LIDARS)

    own = [clouds.to_points(answers[f"{n}/segmentation"])[: len(sweeps[n])] for n in LIDARS]
    labels = np.concatenate(own)
    places = np.concatenate([positions(sweeps[name]) + MOUNTS[name].position for name in LIDARS])
    segmented, obstacles = (clouds.to_points(answers[name]) for name in ("segmented", "obstacles"))
    np.testing.assert_allclose(positions(segmented), places, atol=1e-4)
    gained = segmented["probability"] - labels["probability"]
    assert gained.min() >= 0 and gained.max() > 0
    ground = positions(clouds.to_points(answers["ground"]))
    assert np.array_equal(ground, positions(segmented)[segmented["class_id"] == 8])
    assert 0 <= segmented["entropy"].min() < segmented["entropy"].max() <= 1
    for ours, autowares in AUTOWARE_IDS.items():
        assert np.all(segmented["class_id"][labels["class_id"] == ours] == autowares)

    kept = ~np.isin(labels["class_id"], REMOVED)
    numbers = np.repeat([1, 2, 3], [len(points) for points in own])
    assert np.array_equal(positions(obstacles), positions(segmented)[kept])
    assert np.array_equal(obstacles["return_type"], numbers[kept])
    assert np.array_equal(obstacles["channel"], 300 + numbers[kept])
    intensities = np.concatenate([sweeps[name]["intensity"] for name in LIDARS])
    assert np.array_equal(obstacles["intensity"], intensities[kept])

    # The tilted sensors' labels are those of an upright sensor only if the node has levelled them.
    for name, labelled in zip(["left", "right"], own[1:], strict=True):
        sweeps[name].tofile(tmp_path / f"{name}.bin")
        output = ["-o", tmp_path / f"{name}.label", "--label-ids", "model"]
        frnet("segment", tmp_path / f"{name}.bin", *output)
        upright = np.fromfile(tmp_path / f"{name}.label", "u4")
        assert np.mean(labelled["class_id"] == upright) >= 0.98


def test_a_sensor_dies_and_returns_and_every_frame_is_accounted_for(start_vehicle, sweeps):
    node = start_vehicle(
        {"merge.timeout_ms": 1000, "input_timeout_ms": 0, "lidars.left.input_timeout_ms": 300}
    )
    node.connect(["segmented"])

    def merged_width(messages):
        node.send(messages)
        return node.take(["segmented"])["segmented"].width

    def width_of(*names):
        return sum(len(sweeps[name]) for name in names)

    assert merged_width(moment(sweeps, SECOND)) == width_of(*LIDARS)
    node.statuses.clear()

    assert merged_width(moment(sweeps, 2 * SECOND, ["top", "right"])) == width_of("top", "right")
    status = node.wait_for_status("merge_status", WARN, "lack `left`")
    assert "`top`" not in status.message and "`right`" not in status.message
    stalled = node.wait_for_status("left/frame_status", WARN, "Input stalled")
    assert stalled.name == "lidar_frnet: left/frame_status"
    assert stalled.hardware_id == "lidar_frnet/left"

    # The cloud that was missed comes after all, and must not turn up in a later merged cloud.
    node.send(moment(sweeps, 2 * SECOND, ["left"]))
    node.wait_for_counts("left/frame_status", dropped=1, unsubscribed=0)

    broken = moment(sweeps, 3 * SECOND)
    broken["right"].point_step = 3
    assert merged_width(broken) == width_of("top", "left")
    node.wait_for_status("merge_status", WARN, "lack `right`: Cloud refused")

    assert merged_width(moment(sweeps, 4 * SECOND)) == width_of(*LIDARS)
    node.wait_for_status("merge_status", OK)
    missing = {"missing_top": 0, "missing_left": 1, "missing_right": 1}
    node.wait_for_counts("merge_status", published=4, incomplete=2, withheld=0, **missing)
    for name, (published, dropped, refused) in {
        "top": (4, 0, 0),
        "left": (3, 1, 0),
        "right": (3, 0, 1),
    }.items():
        counts = {"published": published, "dropped": dropped, "refused": refused}
        node.wait_for_counts(f"{name}/frame_status", received=4, pending=0, **counts)
    assert "lack `left`" in node.log() and "left: Input stalled" in node.log()
    assert not node.inbox["segmented"] and node.stop() == 0


def test_a_sensor_that_is_held_up_starves_no_other(start_vehicle, sweeps):
    node = start_vehicle(
        {"merge.timeout_ms": 200, "input_timeout_ms": 0, "lidars.left.tf_timeout_ms": 100_000}
    )
    node.connect(["segmented", *OWN])
    for number in range(1, 6):
        messages = moment(sweeps, number * SECOND)
        messages["left"].header.frame_id = "not_yet_mounted"
        node.send(messages)
        node.take(["top/segmentation", "right/segmentation"])

    assert node.take(["segmented"])["segmented"].width == len(sweeps["top"]) + len(sweeps["right"])
    node.wait_for_status("merge_status", WARN, "lack `left`")
    assert not node.inbox["left/segmentation"]

    node.publish_static(
        TFMessage(transforms=[MOUNTS["left"].transform("base_link", "not_yet_mounted")])
    )
    node.wait_for_counts("left/frame_status", received=5, pending=0, refused=0)
    assert node.take(["left/segmentation"])["left/segmentation"].header.stamp.sec == 1


def test_silence_and_a_merged_cloud_older_than_max_age_are_errors(start_vehicle, sweeps):
    node = start_vehicle(
        {
            "max_age_ms": 100,
            "lidars.top.max_age_ms": 0,
            "input_timeout_ms": 100,
            "merge.timeout_ms": 200,
        }
    )
    node.connect()
    node.wait_for_status("merge_status", ERROR, "Every sensor is silent")
    node.send(moment(sweeps, SECOND, ["top"]))
    node.wait_for_status("merge_status", ERROR, "older than max_age_ms")
    node.wait_for_counts("merge_status", published=0, withheld=1)
    assert not any(node.inbox[name] for name in MERGED)


def test_one_input_has_the_merged_clouds_too_and_keeps_its_own_without_tf(start, sweeps):
    node = start({MAX_DELAY: 100_000})
    node.connect(["segmentation"])
    obstacles = node.listen(clouds.PointCloud2, "output/obstacles")
    node.wait_for_counts("merge_status", subscribers=1)
    node.segment(vehicle.cloud("top", sweeps["top"], SECOND))
    node.wait_for_status("merge_status", ERROR, "`lidar_top` to `base_link`")
    assert not obstacles

    node.publish_static(
        TFMessage(transforms=[Mount((0, 0, 2)).transform("base_link", "lidar_top")])
    )
    answer = node.segment(vehicle.cloud("top", sweeps["top"], 2 * SECOND))["segmentation"]
    node.wait("the obstacles", lambda: obstacles)
    labelled = clouds.to_points(answer)
    expected = positions(labelled[~np.isin(labelled["class_id"], REMOVED)]) + (0, 0, 2)
    np.testing.assert_allclose(positions(clouds.to_points(obstacles[0])), expected, atol=1e-5)


def test_merged_clouds_take_the_concatenated_clouds_stamps_and_a_late_one_is_an_error(
    start, sweeps
):
    node = start({MAX_DELAY: 100_000, "merge.frame": "lidar_top"})
    obstacles = node.listen(clouds.PointCloud2, "output/obstacles")
    leader = node.peer.create_publisher(clouds.PointCloud2, f"{NAME}/input/concatenated", 10)
    node.connect([])
    node.wait_for_counts("merge_status", subscribers=1)
    points = sweeps["top"][::50]

    def offset_ms(periods_ahead):
        """Of the merged cloud's stamp, from a sweep that is 15 ms later than the concatenated."""
        start_ns = (1 + len(obstacles)) * SECOND
        for period in range(-4, periods_ahead + 1):
            leader.publish(vehicle.cloud("top", points[:1], start_ns + 100 * period * MILLISECOND))
        count = len(obstacles)
        node.segment(vehicle.cloud("top", points, start_ns + 15 * MILLISECOND))
        node.wait("the obstacles", lambda: len(obstacles) > count)
        return obstacles[-1].header.stamp.nanosec // MILLISECOND

    # Best effort loses what precedes discovery, and a busy machine may take the leader for silent.
    node.wait("the concatenated cloud's stamp", lambda: offset_ms(0) == 0)
    node.wait_for_counts("merge_status", published=len(obstacles), late=0)
    node.wait("a late one", lambda: offset_ms(1) == 0 and int(node.values("merge_status")["late"]))
    node.wait_for_status("merge_status", ERROR, "more than a period after the concatenated")


def test_interpolated_points_come_back_for_a_later_subscriber(start, sweeps):
    node = start({"publish_interpolated": True, MAX_DELAY: 100_000})
    obstacles = node.listen(clouds.PointCloud2, "output/obstacles")
    node.connect([])
    node.wait_for_counts("merge_status", subscribers=1)
    node.publish_static(
        TFMessage(transforms=[Mount((0, 0, 2)).transform("base_link", "lidar_top")])
    )
    node.segment(vehicle.cloud("top", sweeps["top"], SECOND))
    node.wait("the obstacles", lambda: obstacles)

    node.connect(["segmentation"])
    answer = node.segment(vehicle.cloud("top", sweeps["top"], 2 * SECOND))["segmentation"]
    node.wait("the next obstacles", lambda: len(obstacles) == 2)
    assert answer.width > len(sweeps["top"])
    assert bytes(obstacles[0].data) == bytes(obstacles[1].data)


def test_each_sensors_topics_and_parameters_can_be_found(start_vehicle):
    node = start_vehicle(
        {
            "lidars.rear.extrinsics": [-1, 0, 0.5, 0, 0, 3],
            "lidars.left.level": True,
            "lidars.right.level": True,
            "lidars.right.sensor_frame": "lidar_right",
        }
    )
    values = node.parameters()
    assert values["lidars.top.topic"] == LIDARS["top"]["topic"]
    assert (values["lidars.top.frustum_width"], values["lidars.left.frustum_width"]) == (1024, 256)
    assert (values["level"], values["lidars.left.level"]) == ("auto", True)
    assert (values["sensor_frame"], values["lidars.right.sensor_frame"]) == ("", "lidar_right")
    assert (values["merge.window_ms"], values["merge.fixed_frame"]) == (50.0, "")
    assert "sidewalk" in values["lidars.top.obstacles.remove"]
    assert values["lidars.rear.extrinsics"].endswith("0.5,0,0,0,1")

    log = node.log()
    assert f"rear: Input: {NAME}/input/rear/pointcloud" in log
    assert f"left: Outputs: {NAME}/output/left/segmentation" in log
    assert "seen from lidar_right, levelled at 2 m" in log and "unknown parameter" not in log
