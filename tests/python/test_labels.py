"""The labels, the keywords and the saved files, against the command's."""

import os
import pickle
import warnings

import numpy as np
import pytest
from rig import BOX, BOX_OPTIONS
from support import DEMO, MOUNTING, ROOT, assert_equals_output, assert_same, command, segment

import frnet
from frnet import _native, _options

POSE = ",".join(map(str, MOUNTING))
BOXED = " ".join(BOX_OPTIONS)


@pytest.mark.parametrize(
    "keywords, options",
    [
        ({}, ""),
        ({"extrinsics": MOUNTING, **BOX}, f"--extrinsics {POSE} {BOXED}"),
        ({"extrinsics": MOUNTING, "crop": False, **BOX}, f"--extrinsics {POSE} {BOXED} --no-crop"),
        (
            {"extrinsics": [0, 0, 1, 0, 0.1, 0], "level": True, "model_height": 1.5},
            "--extrinsics 0,0,1,0,0.1,0 --level --model-height 1.5",
        ),
        (
            {"sensor_pose": np.eye(4) + np.eye(4, k=3), "unit_scale": 0.5},
            "--sensor-pose 1,0,0,0,0,0 --unit-scale 0.5",
        ),
        (
            {
                "extrinsics": POSE,
                **BOX,
                "filter.ego_crop_box.max_y": 9,
                "intensity_scale": np.float32(0.5),
            },
            f"--extrinsics {POSE} {BOXED} -p filter.ego_crop_box.max_y:=9 --intensity-scale 0.5",
        ),
    ],
)
def test_labels_equal_the_commands(model, points, sweep, tmp_path, keywords, options):
    expected = segment(sweep, tmp_path / "out.npy", "--keep-fields", *options.split())
    assert_equals_output(model(points, warn=False, **keywords), expected)
    assert_equals_output(model.with_options(**keywords)(sweep, warn=False), expected)
    opened = frnet.FRNet.from_pretrained("demo", **DEMO, **keywords)
    assert_equals_output(opened(points, warn=False), expected)


@pytest.mark.filterwarnings("ignore:.*not node for node", "ignore:.*assuming fov_up_deg")
@pytest.mark.parametrize("backend", sorted(set(frnet.BACKENDS) - {"cuda", "p150"}))
def test_each_backend_gives_the_commands_labels(backend, points, tmp_path):
    points[:500].tofile(few := tmp_path / "few.bin")
    tiny = os.environ["FRNET_TINY_MODEL"]
    keywords = {"backend": backend, "precision": "precise", "p150.point_capacity": 2048}
    keywords |= {"frustum_height": 8, "frustum_width": 32}
    options = [f"-p{name}:={value}" for name, value in keywords.items()]
    command("segment", few, "-o", tmp_path / "out.npy", "--keep-fields", "--model", tiny, *options)
    model = frnet.FRNet.from_pretrained(tiny, **keywords)
    assert model.backend == backend.replace("auto", "cpu")
    assert_equals_output(model(few, warn=False), tmp_path / "out.npy")


def test_a_build_without_the_p150_says_so():
    assert not frnet.HAS_P150
    with pytest.raises(RuntimeError, match="no p150 support"):
        frnet.FRNet.from_pretrained("demo", sensor="qt128", backend="p150")


def test_each_array_has_a_row_for_each_input_point(model, points):
    result = model(points, probabilities=True, extrinsics=MOUNTING, **BOX)
    valid = result.valid
    assert len(result) == len(points)
    assert not valid[[3, 5, 7]].any() and valid.mean() > 0.9
    assert model(points).valid[7] and model(points).probabilities is None
    assert (result.labels[~valid] == frnet.NO_LABEL).all()
    assert not result.scores[~valid].any() and not result.probabilities[~valid].any()

    probabilities = result.probabilities[valid]
    assert probabilities.shape[1] == len(model.class_names) == len(model.palette) == 27
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    np.testing.assert_array_equal(probabilities.argmax(axis=1), result.labels[valid])
    np.testing.assert_array_equal(probabilities.max(axis=1), result.scores[valid])
    np.testing.assert_array_equal(result.kept, valid & (result.probabilities[:, 0] < 0.05))
    mounted = model.with_options(extrinsics=MOUNTING, **BOX)
    cars = mounted(points, filter_classes="car", filter_class_probability_threshold=0.5)
    assert (~cars.kept & cars.valid).any()
    np.testing.assert_array_equal(cars.kept[valid], probabilities[:, 5] < 0.5)

    counts = result.counts()
    assert counts["car"] == np.count_nonzero(result.labels == 5)
    assert sum(counts.values()) == valid.sum()
    assert list(counts.values()) == sorted(counts.values(), reverse=True)
    *stages, total = result.timing_ms.values()
    assert len(stages) == 3 and 0 < sum(stages) < total


def test_a_call_owes_nothing_to_those_before_it(model, points, tmp_path):
    first = model(points)
    saved = first.encode("pcd")
    moved = {"extrinsics": MOUNTING, "output_frame": "base_link", "keep_fields": True}
    for _ in range(3):
        model(points[::2], probabilities=True, only=["car"], warn=False, **moved)
        again = model(points)
        assert_same(again, first)
        assert again.encode("pcd") == saved == first.encode("pcd")


def test_every_parameter_is_a_keyword_or_concerns_only_the_node():
    of_others = """onnx_path build_only use_sim_time max_allowed_processing_time_ms
        max_acceptable_consecutive_delay_ms validation_callback_interval_ms num_points
        num_unique_coors diagnostic_updater.use_fqn queue_depth max_age_ms input_timeout_ms
        tf_timeout_ms input_reliability output_reliability"""
    keywords = {_options.PARAMETER_OF[name] for name in frnet.ModelOptions.__annotations__}
    assert sorted([*keywords, *of_others.split()]) == sorted(row[0] for row in _native.DECLARATIONS)


def test_none_asks_for_the_default(model, points):
    mounted = model.with_options(extrinsics=MOUNTING, intensity_scale=2)
    assert mounted.parameters["intensity_scale"] == 2 and "extrinsics" not in model.parameters
    assert_same(mounted(points, extrinsics=None, intensity_scale=None), model(points))


def test_keywords_win_over_parameter_files_and_a_lidar_is_chosen_by_name():
    path = ROOT / "config/examples/three_lidars.param.yaml"
    with pytest.raises(ValueError, match='"left".*`lidar`'):
        frnet.FRNet.from_pretrained("demo", parameter_files=path)
    chosen = {"parameter_files": [path], "lidar": "left", **DEMO}
    del chosen["sensor"]
    assert frnet.FRNet.from_pretrained("demo", **chosen).sensor == "qt128"
    assert frnet.FRNet.from_pretrained("demo", sensor="ot128", **chosen).sensor == "ot128"


def test_a_lone_lidar_is_taken_and_a_misspelt_name_is_refused(tmp_path):
    file = tmp_path / "one.yaml"
    file.write_text("/**:\n  ros__parameters:\n    lidars.left.unit_scale: 2.0\n")
    for keywords, expected in ({}, 2), ({"unit_scale": 1}, 1):
        model = frnet.FRNet.from_pretrained("demo", parameter_files=file, **DEMO, **keywords)
        assert model.parameters["unit_scale"] == expected
    file.write_text("/**:\n  ros__parameters:\n    wheel_base: 2.7\n    unit_scal: 2.0\n")
    with pytest.raises(ValueError, match="one.yaml.*`unit_scal`.*`unit_scale`"):
        frnet.FRNet.from_pretrained("demo", parameter_files=file, **DEMO)


def test_the_default_model_is_autowares_and_never_silently_the_demo(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    with pytest.raises(FileNotFoundError, match=r'frnet download.*from_pretrained\("demo"\)'):
        frnet.FRNet.from_pretrained()
    path = tmp_path / "autoware_data/ml_models/lidar_frnet/frnet_qt128.onnx"
    path.parent.mkdir(parents=True)
    path.write_bytes(next(ROOT.glob("models/**/*qt128.onnx")).read_bytes())
    model = frnet.FRNet.from_pretrained(backend="cpu")
    assert (model.name, model.sensor, model.is_demo) == (str(path), "qt128", True)

    names = [f"class_{index}" for index in range(27)]
    package = f"/**:\n  ros__parameters:\n    class_names: {names}\n"
    path.with_name("ml_package_frnet_qt128.param.yaml").write_text(package)
    assert frnet.classes(path).names == names
    assert frnet.classes().names == model.class_names

    pickled = pickle.dumps(model)
    path.write_bytes(next(ROOT.glob("models/**/*ot128.onnx")).read_bytes())
    with pytest.raises(ValueError):
        pickle.loads(pickled)


def test_the_small_model_is_pickled_by_its_name(points):
    small = frnet.FRNet.from_pretrained("demo-small", backend="cpu")
    copy = pickle.loads(pickle.dumps(small))
    assert (copy.name, copy.is_demo) == ("demo-small", True)
    assert np.array_equal(copy(points, warn=False).labels, small(points, warn=False).labels)


def test_a_pickled_model_keeps_its_options(model, points):
    mounted = model.with_options(extrinsics=[1, 0, 1.9, 0.1, 0.05, 0.3], level=True)
    copy, cloud = pickle.loads(pickle.dumps((mounted, frnet.Cloud(points))))
    assert_same(copy(cloud, warn=False), mounted(points, warn=False))


@pytest.mark.parametrize(
    "name, keywords, saving, options",
    [
        ("out.label", {}, {"label_ids": "semantickitti"}, "--label-ids semantickitti"),
        ("out.csv", {}, {}, ""),
        ("out.pcd", {}, {}, ""),
        ("out.npy", {}, {"filtered": True}, "--filtered"),
        ("out.npy", {"publish_interpolated": True}, {}, "--interpolated"),
        ("out.ply", {"keep_fields": False}, {}, "--no-keep-fields"),
        ("out.las", {"without": "car"}, {"label_ids": "model"}, "--without car --label-ids model"),
        ("out.npy", {"keep_fields": True, "only": {"car"}}, {}, "--keep-fields --only car"),
    ],
)
def test_a_saved_file_is_the_commands(model, sweep, tmp_path, name, keywords, saving, options):
    expected = segment(sweep, tmp_path / name, *options.split())
    result = model(sweep, **keywords)
    result.save(saved := tmp_path / "new" / name, **saving)
    assert saved.read_bytes() == expected.read_bytes()
    if name == "out.npy":
        assert result.to_cloud(**saving).array.tobytes() == np.load(expected).tobytes()


def test_every_format_is_written_and_read_back(model, sweep, tmp_path):
    result = model(sweep)
    for extension in frnet.OUTPUT_FORMATS:
        ids = "model" if extension == "label" else None
        result.save(path := tmp_path / f"out.{extension}", label_ids=ids)
        if extension in frnet.INPUT_FORMATS:
            for cloud in frnet.read(path), frnet.read(path.read_bytes(), extension):
                np.testing.assert_array_equal(cloud["class_id"], result.labels)
    assert "class_id" in command("info", tmp_path / "out.pcd").stdout
    frnet.read(tmp_path / "out.pcd").save(tmp_path / "again.label", label_ids="model")
    assert (tmp_path / "again.label").read_bytes() == (tmp_path / "out.label").read_bytes()


def test_the_picture_is_the_commands(model, sweep, tmp_path):
    def pixels(png):
        return png[png.index(b"IDAT") :]

    expected = segment(sweep, tmp_path / "out.png").read_bytes()
    assert pixels(model(sweep)._repr_png_()) == pixels(expected)
    assert pixels(model(sweep).encode("png", picture_range=5)) != pixels(expected)


def test_a_warning_is_shown_once_for_a_source_and_is_data_on_every_result(model, points, tmp_path):
    model = model.with_options()
    dim = points * np.float32([1, 1, 1, 0])
    dim.tofile(path := tmp_path / "dim.bin")
    with warnings.catch_warnings(record=True) as shown:
        warnings.simplefilter("always")
        results = [model(dim, warn=False)]
        assert not shown
        results += [model(dim), model(dim), model(path), model(path)]
        assert not model(points).warnings
    assert all("no intensity" in "".join(result.warnings) for result in results)
    assert [(w.category, w.filename) for w in shown] == [(frnet.FRNetWarning, __file__)] * 2
    assert str(path) in str(shown[1].message)


def test_details_go_to_logging(caplog):
    with caplog.at_level("INFO", "frnet"):
        frnet.FRNet.from_pretrained("demo", sensor="qt128")
    assert "no p150 is present" in caplog.text
