"""Any mounting and any frame give the upright sweep's labels, with no option.

With -s, the tests on public sweeps print what a wrong pose costs, and what the obstacles keep.
"""

import json
from pathlib import Path

import numpy as np
import pytest
import rig
from conftest import DATA, frnet, public
from rig import MS, START, into_child, into_parent, option, pose

from frnet.testing import read_sweep

BUILT_IN = Path(__file__).parents[2] / "frnet_core/src/scores/built_in.json"
DEMO = ["--model", "demo", "--backend", "cpu"]
ROOF = pose(0.9, 0, 1.9)
PITCHED = pose(0.9, 0, 1.9, pitch=30)
INVERTED = pose(0.9, 0, 1.9, roll=180)
# The vehicle is here at the cloud's stamp, halfway between two transforms.
IN_MAP = pose(1200, -800, 35, yaw=40)
AROUND_THE_STAMP = {
    -50 * MS: pose(1199.5, -800, 35, yaw=39),
    50 * MS: pose(1200.5, -800, 35, yaw=41),
}
PEDESTRIANS = {"semantickitti": [30, 254], "pandaset": [30, 31]}
needs_data = pytest.mark.skipif(not DATA, reason="set FRNET_TEST_DATA to the public recordings")


def posed_bag(path, upright, frame, mounting):
    """The transforms are recorded well after the cloud."""
    in_vehicle = into_parent(ROOF, upright)
    points = {
        "lidar": upright if mounting is ROOF else into_child(mounting, in_vehicle),
        "base_link": in_vehicle,
        "map": into_parent(IN_MAP, in_vehicle),
    }[frame]
    later = START + 5000 * MS
    messages = [
        (START, "/points", rig.cloud(frame, START, points)),
        (later, "/tf_static", rig.transforms(("base_link", "lidar", mounting))),
    ]
    for offset, placed in AROUND_THE_STAMP.items():
        message = rig.transforms(("map", "base_link", placed), stamp=START + offset)
        messages.append((later - offset, "/tf", message))
    return rig.write_bag(path, messages), points.astype("f4")


def label(bag, *options):
    output = bag.with_suffix(".mcap")
    result = frnet("segment", bag, "-o", output, "--keep-fields", *DEMO, *options)
    [(frame, _, points)] = rig.read_clouds(output, "/lidar_frnet/segmentation")
    return points, frame, [line for line in result.stderr.splitlines() if "warning: " in line]


def check_every_pose(folder, sweep, *model):
    upright, _ = posed_bag(folder / "upright", sweep, "lidar", ROOF)
    expected = {}
    for level in [(), ("--level",)]:
        points, _, warnings = label(upright, *model, *level)
        assert warnings == []
        expected[level] = points["class_id"]

    for name, frame, mounting, option_for_it in [
        ("vehicle", "base_link", ROOF, ["--sensor-frame", "lidar"]),
        ("world", "map", ROOF, ["--sensor-frame", "lidar"]),
        ("pitched", "lidar", PITCHED, []),
        ("inverted", "lidar", INVERTED, []),
    ]:
        bag, given = posed_bag(folder / name, sweep, frame, mounting)
        levels = list(expected) if option_for_it else [("--level",)]
        points, _, _ = label(bag, *model, "-p", "check_pose:=false", "-p", "max_range:=1e6")
        figures = [np.mean(points["class_id"] == expected[()])]
        for options, level in [((), levels[0]), *(([*option_for_it, *it], it) for it in levels)]:
            points, output_frame, warnings = label(bag, *model, *options)
            figures.append(np.mean(points["class_id"] == expected[level]))
            assert figures[-1] >= 0.98
            assert (output_frame, warnings) == (frame, [])
            assert np.array_equal(rig.xyz(points), given[:, :3])
        print(name, "labels kept unchecked, with no option and with one:", np.round(figures, 4))


def test_a_generated_street_gets_the_same_labels_in_every_pose(street, tmp_path):
    check_every_pose(tmp_path, read_sweep(street)[::3], "--sensor", "qt128")


@pytest.mark.slow
@pytest.mark.parametrize("path", public("labelled/derived_pandaset_001_00.bin"))
def test_a_real_sweep_gets_the_same_labels_in_every_pose(path, tmp_path):
    check_every_pose(tmp_path, read_sweep(path))


def test_the_outputs_can_be_in_a_moving_frame(street, tmp_path):
    sweep = read_sweep(street)[::20]
    bag, _ = posed_bag(tmp_path / "bag", sweep, "lidar", PITCHED)
    points, frame, _ = label(bag, "--sensor", "qt128", "--level", "--output-frame", "map")
    assert frame == "map"
    assert (
        np.abs(rig.xyz(points) - into_parent(IN_MAP, into_parent(ROOF, sweep))[:, :3]).max() < 1e-3
    )


def test_a_file_in_millimetres_and_a_world_frame_is_placed_by_its_options(street, tmp_path):
    sweep = read_sweep(street)[::3]
    sensor = pose(300, -200, 12, pitch=20, yaw=70)
    np.save(tmp_path / "upright.npy", sweep)
    np.save(tmp_path / "world.npy", into_parent(sensor, sweep) * [1000, 1000, 1000, 1])

    def classes(name, *options):
        output = tmp_path / f"{name}.label"
        model = [*DEMO, "--label-ids", "model", "--sensor", "qt128", "--extrinsics", option(ROOF)]
        log = frnet("segment", tmp_path / f"{name}.npy", "-o", output, *model, *options).stderr
        assert "warning" not in log
        return np.fromfile(output, "<u4")

    placed = classes("world", "--unit-scale", 0.001, "--sensor-pose", option(sensor))
    assert np.mean(placed == classes("upright")) >= 0.98


@needs_data
@pytest.mark.slow
@pytest.mark.parametrize(
    ("dataset", "scale", "height"), [("semantickitti", 255, 1.73), ("pandaset", 1, 2.0)]
)
def test_obstacles_lose_the_ground_and_keep_the_vehicles(dataset, scale, height, tmp_path):
    paths = sorted(Path(DATA).glob(f"labelled/*{dataset}*.bin"))
    sweeps = [read_sweep(path) for path in paths]
    stamps = [START + 100 * MS * index for index in range(len(paths))]
    messages = [
        (t, "/points", rig.cloud("lidar", t, s)) for t, s in zip(stamps, sweeps, strict=True)
    ]
    mounting = pose(z=height)
    messages.append((START, "/tf_static", rig.transforms(("base_link", "lidar", mounting))))
    bag, output = rig.write_bag(tmp_path / "bag", messages), tmp_path / "out.mcap"
    frnet(
        "segment",
        bag,
        "-o",
        output,
        "--obstacles",
        "--no-crop",
        *DEMO,
        "--intensity-scale",
        scale,
    )

    def keys(positions):
        return np.ascontiguousarray(positions, "<f4").view("V12").ravel()

    clouds = rig.read_clouds(output, "/lidar_frnet/obstacles")
    kept = np.concatenate(
        [
            np.isin(keys(into_parent(mounting, sweep)[:, :3]), keys(rig.xyz(points)))
            for sweep, (_, _, points) in zip(sweeps, clouds, strict=True)
        ]
    )
    truth = np.concatenate(
        [np.fromfile(path.with_suffix(".label"), "<u4") & 0xFFFF for path in paths]
    )
    true_ids = dict(json.loads(BUILT_IN.read_text())["data_sets"][dataset]["groups"])
    groups = [true_ids["ground"], true_ids["vehicle"], PEDESTRIANS[dataset]]
    ground, vehicles, pedestrians = (kept[np.isin(truth, ids)].mean() for ids in groups)
    print(
        f"{dataset}: removed {1 - ground:.3f} of the ground; kept {vehicles:.3f} of vehicles",
        end="",
    )
    print(f" and {pedestrians:.3f} of pedestrians")
    assert 1 - ground >= 0.90
    assert vehicles >= 0.95
