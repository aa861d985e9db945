"""Cloud files as other programs write them, read through the command."""

import resource
import zipfile

import laspy
import numpy as np
import pytest
from conftest import frnet, frnet_json

RANDOM = np.random.default_rng(1)


def some_points(count=200):
    """Whole millimetres and whole intensities, which every format holds."""
    positions = RANDOM.integers(-40_000, 40_000, (count, 3)) / 1000
    return np.column_stack([positions, RANDOM.integers(0, 256, count)])


def assert_reads_as(path, points):
    report = frnet_json("info", path)
    assert report["points"] == len(points)
    means = [report[f"mean_{name}"] for name in ["x", "y", "z", "intensity"]]
    np.testing.assert_allclose(means, points.mean(axis=0), rtol=0, atol=1e-6)


def las_of(points, point_format):
    las = laspy.create(point_format=point_format)
    las.add_extra_dim(laspy.ExtraBytesParams("echo", "i2", scales=[0.5], offsets=[7]))
    las.add_extra_dim(laspy.ExtraBytesParams("class_id", "u1"))
    las.header.scales = [0.001] * 3
    las.header.offsets = [100, -200, 3]
    las.x, las.y, las.z = points[:, :3].T
    las.intensity = points[:, 3].astype("u2")
    return las


@pytest.mark.parametrize("extension", ["las", "laz"])
@pytest.mark.parametrize("point_format", range(11))
def test_every_las_point_format_gives_its_fields(point_format, extension, tmp_path):
    points = some_points()
    las = las_of(points, point_format)
    names = {*las.point_format.dimension_names} & {
        *("return_number", "number_of_returns", "classification", "user_data", "point_source_id"),
        *("scan_angle", "scan_angle_rank", "gps_time", "red", "green", "blue", "nir", "echo"),
    }
    for name in sorted(names):
        las[name] = RANDOM.integers(1, 8, len(points))
    las.write(tmp_path / f"a.{extension}")
    frnet("segment", f"a.{extension}", "--use-labels", "-o", "a.npy", cwd=tmp_path)
    read = np.load(tmp_path / "a.npy")
    for name in ["x", "y", "z", "intensity", *names]:
        np.testing.assert_allclose(read[name], np.asarray(las[name]), atol=1e-9, err_msg=name)


@pytest.mark.parametrize("point_format", [1, 6])
def test_a_laz_of_several_chunks_is_read_whole(point_format, tmp_path):
    points = some_points(100_001)
    las_of(points, point_format).write(tmp_path / "a.laz")
    assert_reads_as(tmp_path / "a.laz", points)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_npz_may_keep_intensity_apart(save, tmp_path):
    points = some_points()
    others = {"pose": np.eye(4), "sensor": "qt128", "notes": {"day": 1}}
    save(tmp_path / "a.npz", xyz=points[:, :3], intensity=points[:, 3].astype("u1"), **others)
    assert_reads_as(tmp_path / "a.npz", points)


@pytest.mark.parametrize("delimiter", [" ", ",", ";", "\t"])
@pytest.mark.parametrize("header", ["", "x y z intensity"])
def test_text_from_savetxt_is_read(delimiter, header, tmp_path):
    points = some_points()
    np.savetxt(tmp_path / "a.txt", points, delimiter=delimiter, header=header)
    assert_reads_as(tmp_path / "a.txt", points)


def test_an_npz_that_really_unpacks_to_a_huge_cloud_is_refused_in_little_memory(tmp_path):
    header = {"descr": "<f4", "fortran_order": False, "shape": (10_000_000, 4)}
    with (
        zipfile.ZipFile(tmp_path / "a.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("points.npy", "w") as member,
    ):
        np.lib.format.write_array_header_1_0(member, header)
        for _ in range(160):
            member.write(bytes(1_000_000))

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (100 << 20, 100 << 20))

    refusal = frnet("info", tmp_path / "a.npz", status=1, preexec_fn=cap, timeout=20)
    assert "which no sweep does" in refusal.stderr
