"""Clouds in, clouds out."""

import clouds
import numpy as np
import pytest
from clouds import positions
from diagnostic_msgs.msg import DiagnosticStatus
from node_client import NAME, OUTPUTS
from rclpy.serialization import serialize_message
from visualization_msgs.msg import Marker

MARKER = "debug/ego_crop_box_marker"


def fields(message):
    return [(field.name, field.offset, field.datatype) for field in message.fields]


@pytest.mark.parametrize("interpolated", [False, True])
def test_every_autoware_layout_gives_the_commands_labels(
    start, scene, frnet, tmp_path, interpolated
):
    scene.tofile(tmp_path / "in.bin")
    layout = "--interpolated" if interpolated else "--no-keep-fields"
    frnet("segment", tmp_path / "in.bin", "-o", tmp_path / "out.pcd", layout)
    expected = (tmp_path / "out.pcd").read_bytes().split(b"DATA binary\n", 1)[1]

    node = start({"publish_interpolated": True} if interpolated else {})
    node.connect()
    for layout, written_as in [
        (clouds.XYZI, clouds.XYZI),
        (clouds.XYZIRC, clouds.XYZIRC),
        (clouds.XYZIRCAEDT, clouds.XYZIRCAEDT),
        (clouds.XYZIRADRT, clouds.XYZIRADRT),
        (clouds.XYZIRADRT_ALIGNED, clouds.XYZIRADRT),
    ]:
        points = clouds.with_layout(scene, layout)
        for name in layout.names[4:]:
            points[name] = np.arange(len(points)) % 200 + 1
        sent = clouds.to_message(points, "top", 1_500_000_000)
        outputs = node.segment(sent)

        for message in outputs.values():
            assert message.header == sent.header
            assert (message.height, message.row_step) == (1, len(message.data))
        segmentation = outputs["segmentation"]
        assert fields(segmentation)[3:] == [("class_id", 12, 2), ("probability", 13, 7)]
        assert bytes(segmentation.data) == expected
        assert (segmentation.width > len(scene)) == interpolated

        filtered = clouds.to_points(outputs["filtered"])
        assert filtered.dtype == written_as
        measured = filtered
        if interpolated:
            measured = (
                filtered[filtered[layout.names[-1]] > 0] if len(layout) > 4 else filtered[:100]
            )
        assert len(measured) > 0
        assert set(measured.tolist()) <= set(points.tolist())


def test_colours_and_filter_follow_the_labels(start, scene):
    node = start({"filter.class_probability_threshold": 0.5})
    node.connect()
    outputs = node.segment(clouds.to_message(scene))
    labelled, coloured, kept = (clouds.to_points(outputs[name]) for name in OUTPUTS)

    assert np.array_equal(positions(labelled), positions(scene))
    assert np.array_equal(positions(coloured), positions(scene))
    road = labelled["class_id"] == 0
    assert 0 < road.sum() < len(scene)
    assert np.array_equal(coloured["rgb"].copy().view("u4") == 0xFF00FF, road)
    assert np.array_equal(kept, scene[~(road & (labelled["probability"] >= 0.5))])


def test_the_box_waits_for_a_chain_of_transforms(start, scene, mounting):
    node = start(box=True)
    markers = node.listen(Marker, MARKER)
    node.connect()
    node.wait("the marker topic", lambda: node.peer.count_publishers(f"{NAME}/{MARKER}"))
    # In base_link these are at (5, 0, 1), inside the box, and (1, 4, 1), outside it.
    probes = np.array([(0, -4, -1, 9), (4, 0, -1, 9)], clouds.XYZI)
    far = scene[np.hypot(scene["x"], scene["y"]) > 7]
    message = clouds.to_message(np.concatenate([probes, far]), "lidar", 7)

    node.publisher.publish(message)
    waiting = node.wait_for_status("frame_status", DiagnosticStatus.WARN, "base_link")
    assert "lidar" in waiting.message and "crop_box:=false" in waiting.message
    assert not node.inbox["segmentation"]

    node.publish_static(mounting)
    labelled = clouds.to_points(node.segment(message)["segmentation"])
    assert np.array_equal(positions(labelled), positions(np.concatenate([probes[1:], far])))

    node.wait("the marker", lambda: markers)
    marker = markers[0]
    assert (marker.header.frame_id, marker.header.stamp) == ("base_link", message.header.stamp)
    assert (marker.ns, marker.type, marker.scale.x) == ("ego_crop_box", Marker.LINE_LIST, 0.05)
    corners = np.array([(point.x, point.y, point.z) for point in marker.points])
    assert corners[:2] == pytest.approx(np.array([(6.1, 1.15, -0.1), (-1.53, 1.15, -0.1)]))
    assert corners[-2:] == pytest.approx(np.array([(6.1, -1.15, -0.1), (6.1, -1.15, 3.1)]))
    assert len(corners) == 24

    # Another sensor's cloud must not be cropped with this one's transform.
    message.header.frame_id = "unmounted"
    node.publisher.publish(message)
    node.wait_for_counts(received=3, published=1, refused=2)


def test_bad_clouds_are_refused_and_the_node_goes_on(start, scene):
    node = start()
    node.connect()
    good = clouds.to_message(scene)
    before = node.segment(good)

    bad = [clouds.to_message(scene) for _ in range(6)]
    bad[0].data = bad[0].data[:100]
    bad[1].fields = bad[1].fields[1:]
    bad[2].point_step = 0
    bad[3].fields[0].offset = 2**32 - 1
    bad[4].fields[2].datatype = 99
    bad[5].width = bad[5].height = 2**32 - 1
    for count, message in enumerate(bad, 1):
        node.publisher.publish(message)
        node.wait_for_counts(refused=count)
    assert node.statuses["frame_status"][-1].level != DiagnosticStatus.OK
    assert node.log().count("Cloud refused") == len(bad)

    assert node.segment(good) == before
    node.wait_for_counts(received=8, published=2, dropped=0, refused=6, pending=0)


def test_odd_but_valid_clouds_are_answered(start, scene):
    node = start()
    node.connect()
    for points, frame_id in [(scene[:1], ""), (scene[:1], "/a b/é")]:
        sent = clouds.to_message(points, frame_id, stamp_ns=0)
        answer = node.segment(sent)["segmentation"]
        assert (answer.header, answer.width) == (sent.header, len(points))


def driver_layout(step, *fields):
    """x, y and z, then each of `fields` as (name, type, offset)."""
    names, formats, offsets = zip(
        ("x", "f4", 0), ("y", "f4", 4), ("z", "f4", 8), *fields, strict=True
    )
    return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": step})


def test_what_drivers_send_gives_the_same_labels(start, scene):
    intensity = ("intensity", "f4", 12)
    ouster = [("intensity", "f4", 16), ("t", "u4", 20), ("reflectivity", "u2", 24)]
    ouster += [("ring", "u2", 26), ("ambient", "u2", 28), ("range", "u4", 32)]
    livox = [intensity, ("tag", "u1", 16), ("line", "u1", 17), ("timestamp", "f8", 18)]
    layouts = {
        "padded": driver_layout(32, intensity),
        "Ouster": driver_layout(48, *ouster),
        "Velodyne": driver_layout(18, intensity, ("ring", "u2", 16)),
        "Livox": driver_layout(26, *livox),
        "big-endian": clouds.XYZI.newbyteorder(">"),
    }
    sent = {name: clouds.to_message(clouds.with_layout(scene, t)) for name, t in layouts.items()}
    sent["big-endian"].is_bigendian = True
    sent["Velodyne"].row_step = 0
    sent["Ouster"].height, sent["Ouster"].width = 100, len(scene) // 100
    sent["Ouster"].row_step //= 100

    missing = np.array([(np.nan,) * 4, (np.inf, 1, 1, 1), (-0.0, 0, 0, 0)], clouds.XYZI)
    gappy = np.insert(scene, np.arange(0, len(scene), 2), np.resize(missing, len(scene) // 2))
    sent["missing returns"] = clouds.to_message(gappy)
    sent["missing returns"].is_dense = True

    node = start()
    node.connect(["segmentation"])
    expected = node.segment(clouds.to_message(scene))["segmentation"]
    for name, message in sent.items():
        answer = node.segment(message)["segmentation"]
        assert answer.data == expected.data and not answer.is_bigendian, name


def test_a_frame_id_that_is_not_utf_8_is_passed_on_unchanged(start, scene):
    latin_1 = b"lidar_arri\xe8re"
    stand_in = "x" * len(latin_1)
    sent = serialize_message(clouds.to_message(scene[:100], stand_in))
    node = start()
    node.connect(raw=True)
    for answer in node.segment(sent.replace(stand_in.encode(), latin_1)).values():
        assert answer[12:].startswith(bytes([len(latin_1) + 1, 0, 0, 0]) + latin_1 + b"\0")


def test_kept_fields_follow_the_input_even_when_a_name_is_repeated(start, scene):
    layout = np.dtype([*clouds.XYZI.descr, ("ring", "u2"), ("other", "u2")])
    points = clouds.with_layout(scene, layout)
    points["ring"], points["other"] = 3, 4
    points["x"][0] = np.nan
    sent = clouds.to_message(points)
    sent.fields[-1].name = "ring"

    node = start({"keep_fields": True})
    node.connect()
    kept = clouds.to_points(node.segment(sent)["segmentation"])
    assert kept.dtype.names[4:] == ("ring", "ring_2", "class_id", "probability")
    assert kept.view("u1").reshape(len(points), -1)[:, :20].tobytes() == points.tobytes()
    assert kept["class_id"][0] == 255 and kept["class_id"][1:].max() < 27
