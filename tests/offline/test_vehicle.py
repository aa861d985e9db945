"""A bag of three sensors, labelled and merged in one pass."""

import numpy as np
import pytest
import rig
from conftest import frnet, frnet_json
from rig import MS, START, into_child, into_parent, pose

from frnet.testing import read_sweep

MOUNTINGS = {
    "top": pose(0.9, 0, 2),
    "left": pose(1, 1, 1.2, pitch=35, yaw=90),
    "right": pose(1, -1, 1.2, roll=180),
}
LAGS = {"top": 0, "left": 20 * MS, "right": 40 * MS}
METRES_A_SECOND = 10
WIDE_BOX = [("enabled", "true"), ("min_x", -99), ("min_y", -1.15), ("min_z", -99)]
WIDE_BOX += [("max_x", 6.1), ("max_y", 99), ("max_z", 3.1)]
PARAMETERS = """
/**:
  ros__parameters:
    onnx_path: demo
    sensor_model: qt128
    filter.ego_crop_box.enabled: false
    lidars:
      top: {topic: /top}
      left: {topic: /left, level: true}
      right: {topic: /right, level: true, output_frame: base_link}
"""


def vehicle_at(stamp):
    return pose(METRES_A_SECOND * (stamp - START) / 1e9)


@pytest.fixture(scope="module")
def drive(street, tmp_path_factory):
    """Three moments of a still street, of which `left` misses the second. Also gives the street."""
    folder = tmp_path_factory.mktemp("drive")
    world = into_parent(MOUNTINGS["top"], read_sweep(street)[::17])
    links = [("base_link", name, mounting) for name, mounting in MOUNTINGS.items()]
    messages = [(START, "/tf_static", rig.transforms(*links, ("top", "top", pose())))]
    for stamp in range(START - 100 * MS, START + 400 * MS, 70 * MS):
        messages.append(
            (stamp, "/tf", rig.transforms(("odom", "base_link", vehicle_at(stamp)), stamp=stamp))
        )
    for moment in range(3):
        for name, mounting in MOUNTINGS.items():
            stamp = START + moment * 100 * MS + LAGS[name]
            points = into_child(mounting, into_child(vehicle_at(stamp), world))
            if (moment, name) != (1, "left"):
                messages.append((stamp + 5 * MS, f"/{name}", rig.cloud(name, stamp, points)))
    (folder / "vehicle.yaml").write_text(PARAMETERS)
    return rig.write_bag(folder / "bag", messages), folder / "vehicle.yaml", world


def segment(drive, output, *options, status=0):
    return frnet("segment", drive[0], "-o", output, "--params", drive[1], *options, status=status)


def test_merged_clouds_hold_each_sensors_points_without_the_vehicles_motion(drive, tmp_path):
    output, world = tmp_path / "out.mcap", drive[2]
    result = segment(drive, output, "--obstacles", "--segmented", status=1)
    assert "lost `left` in 1 of 3 merged cloud(s)" in result.stdout
    assert "joins a frame to itself" in result.stderr

    own = {name: rig.read_clouds(output, f"/lidar_frnet/{name}/segmentation") for name in MOUNTINGS}
    assert [(len(clouds), clouds[0][0]) for clouds in own.values()] == [
        (3, "top"),
        (2, "left"),
        (3, "base_link"),
    ]
    merged = [
        rig.read_clouds(output, f"/lidar_frnet/{name}") for name in ["segmented", "obstacles"]
    ]
    for moment, sensors, (frame, stamp, segmented), (_, _, obstacles) in zip(
        range(3), [3, 2, 3], *merged, strict=True
    ):
        assert (frame, stamp) == ("base_link", START + moment * 100 * MS)
        seen = np.tile(into_child(vehicle_at(stamp), world), (sensors, 1))
        assert np.abs(rig.xyz(segmented) - seen[:, :3]).max() < 1e-4
        is_obstacle = ~np.isin(segmented["class_id"], [8, 11])
        assert 0 < is_obstacle.mean() < 1
        assert np.array_equal(rig.xyz(obstacles), rig.xyz(segmented)[is_obstacle])
        assert np.array_equal(obstacles["intensity"], np.floor(seen[is_obstacle, 3] + 0.5))

        top = segmented[: len(world)]
        largest = own["top"][moment][2]["probability"][: len(world)]
        assert np.all(top["probability"] >= largest) and np.any(top["probability"] > largest)
        # The least and the most entropy that 27 classes can have beside this largest probability.
        largest = largest.astype("f8").clip(max=1 - 1e-9)
        most = -largest * np.log(largest) - (1 - largest) * np.log((1 - largest) / 26)
        nats = top["entropy"] * np.log(27)
        assert np.all((nats >= -np.log(largest) - 1e-4) & (nats <= most + 1e-4))


SMALL = "--model", "demo", "--sensor", "qt128"


def test_a_file_or_a_bag_with_no_base_link_gives_obstacles_and_ground(street, tmp_path):
    points = read_sweep(street)[::17]
    points.tofile(tmp_path / "sweep.bin")
    joined = (START, "/tf_static", rig.transforms(("front", "rear", pose(-1))))
    sent = [(START, f"/{name}", rig.cloud(name, START, points)) for name in ("front", "rear")]
    both = "--obstacles", "--ground"
    lidars = "-p", "lidars.front.topic:=/front", "-p", "lidars.rear.topic:=/rear"
    for name, messages, options in [("one", sent[:1], ()), ("two", [*sent, joined], lidars)]:
        bag = rig.write_bag(tmp_path / name, messages)
        frnet("segment", bag, "-o", tmp_path / f"{name}.mcap", *both, *options, *SMALL)

    counts = []
    for name in "obstacles", "ground":
        frnet(
            "segment", tmp_path / "sweep.bin", "-o", tmp_path / f"{name}.npy", f"--{name}", *SMALL
        )
        in_file = rig.xyz(np.load(tmp_path / f"{name}.npy"))
        counts.append(len(in_file))
        for bag, expected in ("one", in_file), ("two", np.vstack([in_file, in_file - (1, 0, 0)])):
            [(frame, _, merged)] = rig.read_clouds(tmp_path / f"{bag}.mcap", f"/lidar_frnet/{name}")
            assert frame == "front"
            np.testing.assert_allclose(rig.xyz(merged), expected, atol=1e-5)
    assert min(counts) > 100 and 0.99 * len(points) < sum(counts) <= len(points)

    for output, options, words in [("a.npy", both, "either"), ("a.label", both[:1], "every point")]:
        refusal = frnet(
            "segment", tmp_path / "sweep.bin", "-o", tmp_path / output, *options, *SMALL, status=1
        )
        assert words in refusal.stderr


def test_a_missing_sensor_is_a_loss_and_one_sensor_can_be_chosen(drive, tmp_path):
    result = segment(drive, tmp_path / "a.mcap", "-p", "lidars.rear.topic:=/rear", status=1)
    assert "lost the sensor `rear`" in result.stdout
    segment(drive, tmp_path / "frames", "--format", "pcd", "--topic", "/left")
    assert [path.parent.name for path in (tmp_path / "frames").rglob("*.pcd")] == ["left"] * 2


def test_clouds_that_cannot_be_placed_are_refused_and_never_guessed(drive, tmp_path):
    result = segment(drive, tmp_path / "a.mcap", "-p", "lidars.top.sensor_frame:=roof", status=1)
    assert "refused 3" in result.stdout
    assert "no transform joins `top` to `roof`" in result.stderr
    result = segment(
        drive,
        tmp_path / "b.mcap",
        "--topic",
        "/top",
        "--obstacles",
        "-p",
        "merge.frame:=kit",
        status=1,
    )
    assert "no cloud could be merged" in result.stderr


def test_a_class_that_the_segmented_cloud_cannot_name_is_warned_of(drive, tmp_path):
    def log(name, *options):
        return segment(drive, tmp_path / f"{name}.mcap", "--no-strict", *options).stderr

    names = ["drivable_surface", "other_flat_surface", "sidewalk", "noise", "rack", *["car"] * 22]
    renamed = "-p", f"class_names:=[{','.join(names)}]"
    mapped = "-p", "segmented.classes:=[rack=INVALID]"
    assert "have the id INVALID: rack; give each" in log("a", "--segmented", *renamed)
    assert "INVALID" not in log("b", "--segmented", *renamed, *mapped)
    assert "INVALID" not in log("c", "--obstacles", *renamed)
    assert "INVALID" not in log("d", "--segmented")


@pytest.mark.parametrize(
    "command", [["bench", "--runs", "1", "--warmup", "0"], ["verify", "--against", "cpu"]]
)
def test_bench_and_verify_check_each_sensor_as_the_vehicle_runs_it(
    command, drive, street, tmp_path
):
    def points(report):
        return report["points"] if "points" in report else report["sweeps"][0]["points"]

    # The box is found through TF, `left` is levelled through it, and only `right` crops.
    options = [*command, "--params", drive[1], "--backend", "cpu"]
    options += ["--sweeps", "1"] if "verify" in command else []
    box = "filter.ego_crop_box"
    for name, value in WIDE_BOX:
        options += ["-p", f"lidars.right.{box}.{name}:={value}"]
    reports = frnet_json(*options, drive[0])["lidars"]
    assert set(reports) == set(MOUNTINGS)
    assert points(reports["right"]) < 0.9 * points(reports["left"])
    assert points(reports["left"]) == pytest.approx(points(reports["top"]), rel=0.05)

    assert points(frnet_json(*options, drive[0], "--topic", "/right")) == points(reports["right"])
    assert "with --topic" in frnet(*options, street, status=1).stderr


def test_plan_prices_a_sensors_sweep_as_the_vehicle_runs_it(drive):
    options = ["plan", drive[0], "--params", drive[1]]
    # Only TF says where this box is.
    cropping = [f"--param=lidars.right.filter.ego_crop_box.{key}:={it}" for key, it in WIDE_BOX]
    whole = frnet_json(*options, "--topic", "/right")["points"]
    assert frnet_json(*options, *cropping, "--topic", "/right")["points"] < 0.9 * whole
    first = frnet_json(*options, "--topic", f"/{next(iter(MOUNTINGS))}")["points"]
    assert frnet_json(*options, *cropping)["points"] == first
