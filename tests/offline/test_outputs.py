"""Each format that the command writes, opened by a reader that is not ours."""

import csv

import laspy
import numpy as np
import pytest
from conftest import frnet
from laspy.vlrs.known import WktCoordinateSystemVlr
from laspy.vlrs.vlrlist import VLRList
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


OPEN = {"ply": open_ply, "las": open_las, "laz": open_las, "csv": open_csv, "npy": open_npy}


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
    frnet("segment", sweep, "-o", sweep.with_suffix(".pcd"), "--no-keep-fields", *MODEL)
    return PointCloud.from_path(sweep.with_suffix(".pcd")).pc_data


@pytest.mark.parametrize("extension", OPEN)
def test_each_format_has_the_fields_of_the_pcd(extension, sweep, labelled, tmp_path):
    path = tmp_path / f"labelled.{extension}"
    frnet("segment", sweep, "-o", path, "--no-keep-fields", *MODEL)
    columns = OPEN[extension](path)
    assert labelled.dtype.names == ("x", "y", "z", "class_id", "probability")
    assert len(set(labelled["class_id"])) > 1
    for name in labelled.dtype.names:
        rounding = 0.000501 if extension in ("las", "laz") and name in "xyz" else 0
        values = columns[name].astype("f8" if rounding else labelled[name].dtype)
        np.testing.assert_allclose(values, labelled[name], rtol=0, atol=rounding)


@pytest.mark.parametrize("extension", OPEN)
def test_kept_fields_come_out_exactly_with_a_row_for_each_point(extension, sweep, tmp_path):
    path = tmp_path / f"kept.{extension}"
    frnet("segment", sweep, "-o", path, *MODEL)
    columns = OPEN[extension](path)
    if extension == "ply":
        columns["t"] = columns["t_high"].astype("u8") << 32 | columns["t_low"]
    if extension in ("las", "laz"):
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
    np.testing.assert_array_equal(las.classification, [11, *(64 + classes[1:])])
    np.testing.assert_array_equal(las.class_id, classes)
    np.testing.assert_allclose(las.xyz, positions, rtol=0, atol=1e-6)
    np.testing.assert_allclose(
        [las.header.mins, las.header.maxs], positions[[0, -1]], atol=1e-6, rtol=0
    )
    assert las.header.scales.tolist() == [0.001] * 3


SITE = np.array([391_234.5, 5_812_345.25, 34.5])
AT_THE_SITE = "--sensor-pose", ",".join(map(str, [*SITE, 0, 0, 0]))
WKT = 'PROJCS["a survey\'s own"]'


def write_survey(path, sweep, point_format):
    """The sweep on a map, in tenths of a millimetre, with a value in every field."""
    points = np.delete(np.load(sweep), 1)
    random = np.random.default_rng(0)
    las = laspy.create(point_format=point_format)
    las.header.scales = [0.0001, 0.0002, 0.00025]
    las.header.offsets = [391_000.12345, 5_812_000.5, -7]
    las.header.global_encoding.gps_time_type = laspy.header.GpsTimeType.STANDARD
    las.header.file_source_id = 77
    if point_format < 6:
        las.vlrs.append(WktCoordinateSystemVlr(WKT))
    else:
        las.evlrs = VLRList([laspy.VLR("other", 1, "", b"first"), WktCoordinateSystemVlr(WKT)])
    las.x, las.y, las.z = (points[axis] + at for axis, at in zip("xyz", SITE, strict=True))
    las.intensity = points["intensity"].astype("u2")
    for dimension in list(las.point_format.dimensions)[4:]:
        las[dimension.name] = random.integers(0, min(dimension.max, 90) + 1, len(points))
    las.gps_time = 3.1e8 + np.arange(len(points)) / 7e4
    las.write(path)
    return laspy.read(path)


@pytest.mark.parametrize(("point_format", "extension"), [(3, "las"), (8, "las"), (8, "laz")])
def test_a_survey_keeps_all_but_its_classes_and_colours(point_format, extension, sweep, tmp_path):
    source = write_survey(tmp_path / "survey.laz", sweep, point_format)
    frnet("segment", "survey.laz", "-o", f"out.{extension}", *AT_THE_SITE, *MODEL, cwd=tmp_path)
    las = laspy.read(tmp_path / f"out.{extension}")
    assert las.header.are_points_compressed == (extension == "laz")
    np.testing.assert_array_equal(las.xyz, source.xyz)
    for name in source.point_format.dimension_names:
        kept = f"input_{name}" if name in ("classification", "red", "green", "blue") else name
        np.testing.assert_array_equal(las[kept], source[name], err_msg=name)
    if point_format < 6:
        np.testing.assert_allclose(0.006 * las.scan_angle, source.scan_angle_rank, atol=0.003)
    [system] = las.header.vlrs.get("WktCoordinateSystemVlr")
    assert (system.string, las.header.file_source_id) == (WKT, 77)
    assert las.header.global_encoding.gps_time_type == laspy.header.GpsTimeType.STANDARD
    codes = np.asarray(las.classification)
    assert [set(codes[las.class_id == class_id]) for class_id in (0, 3, 5)] == [{11}, {6}, {69}]


@pytest.mark.parametrize("extension", ["las", "npy"])
@pytest.mark.parametrize("options", ["--no-keep-fields", "--filtered --without car"])
def test_no_option_rounds_a_surveys_coordinates(options, extension, sweep, tmp_path):
    source = write_survey(tmp_path / "survey.las", sweep, 6)
    path = tmp_path / f"out.{extension}"
    frnet("segment", tmp_path / "survey.las", "-o", path, *options.split(), *AT_THE_SITE, *MODEL)
    columns = OPEN[extension](path)
    rows = slice(None)
    if "--filtered" in options:
        rows = np.isin(source.gps_time, columns["gps_time"])
        assert 0 < rows.sum() < len(rows)
    np.testing.assert_array_equal(np.stack([columns[axis] for axis in "xyz"], 1), source.xyz[rows])


def test_points_that_are_moved_lose_their_coordinate_system(sweep, tmp_path):
    source = write_survey(tmp_path / "survey.las", sweep, 6)
    moved = "--extrinsics", "0,0,2,0,0,0", "--output-frame", "base_link", "--no-crop"
    frnet("segment", "survey.las", "-o", "out.las", *AT_THE_SITE, *moved, *MODEL, cwd=tmp_path)
    las = laspy.read(tmp_path / "out.las")
    np.testing.assert_allclose(las.xyz, source.xyz - SITE + [0, 0, 2], rtol=0, atol=0.000501)
    assert not las.header.vlrs.get("WktCoordinateSystemVlr")
    assert las.header.global_encoding.gps_time_type == laspy.header.GpsTimeType.STANDARD


def test_label_ids_are_translated_for_semantickitti(sweep, tmp_path):
    frnet("segment", sweep, "-o", tmp_path / "own.label", "--label-ids", "model", *MODEL)
    frnet("segment", sweep, "-o", tmp_path / "kitti.label", "--label-ids", "semantickitti", *MODEL)
    own, kitti = (np.fromfile(tmp_path / f"{name}.label", "<u4") for name in ["own", "kitti"])
    assert (own[1], kitti[1]) == (26, 0)
    assert [set(kitti[own == class_id]) for class_id in [0, 3]] == [{40}, {50}]
