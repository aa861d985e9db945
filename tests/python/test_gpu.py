"""The package on the backend `cuda`, with the emulated driver in place of NVIDIA's."""

import os

import numpy as np
from emulated_gpu import environment
from support import command, program
from test_processes import START

OPEN = """
def open_tiny(backend):
    grid = {"frustum_height": 8, "frustum_width": 32}
    return frnet.FRNet.from_pretrained(os.environ["FRNET_TINY_MODEL"], backend=backend, **grid)
"""


def test_auto_takes_the_gpu_and_gives_the_commands_labels(sweep, tmp_path):
    env = os.environ | environment(tmp_path)
    grid = "-pfrustum_height:=8", "-pfrustum_width:=32"
    options = "--model", os.environ["FRNET_TINY_MODEL"], "--backend", "cuda", *grid
    command("segment", sweep, "-o", tmp_path / "out.npy", *options, env=env)
    source = """
model = open_tiny("auto")
print(model.backend)
np.save(sys.argv[2], model(sweep, warn=False).scores)
"""
    assert program(START + OPEN + source, sweep, tmp_path / "own.npy", env=env).stdout == "cuda\n"
    expected = np.load(tmp_path / "out.npy")["probability"]
    assert np.load(tmp_path / "own.npy").tobytes() == expected.tobytes()


def test_a_forked_process_is_refused_the_gpu_and_the_parent_keeps_it(sweep, tmp_path):
    source = """
model = open_tiny("cuda")
before = model(sweep, warn=False).labels
in_child(lambda: model(sweep))
in_child(lambda: open_tiny("cuda"))
in_child(lambda: open_tiny("auto"))
in_child(lambda: open_tiny("cpu").backend)
print((model(sweep, warn=False).labels == before).all())
"""
    env = os.environ | environment(tmp_path)
    lines = program(START + OPEN + source, sweep, env=env).stdout.splitlines()
    assert all("`spawn`" in line for line in lines[:3]) and lines[3:] == ["cpu", "True"]
