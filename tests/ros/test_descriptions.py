"""A model's description, under the parameter file that the launch file gives the node."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def test_the_shipped_file_leaves_the_description_in_effect(start, tmp_path):
    (tmp_path / "model.onnx").write_bytes((ROOT / "models/demo_qt128.onnx").read_bytes())
    values = "intensity_scale: 2.0, filter.classes: [car], model_height: 1.5"
    (tmp_path / "ml_package_model.param.yaml").write_text(f"/**: {{ros__parameters: {{{values}}}}}")
    parameters = {"onnx_path": str(tmp_path), "model_height": 2.0}
    shown = start(parameters, "--params-file", str(ROOT / "config/frnet.param.yaml")).parameters()
    assert (shown["intensity_scale"], shown["filter.classes"]) == (2.0, ["car"])
    assert (shown["model_height"], shown["unknown_class"]) == (2.0, "unknown")
    assert (shown["publish_interpolated"], shown["keep_fields"]) == (False, False)
