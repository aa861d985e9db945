"""What the tests of whole drives share. Most use true labels, so that the right answer is known."""

import csv

import numpy as np
import rig
import town
from conftest import frnet, frnet_json

STEP = town.SPEED * town.PERIOD
MODEL = "--model", "demo", "--sensor", "qt128", "--backend", "cpu"
OWN = "--use-labels", "--format", "npy"


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def located(drive, *options):
    """Where the poses came from, and the sensor's place in each sweep."""
    out, review = drive.parent / "out", drive.parent / "review.csv"
    summary = frnet_json("segment", drive, "-o", out, "--vote", "--review", review, *options)
    rows = sorted(table(review), key=lambda row: int(row["stamp_ns"]))
    places = [[float(row[axis]) for axis in "xyz"] for row in rows]
    return summary["inputs"][0]["drive"]["poses"], np.array(places)


def turned(degrees):
    """A pose that only turns left."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[cos, -sin, 0, 0], [sin, cos, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])


def make_map(drive, *options):
    frnet("map", drive, "-o", drive.parent / "map.npy", "--use-labels", *options)
    return np.load(drive.parent / "map.npy")


def blur(points):
    """The share of a map's raised points that lie over 12 cm from every true box."""
    raised = rig.xyz(points[points["z"] > 0.5 - town.HEIGHT]).astype("f8")
    outside = [
        np.maximum(np.abs(raised[:, :2] - [x, y]) - [length / 2, width / 2], 0).max(axis=1)
        for _, _, x, y, length, width, *_ in town.boxes_near(0, 0, 0) + town.boxes_near(18, 0, 0)
    ]
    return (np.min(outside, axis=0) > 0.12).mean()
