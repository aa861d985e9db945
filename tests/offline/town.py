"""A made-up drive along a street of boxes, with true labels and one car that moves."""

import numpy as np
import rig

ROAD, MANMADE, CAR = 0, 3, 5
HEIGHT = 1.8
SPEED = 8.0
PERIOD = 0.1
# The sweeps of the usual drive.
COUNT = 12
MOVING_SPEED = 11.0
PARKED = 12.0, -3.5
# The houses' fronts are at least this far from the street's middle.
FRONT = 8.0
FIELDS = [(name, "<f4") for name in ("x", "y", "z", "intensity")]


def boxes_near(x, seconds, seed):
    """Each is a class, an id, a middle (x, y), a length and width, and a bottom and top."""
    boxes = [
        (CAR, 1, *PARKED, 4.4, 1.8, 0.3, 1.5),
        (CAR, 2, 6 + MOVING_SPEED * seconds, 3.0, 4.4, 1.8, 0.3, 1.5),
    ]
    for plot in range(int(x // 9) - 4, int(x // 9) + 6):
        for side in -1, 1:
            length, back, top, pole = np.random.default_rng([seed, plot + 9, side + 1]).random(4)
            y = side * (FRONT + 3 + (3 + 20 * seed) * back)
            boxes.append((MANMADE, 0, 9 * plot, y, 4 + 3 * length, 6, 0, 4 + 5 * top))
            boxes.append((MANMADE, 0, 9 * (plot + pole), side * 6, 0.3, 0.3, 0, 5))
    return boxes


def sweep(frame, seed=0, is_skewed=False, steps=400):
    """In the sensor's frame, with `class_id`, `truth` (the car's id) and `time`."""
    around = np.linspace(-np.pi, np.pi, steps, endpoint=False)
    yaw, up = (grid.ravel() for grid in np.meshgrid(around, np.radians(np.linspace(-24, 12, 32))))
    rays = np.stack([np.cos(up) * np.cos(yaw), np.cos(up) * np.sin(yaw), np.sin(up)]) + 1e-9
    times = (yaw + np.pi) / (2 * np.pi) * PERIOD * is_skewed
    origins = np.stack([SPEED * (frame * PERIOD + times), 0 * yaw, 0 * yaw + HEIGHT])
    ranges = np.where(rays[2] < 0, -HEIGHT / rays[2], np.inf)
    labels = np.full((2, len(yaw)), [[ROAD], [0]])
    for *label, x, y, length, width, bottom, top in boxes_near(origins[0, 0], frame * PERIOD, seed):
        corners = [[x - length / 2, y - width / 2, bottom], [x + length / 2, y + width / 2, top]]
        crossings = (np.array(corners)[:, :, None] - origins) / rays
        enters, leaves = crossings.min(axis=0).max(axis=0), crossings.max(axis=0).min(axis=0)
        is_hit = (enters > 0) & (enters < leaves) & (enters < ranges)
        ranges[is_hit], labels[:, is_hit] = enters[is_hit], np.array(label)[:, None]
    ranges += np.random.default_rng(int(2 * frame)).normal(0, 0.005, len(yaw))
    columns = *(rays * ranges), 20 + 12.0 * labels[0], *labels, times
    layout = [*FIELDS, ("class_id", "u1"), ("truth", "u1"), ("time", "<f4")]
    return np.asarray(np.rec.fromarrays(columns, dtype=layout))[ranges < 35]


def plain(points):
    return np.stack([points[name] for name, _ in FIELDS], axis=1)


def write_folder(folder, sweeps):
    """Names that only a natural order sorts."""
    folder.mkdir(parents=True)
    for frame, points in enumerate(sweeps):
        np.save(folder / f"scan_{frame}.npy", points)
    return folder


def read_folder(folder, count):
    return [np.load(folder / f"scan_{frame}.npy") for frame in range(count)]


def poses(count, start=(0, 0, 0)):
    """The sensor's, as 4x4 matrices."""
    matrices = np.tile(np.eye(4), (count, 1, 1))
    matrices[:, :3, 3] = start + np.outer(np.arange(count), [SPEED * PERIOD, 0, 0])
    return matrices


def write_kitti(path, matrices):
    np.savetxt(path, matrices[:, :3].reshape(-1, 12))
    return path


def stamp(frame):
    return rig.START + round(frame * 100 * rig.MS)
