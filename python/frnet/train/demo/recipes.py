"""What differs between the built-in models."""

from dataclasses import replace
from typing import NamedTuple

from frnet import oracle
from frnet.reference_model import SENSORS, Config
from frnet.train.front_end import WIDTH
from frnet.train.mosaic import Shape


class Recipe(NamedTuple):
    files: dict[str, Config]  # these differ only in their grids, and share the weights
    steps: int
    most_beams: int
    # Low strips around the horizon hold the most to learn; full ones then match deployment.
    early: Shape
    late: Shape
    # With none, it has the hand-set front end, and the engine knows its grids as Autoware's.
    own_sensor: oracle.Sensor | None = None


SMALL_SENSOR = oracle.Sensor(16.0, -28.0, frustum=(32, 256), interpolation=(1, 1))
RECIPES = {
    "demo": Recipe(
        files={f"demo_{name}.onnx": replace(each, width=WIDTH) for name, each in SENSORS.items()},
        steps=36_000,
        most_beams=128,
        early=Shape(rows=56, columns=256, strips=4, points_per_cell=2),
        late=Shape(rows=128, columns=192, strips=3, points_per_cell=3),
    ),
    "demo-small": Recipe(
        files={"demo_small.onnx": Config(32, 256, 16.0, -28.0, 16, blocks=(1, 1), inner=16)},
        steps=7_500,
        most_beams=32,
        early=Shape(rows=32, columns=256, strips=5, points_per_cell=2),
        late=Shape(rows=32, columns=256, strips=4, points_per_cell=4),
        own_sensor=SMALL_SENSOR,
    ),
}
