"""What a run writes, and that it replaces nothing of the user's."""

import json
import os
import shutil
from xml.etree import ElementTree

import pytest
from runs import TINY, command, description

from frnet.train.run import Run
from frnet.train.trainer import Trainer


@pytest.mark.parametrize("name", ["tuned", "student"])
def test_the_folder_is_whole_and_the_planner_takes_it(name, request, held_out, tmp_path):
    folder = request.getfixturevalue(name)
    files = ["README.md", "curves.csv", "curves.svg", "ml_package_model.param.yaml", "model.onnx"]
    assert sorted(os.listdir(folder)) == files
    assert len(ElementTree.parse(folder / "curves.svg").findall(".//{*}polyline")) == 3
    alone = shutil.copy(folder / "model.onnx", tmp_path)
    assert description(alone) == description(folder)
    plan = command("plan", held_out[0], "--model", folder, "--json", "--search", 1)
    assert json.loads(plan.stdout)


def test_a_file_that_appears_during_a_run_is_not_replaced(
    train, streets, classes, tmp_path, monkeypatch
):
    def finish_late(run, finish=Run.finish):
        (tmp_path / "README.md").write_text("mine")
        finish(run)

    options = streets / "a_0.bin", "--classes", classes, *TINY, "--steps", 1, "--out", tmp_path
    with monkeypatch.context() as patch, pytest.raises(ValueError, match="has a README.md"):
        patch.setattr(Run, "finish", finish_late)
        train(*options)
    assert (tmp_path / "README.md").rename(tmp_path / "notes.md").read_text() == "mine"
    monkeypatch.delattr(Trainer, "step")
    train(*options)
    assert (tmp_path / "model.onnx").exists()


@pytest.mark.parametrize("option", ["--init", "--teacher"])
@pytest.mark.parametrize("given", ["out", "out/model.onnx", "link.onnx", "out/.training"])
def test_a_run_does_not_write_where_its_own_model_is(option, given, train, streets, tmp_path):
    (tmp_path / "out/.training").mkdir(parents=True)
    models = [tmp_path / "out/model.onnx", tmp_path / "out/.training/model.onnx"]
    for model in models:
        model.write_text("mine")
    (tmp_path / "link.onnx").symlink_to(models[0])
    with pytest.raises(ValueError, match=f"holds the model of {option}.*another --out"):
        train(streets, option, tmp_path / given, "--out", tmp_path / "out", "--force")
    assert [model.read_text() for model in models] == ["mine", "mine"]


@pytest.mark.parametrize(
    "name, words", [("frnet_ot128.onnx", "in place of the new"), (".training/notes", "no run")]
)
def test_files_that_are_not_ours_in_the_output_folder_stop_a_run(
    name, words, train, streets, classes, tmp_path
):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(ValueError, match=words):
        train(streets, "--classes", classes, *TINY, "--steps", 1, "--out", tmp_path, "--force")
    assert (tmp_path / name).read_text() == "mine"
