"""The launch files' choices. ROS's `launch` itself is not among the wheels that CI has."""

import os
import re
import runpy
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
import yaml
from ament_index_python.packages import get_package_share_directory
from node_client import REPOSITORY, node_command

SHARE = Path(os.environ["FRNET_NODE"]).parents[2] / "share/frnet_node"
choices = SimpleNamespace(**runpy.run_path(str(SHARE / "launch/frnet_choices.py")))
clustering = SimpleNamespace(**runpy.run_path(str(SHARE / "launch/autoware_clustering.py")))
PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")


def read(**given):
    warnings = []
    return choices.read_arguments(given, warnings.append), warnings


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("precision", "fp16"),
        ("sensor_model", "sample_sensor_kit"),
        ("model_name", "centerpoint_tiny"),
        ("backend", "tensorrt"),
        ("threads", "auto"),
        ("respawn", "always"),
        ("node_name", "a/b"),
        ("namespace", "front left"),
    ],
)
def test_a_value_that_cannot_be_ours_is_ignored_with_a_warning(name, value):
    arguments, (warning,) = read(**{name: value})
    assert f"{name}:={value}" in warning
    assert (arguments, []) == read()


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("backend", "cudda", "one of auto, cpu"),
        ("sensor_model", "qt-128", "one of ot128, qt128"),
        ("max_age_ms", "5O", "a number"),
        ("max_age_ms", "nan", "a number"),
        ("input_reliability", "keep_all", "one of best_effort"),
    ],
)
def test_a_mistyped_value_ends_the_launch(name, value, expected):
    with pytest.raises(ValueError, match=f"{name}:={value} is not {expected}"):
        read(**{name: value})


def test_a_namespace_that_the_parent_has_pushed_is_not_applied_again():
    assert read(namespace="robot1", ros_namespace="/fleet/robot1") == read()
    assert read(namespace="front", ros_namespace="/up_front")[0]["namespace"] == "front"


def test_what_is_asked_for_by_name_wins_over_the_extra_file(tmp_path):
    extra = tmp_path / "extra.yaml"
    extra.touch()
    given = {"precision": "precise", "threads": "2", "use_sim_time": "True", "crop_box": "false"}
    arguments, warnings = read(
        **given, namespace="/a/b", data_path="/d", extra_param_path=str(extra)
    )
    assert warnings == []
    assert choices.parameter_sources(arguments) == [
        {"onnx_path": "/d/lidar_frnet", "diagnostic_updater.use_fqn": True},
        SHARE / "config/frnet.param.yaml",
        SHARE / "config/diagnostics_frnet.param.yaml",
        extra,
        {
            "precision": "precise",
            "threads": 2,
            "use_sim_time": True,
            "filter.ego_crop_box.enabled": False,
        },
    ]
    extra.unlink()
    with pytest.raises(FileNotFoundError, match="extra_param_path"):
        choices.parameter_sources(arguments)


@pytest.mark.parametrize(
    ("name", "known"),
    [
        ("backend", choices.BACKENDS),
        ("precision", choices.PRECISIONS),
        ("sensor_model", choices.SENSOR_MODELS),
        ("input_reliability", choices.RELIABILITIES),
    ],
)
def test_the_launch_file_knows_every_value_that_the_node_offers(name, known):
    command = node_command({"onnx_path": "demo", "build_only": True, name: "unheard_of"})
    refusal = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    offered = re.search(r"(?:use|give) ([^:;]+)$", refusal.stderr.strip())[1]
    assert tuple(re.split(", | or ", offered)) == known


def test_a_gpu_is_chosen_by_arguments_that_the_node_knows():
    given = {"backend": "cuda", "precision": "fast", "cuda.device_id": "1", "p150.device_id": "2"}
    arguments, warnings = read(**given)
    *_, overrides = choices.parameter_sources(arguments)
    assert (overrides, warnings) == (given | {"cuda.device_id": 1, "p150.device_id": 2}, [])

    on_a_cpu = {"backend": "cpu", "precision": "default", "onnx_path": "demo", "build_only": True}
    command = node_command(overrides | on_a_cpu)
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    assert "unknown parameter" not in result.stderr


def test_the_xml_files_are_scoped_and_give_only_arguments_that_exist():
    files = list(SHARE.glob("launch/*.launch.xml"))
    assert files
    for file in files:
        (group,) = ElementTree.parse(file).getroot()
        given = {argument.get("name") for argument in group.iter("arg")}
        assert group.tag == "group" and given and given <= choices.ARGUMENTS.keys()


def test_transforms_move_into_the_namespace_only_when_asked():
    plain, namespaced = (set(choices.remappings(read(namespaced_tf=on)[0])) for on in ("", "true"))
    assert namespaced - plain == {("/tf", "tf"), ("/tf_static", "tf_static")}


@pytest.mark.parametrize(
    "folder", ["autoware_launch/config/perception", "autoware_perception_launch/config"]
)
def test_autowares_clustering_keeps_its_tuning_and_gets_the_ids_of_the_manual(folder, tmp_path):
    share_of = {folder.split("/")[0]: str(tmp_path / folder.split("/")[0])}.__getitem__
    with pytest.raises(FileNotFoundError, match="0.52.0 or later"):
        clustering.find_parameters({}, share_of)
    file = tmp_path / folder / clustering.FILE
    file.parent.mkdir(parents=True)
    file.write_text("/**: {ros__parameters: {tolerance_m: 0.7, class_names: {bicycle: bicycle}}}")
    assert clustering.find_parameters({}, share_of) == file
    assert clustering.find_parameters({clustering.ARGUMENT: "own"}, share_of) == Path("own")

    values = yaml.safe_load(clustering.with_our_ids(file.read_text()))["/**"]["ros__parameters"]
    names = values.pop("class_names")
    manual = (REPOSITORY / "docs/reference/merged-clouds.md").read_text()
    objects = re.findall(r"^\| `([A-Z]+)` ([0-7]) ", manual, re.MULTILINE)
    assert [(name.upper(), str(id)) for id, name in enumerate(names.values())] == objects
    assert values == {"tolerance_m": 0.7} and sorted(names) == list(names)


def test_the_empty_package_hides_ptv3_once_installed(monkeypatch):
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(SHARE / "launch/without_ptv3"))
    file = Path(get_package_share_directory("autoware_ptv3"), "launch/ptv3.launch.xml")
    assert list(ElementTree.parse(file).getroot()) == []


@pytest.mark.parametrize(
    ("environment", "profile"),
    [
        ({"ROS_DISTRO": "jazzy"}, "large_clouds"),
        ({"ROS_DISTRO": "jazzy", "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}, "loopback"),
        ({"ROS_DISTRO": "humble", "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}, "large_clouds"),
        ({"ROS_DISTRO": "humble", "ROS_LOCALHOST_ONLY": "1"}, "loopback"),
    ],
)
def test_fast_dds_2_and_3_get_the_profile_that_matches_the_other_nodes(environment, profile):
    chosen = choices.large_cloud_environment(environment, print)
    file = str(SHARE / f"config/fastdds_{profile}.xml")
    assert [chosen[name] for name in PROFILE_VARIABLES] == [file, file]
    own = {**environment, "FASTDDS_DEFAULT_PROFILES_FILE": "own.xml", "CYCLONEDDS_URI": "own"}
    assert choices.large_cloud_environment(own, print) == {}


def test_two_processes_fit_in_dockers_shared_memory_and_a_full_one_is_named(monkeypatch):
    for profile in SHARE.glob("config/fastdds_*.xml"):
        segment = int(ElementTree.parse(profile).find(".//{*}segment_size").text)
        assert 5 * 4_800_000 < segment < choices.SHARED_MEMORY_BYTES < 32 << 20

    warnings = []
    for free in (34 << 20, 4 << 20):
        monkeypatch.setattr(shutil, "disk_usage", lambda _, free=free: SimpleNamespace(free=free))
        choices.large_cloud_environment({}, warnings.append)
    (warning,) = warnings
    assert "4 MiB free" in warning and "--shm-size" in warning
