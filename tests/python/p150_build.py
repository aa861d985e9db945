"""The wheel that has the p150 backend. scripts/test-p150 runs these with its test SDK."""

import json
import os

import pytest
from support import DEMO_OPTIONS, program, run

import frnet

LABEL = """
import os, sys
import frnet
frnet.prepare_environment()
model = frnet.FRNet.from_pretrained("demo", sensor="qt128")
cpu = frnet.FRNet.from_pretrained("demo", sensor="qt128", backend="cpu")
assert (model(sys.argv[1]).labels == cpu(sys.argv[1]).labels).all()
print(model.backend, model.fallback_reason, flush=True)

if not (child := os.fork()):
    assert len(model(sys.argv[1])) > 0
    try:
        frnet.FRNet.from_pretrained("demo", sensor="qt128", backend="p150")
    except RuntimeError as error:
        print(error, flush=True)
    os._exit(0)
assert os.waitpid(child, 0)[1] == 0
"""


@pytest.fixture
def host_with_a_card(tmp_path):
    """The environment of a made-up host. The runtime itself sees the real one, which has no card."""
    device = tmp_path / "sys/bus/pci/devices/ffff:01:00.0"
    entry = tmp_path / "sys/class/tenstorrent/tenstorrent!1"
    for path, text in [
        (tmp_path / "dev/tenstorrent/1", ""),
        (device / "device", "0xb140"),
        (entry / "tt_card_type", "p150a"),
    ]:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    (entry / "device").symlink_to(device)
    environment = os.environ | {"FRNET_SYSTEM_ROOT": str(tmp_path)}
    del environment["TT_METAL_MOCK_CLUSTER_DESC_PATH"]
    return environment


def test_the_installed_command_finds_the_sdk():
    report = json.loads(run("frnet", "doctor", *DEMO_OPTIONS, "--json").stdout)
    assert frnet.HAS_P150
    assert [check["ok"] for check in report["checks"] if check["name"] == "sdk"] == [True]


@pytest.mark.filterwarnings("ignore:setting Tenstorrent's environment")
def test_the_mock_device_is_refused_since_it_would_give_no_labels():
    with pytest.raises(RuntimeError, match="the mock device runs nothing"):
        frnet.FRNet.from_pretrained("demo", sensor="qt128", backend="p150")


def test_the_runtime_starts_inside_python_and_auto_falls_back(sweep, host_with_a_card):
    result = program(LABEL, sweep, env=host_with_a_card)
    in_parent, in_child = result.stdout.split("\nthis process was forked")
    assert in_parent.startswith("cpu ") and "runtime could not open the device" in in_parent
    assert "`spawn`" in in_child
    assert "FRNetWarning: backend auto" in result.stderr
    assert "while other threads run" not in result.stderr
