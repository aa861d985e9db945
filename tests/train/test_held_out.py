"""Which sweeps are kept out of training, and when their scores flatter."""

import shutil
from pathlib import Path

import pytest
from runs import TINY

from frnet.train import recordings


def test_whole_recordings_are_held_out():
    names = [f"drive_{drive:02}_{frame}.bin" for drive in range(10) for frame in (9, 10)]
    names += [f"sequences/{drive}/velodyne/00000{frame}.bin" for drive in "01" for frame in "01"]
    found = recordings.recordings_of({name: (Path(name), False) for name in names}, None)
    assert [[str(path) for path in each.files] for each in found] == [
        names[first : first + 2] for first in range(0, len(names), 2)
    ]
    splits = [recordings.split(found, 0.25, seed) for seed in (0, 0, 1)]
    for training, held_out in splits:
        assert len(held_out) == 3 and sorted(training + held_out, key=found.index) == found
    assert splits[0] == splits[1] != splits[2]
    [start], [end] = recordings.split(found[:1], 0.25, 0)
    assert (list(start.frames), list(end.frames)) == ([0], [1])


@pytest.mark.parametrize(
    "name",
    [
        "{0:06}_lidar.bin",
        "{0:06}_ot128.bin",
        "170000000{1}_{2}00000000.pcd",
        "170000000{1}.{2}00000.pcd",
        "2024-05-01-10-00-0{1}-{2}00.pcd",
    ],
)
def test_the_sweeps_of_one_drive_are_one_recording_however_they_are_numbered(name):
    names = [name.format(frame, *divmod(frame, 2)) for frame in range(6)]
    [found] = recordings.recordings_of({name: (Path(name), False) for name in names}, None)
    assert [str(path) for path in found.files] == names


def test_parts_of_one_bag_are_known_to_share_a_drive(tmp_path):
    def shares(*names):
        bags = [recordings.Recording(name, (tmp_path / name,), range(1), "/p") for name in names]
        return bool(recordings.sharing_a_drive(bags[:1], bags[1:]))

    (tmp_path / "a").mkdir()
    (tmp_path / "b").mkdir()
    assert shares("x_2024-05-01-10-00-00_0.bag", "x_2024-05-01-10-01-00_1.bag")
    assert shares("a", "a/a_1.mcap") and shares("a/a_1.mcap", "a")
    assert not (shares("a", "b") or shares("a/a_1.mcap", "b") or shares("x.bag", "y.bag"))


@pytest.mark.parametrize(
    "name, source, words",
    [("a_1", "b_0", "same drive"), ("b_0", "a_0", "copies of held-out"), ("b_0", "b_0", None)],
)
def test_held_out_sweeps_that_training_as_good_as_saw_are_named(
    name, source, words, train, streets, student, tmp_path, caplog
):
    first = shutil.copy(streets / "a_0.bin", tmp_path)
    other = shutil.copy(streets / f"{source}.bin", tmp_path / f"{name}.bin")
    train(first, "--validate", other, "--teacher", student, *TINY, "--steps", 1, "--out", tmp_path)
    for text in caplog.text, (tmp_path / "README.md").read_text():
        assert words in text if words else ", since" not in text
