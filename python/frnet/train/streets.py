"""Generated streets in a new model's classes. They show what the user's sweeps may lack."""

from dataclasses import dataclass

import numpy as np

import frnet
from frnet import _native
from frnet.train.mosaic import Example, certain_targets

# Smaller seeds are left to the tests, and the demo model learns from larger ones.
FIRST_SEED, STREETS = 500_000, 500_000


@dataclass
class Streets:
    """The first `count` serve to check a model, and the rest to train it."""

    classes: list[int]  # for each of the generator's ids, the model's class or `NO_LABEL`
    intensity_max: float
    count: int

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> Example:
        values, ids = _native.generated_street(FIRST_SEED + index)
        points = np.frombuffer(values, np.float32).reshape(-1, 4).copy()
        points[:, 3] *= self.intensity_max / (points[:, 3].max(initial=0) or 1)
        classes = np.array(self.classes, np.uint8)[np.frombuffer(ids, np.uint8)]
        return Example(points, certain_targets(classes, classes != frnet.NO_LABEL))
