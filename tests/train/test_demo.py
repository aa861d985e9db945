"""The demo models' own training, which `python -m frnet.train.demo` runs."""

import os
import subprocess
import sys
from itertools import repeat

import numpy as np
import pytest
import torch
from runs import description

import frnet
from frnet.train.demo import __main__ as command
from frnet.train.demo import network, sweeps, training
from frnet.train.demo.forward import Grid, quick_features
from frnet.train.demo.loss import CLASSES
from frnet.train.demo.recipes import RECIPES
from frnet.train.front_end import FrontEnd, has_front_end
from frnet.train.mosaic import Mosaic, Shape
from frnet.train.network import network_of, new_network

TINY = Shape(rows=32, columns=64, strips=2, points_per_cell=2)


def generated(recipe):
    with subprocess.Popen(
        [os.environ["FRNET_SWEEPS"], "1", "128"], stdout=subprocess.PIPE
    ) as generator:
        return sweeps.next_sweep(generator.stdout, recipe.own_sensor)


@pytest.mark.parametrize("name", RECIPES)
def test_the_quick_pass_computes_what_the_written_model_does(name):
    recipe = RECIPES[name]
    model, front_end = network.untrained_model(recipe)
    batch = Mosaic([generated(recipe)], TINY, np.random.default_rng(0))
    network.fold_norms(model, batch)
    grid = Grid(batch)
    written = network_of(model.config, network.deployed_weights(model))
    with torch.no_grad():
        features = quick_features(
            model, batch, grid, has_front_end=bool(front_end), dtype=torch.float32
        )
        expected = grid.by_rank(written.logits(batch.frame, batch))[:, CLASSES]
        assert expected.std() > 0.1
        torch.testing.assert_close(model.classify(features), expected, atol=1e-3, rtol=1e-3)


def test_it_goes_on_from_a_checkpoint_as_if_it_had_not_stopped(tmp_path, monkeypatch):
    recipe = RECIPES["demo"]._replace(steps=4, early=TINY, late=TINY)
    sweep = generated(recipe)
    monkeypatch.setattr(training, "generated_sweeps", lambda *_: repeat(sweep))
    monkeypatch.setattr(training, "CHECKPOINT_EVERY", 3)
    monkeypatch.setattr(training, "STEADYING", 0.25)
    torch.set_num_threads(1)
    checkpoint = tmp_path / "checkpoint.pt"
    whole = training.train(recipe, 1, checkpoint)
    weights = torch.load(checkpoint)[1]
    resumed = training.train(recipe, 1, checkpoint).state_dict()
    assert all(torch.equal(resumed[name], value) for name, value in whole.state_dict().items())
    assert not torch.equal(resumed["classify.weight"], weights["classify.weight"])
    assert has_front_end(whole)


@pytest.mark.slow
def test_it_goes_on_from_a_checkpoint_of_the_released_layout(tmp_path, monkeypatch, capsys):
    recipe = RECIPES["demo"]._replace(steps=0, early=TINY, late=TINY)
    sweep = generated(recipe)
    batch = Mosaic([sweep], TINY, np.random.default_rng(0))
    released = new_network(recipe.files["demo_ot128.onnx"])
    FrontEnd(released, is_new=True)
    released.get_parameter("embed.0.0.weight")[2, 1] = 1 / 512
    released.logits(batch.frame, batch)  # gives the norms statistics
    checkpoint = tmp_path / "checkpoint_1.pt"
    torch.save((200, released.state_dict(), {"state": {}}, {}), checkpoint)

    opened = training.train(recipe, 1, checkpoint)
    assert "earlier release" in capsys.readouterr().out
    expected = released.eval().logits(batch.frame, batch)[:, CLASSES]
    torch.testing.assert_close(opened.logits(batch.frame, batch), expected, atol=1e-4, rtol=1e-3)

    monkeypatch.setattr(training, "generated_sweeps", lambda *_: repeat(sweep))
    monkeypatch.setattr(training, "CHECKPOINT_EVERY", 1)
    training.train(recipe._replace(steps=1), 1, checkpoint)
    weights = network.deployed_weights(training.train(recipe._replace(steps=2), 1, checkpoint))
    assert weights["embed.0.0.weight"][2, 1] == 1 / 512
    assert not torch.equal(weights[network.THIN], released.state_dict()[network.THIN])
    assert all(weights[name].shape == each.shape for name, each in released.state_dict().items())


@pytest.mark.parametrize(
    "notes, options, is_taken",
    [(None, ["--force"], False), (None, [], True), ({}, ["--force"], True)],
)
def test_force_discards_only_an_earlier_releases_checkpoint(
    notes, options, is_taken, tmp_path, monkeypatch, capsys
):
    found = []
    torch.save((200, {}, {}, {}, notes), tmp_path / "checkpoint_1.pt")
    monkeypatch.setattr(command, "train", lambda _, __, path: found.append(path.exists()))
    monkeypatch.setattr(command, "export", lambda *_: None)
    monkeypatch.setattr(sys, "argv", ["demo", "--out", str(tmp_path), *options])
    command.main()
    assert found == [is_taken]
    assert ("discards" in capsys.readouterr().out) != is_taken


@pytest.mark.parametrize("name", ["demo-small", pytest.param("demo", marks=pytest.mark.slow)])
def test_a_remade_model_has_the_built_in_ones_description(name, tmp_path):
    recipe = RECIPES[name]
    network.export(network.untrained_model(recipe)[0], recipe, tmp_path)
    for file in recipe.files:
        sensor = {} if recipe.own_sensor else {"sensor": file.removeprefix("demo_")[:-5]}
        built_in = frnet.FRNet.from_pretrained(name, backend="cpu", **sensor)
        assert description(tmp_path / file) == built_in.description


def test_a_model_keeps_the_first_layers_of_the_demo_that_it_descends_from():
    model, _ = network.untrained_model(RECIPES["demo"])
    first = model.get_parameter("embed.0.0.weight")
    first[2, 1] = 1 / 512  # as in the first release
    assert has_front_end(model)
    FrontEnd(model).restore()
    assert first[2, 1] == 1 / 512


def test_the_small_model_has_autowares_classes():
    assert frnet.classes("demo-small").names == network.AUTOWARE_CLASSES.split()
    assert frnet.classes("demo").names == network.AUTOWARE_CLASSES.split()


@pytest.mark.slow
def test_it_runs_as_a_module_and_replaces_no_model(tmp_path):
    (tmp_path / "demo_qt128.onnx").write_text("mine")
    words = [sys.executable, "-m", "frnet.train.demo", "--steps", "0", "--out", tmp_path]
    run = subprocess.run(words, capture_output=True, text=True, check=False)
    assert run.returncode == 2 and "--force" in run.stderr.splitlines()[-1]
    assert (tmp_path / "demo_qt128.onnx").read_text() == "mine"
