"""What `save` writes, and what it leaves alone."""

import json
import pickle
import shutil

import numpy as np
import pytest
from support import DEMO, DEMO_OPTIONS, command, segment

import frnet

IDS = {"label_ids": "model"}
CAR, EMERGENCY_VEHICLE = 5, 7


def ids_in(path):
    return np.fromfile(path, "<u4")


def test_a_saved_file_has_provenance_that_the_command_takes_for_its_own(model, sweep, tmp_path):
    model(sweep).save(tmp_path / "out/sweep.npy")
    shutil.copytree(tmp_path / "out", tmp_path / "copy", copy_function=shutil.copyfile)
    arguments = sweep.parent, "-o", tmp_path / "copy", "--format", "npy", *DEMO_OPTIONS, "--json"
    assert '"status":"skipped"' in "".join(command("segment", *arguments).stdout.split())

    model(np.fromfile(sweep, "f4").reshape(-1, 4)).save(tmp_path / "array.pcd")
    made_by = json.loads(command("info", tmp_path / "array.pcd", "--json").stdout)["provenance"]
    assert (made_by["model_sha256"], made_by["backend"]) == (model.model_sha256, "cpu")


def test_by_default_a_file_has_the_inputs_rows_and_fields_and_no_other_point(model, points):
    result = model(points)
    for cloud in result.to_cloud(), pickle.loads(pickle.dumps(model))(points).to_cloud():
        assert cloud.fields == ("x", "y", "z", "intensity", "class_id", "probability")
        np.testing.assert_array_equal(np.column_stack([cloud.xyz, cloud["intensity"]]), points)
    np.testing.assert_array_equal(result.to_cloud(filtered=True).xyz, points[result.kept, :3])
    assert len(model(points, keep_fields=False).to_cloud()) == result.valid.sum()


@pytest.mark.parametrize("name", ["out.pcd", "out.label", "out.laz"])
def test_only_an_unchanged_output_is_replaced(name, model, points, tmp_path):
    path, options = tmp_path / name, IDS if name != "out.pcd" else {}
    result = model(points)
    savers = [result.save, result.to_cloud().save]
    for save in savers:
        save(path, **options)
    for contents in path.read_bytes()[:-4] + b"mine", b"the truth":
        path.write_bytes(contents)
        for save in savers:
            with pytest.raises(FileExistsError, match=f"{name}.*force=True"):
                save(path, **options)
        assert path.read_bytes() == contents
    path.chmod(0o400)
    result.save(path, force=True, **options)
    assert path.stat().st_size > 1000 and path.stat().st_mode & 0o777 == 0o400


def test_edited_labels_are_saved_and_then_kept_from_every_run(model, points, sweep, tmp_path):
    result = model(sweep)
    picture = result.encode("png")
    result.labels[:] = EMERGENCY_VEHICLE
    result.labels[0] = frnet.NO_LABEL
    result.scores[1] = 0.25
    result.save(tmp_path / "out.label", **IDS)
    result.save(tmp_path / "out.pcd")
    result.to_cloud().save(tmp_path / "cloud.pcd")
    assert ids_in(tmp_path / "out.label").tolist() == [26] + [EMERGENCY_VEHICLE] * (len(points) - 1)
    assert result.counts() == {"emergency_vehicle": len(points) - 1}
    assert result.encode("png") != picture
    for path in tmp_path / "out.pcd", tmp_path / "cloud.pcd":
        cloud = frnet.read(path)
        np.testing.assert_array_equal(cloud["class_id"], result.labels)
        assert cloud["probability"][:3].tolist() == [0, 0.25, 1]
        with pytest.raises(FileExistsError, match="edited"):
            model(sweep).save(path)
        assert "edited" in command("segment", sweep, "-o", path, *DEMO_OPTIONS, status=1).stderr


def test_a_selection_goes_by_the_edited_labels(model, points):
    result = model(points, only="car")
    result.labels = np.where(np.arange(len(points)) % 100 == 0, CAR, 0)
    np.testing.assert_array_equal(result.to_cloud().xyz, points[::100, :3])
    assert len(result.encode("label", **IDS)) == 4 * len(points)


@pytest.mark.parametrize(
    "keywords, saving, array, value, words",
    [
        ({}, {}, "labels", 27, "from 0 to 26"),
        ({}, {}, "valid", False, "NO_LABEL"),
        ({}, {"filtered": True}, "kept", False, "`kept` was changed"),
        ({}, {"filtered": True}, "labels", CAR, "were changed"),
        ({"keep_fields": False}, {}, "labels", CAR, "were changed"),
    ],
)
def test_an_edit_that_a_file_cannot_hold_is_refused(
    keywords, saving, array, value, words, model, points, tmp_path
):
    result = model(points, **keywords)
    getattr(result, array)[:] = value
    with pytest.raises(ValueError, match=words):
        result.save(tmp_path / "out.pcd", **saving)
    assert not any(tmp_path.iterdir())


def test_a_label_file_needs_its_ids_stated(model, points, tmp_path):
    result = model(points)
    for save in result.save, result.to_cloud().save:
        with pytest.raises(ValueError, match='give label_ids as "model"'):
            save(tmp_path / "out.label")
        save(tmp_path / "out.label", label_ids="semantickitti")
        assert set(ids_in(tmp_path / "out.label")[result.labels == 0]) == {40}


def test_a_cloud_is_never_written_with_another_models_classes(points, tmp_path):
    names = ["car", "road", *(f"class_{index}" for index in range(25))]
    model = frnet.FRNet.from_pretrained("demo", class_names=names, **DEMO)
    result = model(points)
    result.save(tmp_path / "out.pcd")
    result.to_cloud().save(tmp_path / "out.las")
    for cloud in frnet.read(tmp_path / "out.pcd"), pickle.loads(pickle.dumps(result.to_cloud())):
        assert set(frnet.read(tmp_path / "out.las")["classification"][result.labels == 0]) == {64}
        with pytest.raises(ValueError, match="give the `model`"):
            cloud.save(tmp_path / "out.las")
        cloud.save(tmp_path / "out.las", model=model)


def test_a_survey_keeps_its_grid_by_every_way_to_a_file(model, points, tmp_path):
    def grid(file):
        return file[131:179]

    frnet.Cloud(points[10:]).save(tmp_path / "plain.las")
    file = bytearray((tmp_path / "plain.las").read_bytes())
    file[131:179] = np.float64([0.00099, 0.00101, 0.001, 0.0001, 0.0002, 0.0003]).tobytes()
    (survey := tmp_path / "survey.las").write_bytes(file)
    expected = segment(survey, tmp_path / "command.laz").read_bytes()
    model(survey).save(tmp_path / "python.laz")
    assert (tmp_path / "python.laz").read_bytes() == expected and grid(expected) == grid(file)
    for cloud in frnet.read(file, "las"), *frnet.frames(survey):
        pickle.loads(pickle.dumps(model(cloud).to_cloud())).save(tmp_path / "cloud.las")
        np.testing.assert_array_equal(frnet.read(tmp_path / "cloud.las").xyz, cloud.xyz)


@pytest.mark.parametrize("contents", [b"", bytes(1600), np.full(400, np.nan, "f4").tobytes()])
def test_a_sweep_with_no_point_to_label_is_an_error_unless_accepted(contents, model, tmp_path):
    (path := tmp_path / "blind.bin").write_bytes(contents)
    with pytest.raises(ValueError, match="blind.bin has no point.*strict=False"):
        model(path)
    result = model(path, strict=False, warn=False)
    assert len(result) == len(contents) // 16 and not result.valid.any()
