"""Voted labels and objects, through the command."""

import json

import numpy as np
import pytest
import rig
import town
from conftest import frnet
from drives import OWN, STEP
from town import COUNT, MANMADE, read_folder, write_folder


def test_the_vote_mends_stray_labels(tmp_path):
    sweeps = [town.sweep(frame, steps=1200) for frame in range(COUNT)]
    noisy = [points.copy() for points in sweeps]
    for frame, points in enumerate(noisy):
        points["class_id"][np.flatnonzero(points["class_id"] == MANMADE)[frame::10]] = 4
    frnet("segment", write_folder(tmp_path / "in", noisy), "-o", tmp_path / "out", "--vote", *OWN)
    voted = np.concatenate(read_folder(tmp_path / "out", COUNT))
    truth = np.concatenate(sweeps)
    assert (rig.xyz(voted) == rig.xyz(truth)).all()
    assert (voted["class_id"] != truth["class_id"]).mean() < 0.005


def test_ids_stay_with_their_cars_in_clouds_labels_and_the_table(drive, tmp_path):
    objects = tmp_path / "objects.json"
    frnet("segment", drive, "-o", tmp_path / "out", "--instances", "--objects", objects, *OWN)
    clouds = read_folder(tmp_path / "out", COUNT)
    points = np.concatenate(clouds)
    ids = [np.bincount(points["instance_id"][points["truth"] == car]) for car in (0, 1, 2)]
    assert [counts.max() / counts.sum() for counts in ids] == pytest.approx([1] * 3, abs=0.02)
    nothing, parked, moving = (counts.argmax() for counts in ids)
    assert nothing == 0 and {parked, moving} == {1, 2}

    rows = {row["id"]: row for row in json.loads(objects.read_text()) if row["frame"] == 10}
    assert (rows[parked]["source"], rows[parked]["class"]) == ("scan_10.npy", "car")
    assert (rows[parked]["moving"], rows[moving]["moving"]) == (False, True)
    assert rows[moving]["vx"] == pytest.approx(town.MOVING_SPEED, abs=1)
    found = [rows[parked][key] for key in ("x", "y", "sweep_x", "length", "width")]
    assert found == pytest.approx([*town.PARKED, town.PARKED[0] - 10 * STEP, 4.4, 1.8], abs=0.5)

    labels = "--use-labels", "--format", "label", "--label-ids", "model"
    frnet("segment", drive, "-o", tmp_path / "labels", "--instances", *labels)
    words = np.fromfile(tmp_path / "labels/scan_3.label", "<u4")
    assert (words == clouds[3]["instance_id"] << 16 | clouds[3]["class_id"]).all()
