"""The node on the backend `cuda`, with the emulated driver in place of NVIDIA's."""

import sys
from pathlib import Path

import clouds
from conftest import DEMO
from diagnostic_msgs.msg import DiagnosticStatus

sys.path.append(str(Path(__file__).parents[1] / "offline"))
from emulated_gpu import environment


def test_the_node_gives_the_commands_labels_and_reports_a_lost_gpu(
    start, scene, frnet, tmp_path, monkeypatch
):
    monkeypatch.setitem(DEMO, "onnx_path", "demo-small")  # which the emulator runs far sooner
    for name, value in environment(tmp_path, cards=["", "fails_at_frame=2"]).items():
        monkeypatch.setenv(name, value)
    scene.tofile(tmp_path / "in.bin")
    frnet("segment", tmp_path / "in.bin", "-o", tmp_path / "out.pcd", "--no-keep-fields")
    expected = (tmp_path / "out.pcd").read_bytes().split(b"DATA binary\n", 1)[1]

    # The proof is that card's first frame.
    node = start({"backend": "cuda", "cuda.device_id": 1})
    node.connect()
    assert bytes(node.segment(clouds.to_message(scene))["segmentation"].data) == expected
    node.publisher.publish(clouds.to_message(scene, stamp_ns=2_000_000_000))
    node.wait_for_status("frame_status", DiagnosticStatus.ERROR, "unspecified launch failure")
    assert node.stop() == 0
