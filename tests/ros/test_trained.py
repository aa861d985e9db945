"""The models that tests/train has just fine-tuned and distilled, in the node."""

import os
import subprocess
from pathlib import Path

import clouds
import numpy as np
import pytest
from node_client import NO_BOX, RELIABLE, NodeClient, node_command


@pytest.mark.parametrize("name", ["tuned", "student"])
def test_a_trained_folder_needs_no_other_parameter(name, scene, tmp_path):
    trained = Path(os.environ.get("FRNET_TRAINED", tmp_path / "absent"))
    if not trained.exists():
        pytest.skip("no model was trained; run `scripts/test python ros`")
    scene = scene.copy()
    scene["intensity"] /= 255  # as in training
    scene.tofile(tmp_path / "in.bin")
    arguments = "segment", "in.bin", "-o", "out.pcd", "--no-keep-fields", "--model", trained / name
    subprocess.run([os.environ["FRNET_BIN"], *arguments], check=True, cwd=tmp_path)
    expected = (tmp_path / "out.pcd").read_bytes().split(b"DATA binary\n", 1)[1]

    command = node_command({"onnx_path": str(trained / name), **NO_BOX, **RELIABLE})
    with NodeClient(command, reliable=True) as node:
        node.connect()
        outputs = node.segment(clouds.to_message(scene))
    assert bytes(outputs["segmentation"].data) == expected
    assert len(np.unique(clouds.to_points(outputs["segmentation"])["class_id"])) > 1
    assert 0 < outputs["filtered"].width < len(scene)
