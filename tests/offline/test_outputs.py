"""Each format that the command writes, opened by a reader that is not ours."""

import csv

import laspy
import numpy as np
import pytest
from conftest import frnet
from plyfile import PlyData
from pypcd4 import PointCloud

MODEL = ("--model", "demo", "--sensor", "qt128")
STAMP = 1_700_000_000_123_456_789
FIELDS = [("x", "f4"), ("y", "f4"), ("z", "f4"), ("intensity", "f4"), ("ring", "u2"), ("t", "u8")]
ROAD_COLOUR = (255, 0, 255)


def open_ply(path):
    vertices = PlyData.read(path)["vertex"].data
    return {name: vertices[name] for name in vertices.dtype.names}


def open_las(path):
    las = laspy.read(path)
    names = ["x", "y", "z", *las.point_format.dimension_names]
    return {name: np.asarray(las[name]) for name in names}


def open_csv(path):
    with path.open(newline="") as file:
        names, *rows = csv.reader(file)
    return dict(zip(names, np.array(rows).T, strict=True))


def open_npy(path):
    array = np.load(path)
    return {name: array[name] for name in array.dtype.names}


OPEN = {"ply": open_ply, "las": open_las, "csv": open_csv, "npy": open_npy}


@pytest.fixture(scope="module")
def sweep(street, tmp_path_factory):
    """Part of the street with a ring and a time in nanoseconds. Its second point is missing."""
    points = np.fromfile(street, "f4").reshape(-1, 4)[::23]
    points[1, :3] = np.nan
    rows = np.arange(len(points), dtype="u8")
    path = tmp_path_factory.mktemp("sweep") / "sweep.npy"
    np.save(path, np.rec.fromarrays([*points.T, rows % 128, rows + STAMP], dtype=FIELDS))
    return path


@pytest.fixture(scope="module")
def labelled(sweep):
    """The sweep's labelled cloud, as pypcd4 reads the .pcd."""
    frnet("segment", sweep, "-o", sweep.with_suffix(".pcd"), *MODEL)
    return PointCloud.from_path(sweep.with_suffix(".pcd")).pc_data


@pytest.mark.parametrize("extension", OPEN)
def test_each_format_has_the_fields_of_the_pcd(extension, sweep, labelled, tmp_path):
    path = tmp_path / f"labelled.{extension}"
    frnet("segment", sweep, "-o", path, *MODEL)
    columns = OPEN[extension](path)
    assert labelled.dtype.names == ("x", "y", "z", "class_id", "probability")
    assert len(set(labelled["class_id"])) > 1
    for name in labelled.dtype.names:
        rounding = 0.000501 if extension == "las" and name in "xyz" else 0
        values = columns[name].astype("f8" if rounding else labelled[name].dtype)
        np.testing.assert_allclose(values, labelled[name], rtol=0, atol=rounding)


@pytest.mark.parametrize("extension", OPEN)
def test_kept_fields_come_out_exactly_with_a_row_for_each_point(extension, sweep, tmp_path):
    path = tmp_path / f"kept.{extension}"
    frnet("segment", sweep, "-o", path, "--keep-fields", *MODEL)
    columns = OPEN[extension](path)
    if extension == "ply":
        columns["t"] = columns["t_high"].astype("u8") << 32 | columns["t_low"]
    if extension == "las":
        assert np.flatnonzero(columns["withheld"]).tolist() == [1]
        columns["intensity"] = columns["input_intensity"]
    else:
        assert np.isnan(columns["x"].astype("f4")[1])
    source = np.load(sweep)
    for name in ["intensity", "ring", "t"]:
        np.testing.assert_array_equal(columns[name].astype(source[name].dtype), source[name])
    assert np.flatnonzero(columns["class_id"].astype("u1") == 255).tolist() == [1]


@pytest.mark.parametrize(("extension", "full"), [("ply", 255), ("las", 65535)])
def test_points_have_their_class_colour(extension, full, sweep, labelled, tmp_path):
    path = tmp_path / f"coloured.{extension}"
    frnet("segment", sweep.with_suffix(".pcd"), "--use-labels", "-o", path)
    columns = OPEN[extension](path)
    colours = np.column_stack([columns["red"], columns["green"], columns["blue"]]) / full * 255
    is_road = labelled["class_id"] == 0
    assert is_road.any()
    np.testing.assert_array_equal((colours == ROAD_COLOUR).all(axis=1), is_road)


def test_las_keeps_millimetres_on_a_map_and_every_class(tmp_path):
    classes = np.array([0, 12, 31, 32, 39], "u1")
    positions = np.array([391_234.567, 5_812_345.678, 34.5]) + np.arange(5)[:, None] * 10.001
    cloud = np.rec.fromarrays([*positions.T, classes], names="x,y,z,class_id")
    np.save(tmp_path / "map.npy", cloud)
    names = f"class_names:={['drivable_surface', *(f'c{k}' for k in range(39))]}"
    palette = f"palette:={[9] * 120}"
    options = ["--use-labels", "-p", names, "-p", palette]
    frnet("segment", "map.npy", "-o", "map.las", *options, cwd=tmp_path)
    las = laspy.read(tmp_path / "map.las")
    np.testing.assert_array_equal(las.classification, classes)
    np.testing.assert_allclose(las.xyz, positions, rtol=0, atol=1e-6)
    np.testing.assert_allclose(
        [las.header.mins, las.header.maxs], positions[[0, -1]], atol=1e-6, rtol=0
    )
    assert las.header.scales.tolist() == [0.001] * 3


def test_label_ids_are_translated_for_semantickitti(sweep, tmp_path):
    frnet("segment", sweep, "-o", tmp_path / "own.label", *MODEL)
    frnet("segment", sweep, "-o", tmp_path / "kitti.label", "--label-ids", "semantickitti", *MODEL)
    own, kitti = (np.fromfile(tmp_path / f"{name}.label", "<u4") for name in ["own", "kitti"])
    assert (own[1], kitti[1]) == (26, 0)
    assert [set(kitti[own == class_id]) for class_id in [0, 3]] == [{40}, {50}]
