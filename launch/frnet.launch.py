"""Starts the node, with the arguments of Autoware's lidar_frnet.launch.xml and a few more."""

import os
from collections.abc import Mapping
from pathlib import Path

import yaml
from ament_index_python.packages import get_package_share_directory
from launch.actions import DeclareLaunchArgument, LogInfo, OpaqueFunction
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterFile

from launch import LaunchContext, LaunchDescription

CONFIG = Path(get_package_share_directory("frnet_node")) / "config"

TOPICS = {
    "input/pointcloud": "/sensing/lidar/front_upper/pointcloud_raw_ex",
    "output/pointcloud/segmentation": "~/segmentation",
    "output/pointcloud/visualization": "~/visualization",
    "output/pointcloud/filtered": "~/filtered",
}

# Arguments that, when given, set the parameter of the same name over every file.
OVERRIDES = {
    "onnx_path": "An ONNX file, Autoware's model folder, or `demo`",
    "backend": "What runs the network; `frnet segment --help` lists the backends",
    "precision": "One of the backend's precisions",
    "threads": "CPU threads",
    "intensity_scale": "Multiplies intensity, which the model expects in 0..255",
    "queue_depth": "Clouds that may wait for inference; raise it for replay",
    "max_age_ms": "Withholds results older than this",
    "input_reliability": "best_effort or reliable",
    "output_reliability": "best_effort or reliable",
    "publish_interpolated": "false leaves interpolated points out of the outputs",
    "use_sim_time": "Takes the time from /clock",
}
TEXT_OVERRIDES = {"onnx_path", "backend", "precision", "input_reliability", "output_reliability"}


def generate_launch_description() -> LaunchDescription:
    model_name = LaunchConfiguration("model_name")
    argument = DeclareLaunchArgument

    def flag(name: str, default: str, description: str) -> DeclareLaunchArgument:
        choices = ["true", "false", "True", "False"]
        return argument(name, default_value=default, description=description, choices=choices)

    return LaunchDescription(
        [
            *(argument(name, default_value=topic) for name, topic in TOPICS.items()),
            argument("data_path", default_value=str(Path.home() / "autoware_data/ml_models")),
            argument("model_name", default_value="frnet"),
            argument("sensor_model", default_value="", description="ot128 or qt128"),
            argument(
                "model_path", default_value=[LaunchConfiguration("data_path"), "/lidar_frnet"]
            ),
            argument("model_param_path", default_value=[f"{CONFIG}/", model_name, ".param.yaml"]),
            argument(
                "ml_package_param_path",
                default_value="",
                description="By default, the ml_package file beside the model",
            ),
            argument(
                "diagnostics_param_path", default_value=f"{CONFIG}/diagnostics_frnet.param.yaml"
            ),
            flag("build_only", "false", "Loads and prepares the model, then exits"),
            flag("use_pointcloud_container", "false", "Accepted, but the node is always a process"),
            argument("pointcloud_container_name", default_value="pointcloud_container"),
            flag("crop_box", "true", "false turns the ego crop box off, so that no TF is needed"),
            # Not `rviz`, which a launch file inherits from Autoware's when that includes it.
            flag("open_rviz", "false", "Also starts RViz"),
            *(argument(name, default_value="", description=t) for name, t in OVERRIDES.items()),
            OpaqueFunction(function=start),
        ]
    )


def start(context: LaunchContext) -> list[Node | LogInfo]:
    arguments = context.launch_configurations
    environment = large_cloud_environment(os.environ)
    actions: list[Node | LogInfo] = [
        Node(
            package="frnet_node",
            executable="frnet_node",
            name="lidar_frnet",
            output="screen",
            remappings=[(f"~/{name}", arguments[name]) for name in TOPICS],
            parameters=parameters(context),
            additional_env=environment,
        )
    ]
    if arguments["use_pointcloud_container"].lower() == "true":
        actions.append(LogInfo(msg="frnet_node is not a component; it runs as its own process."))
    if arguments["open_rviz"].lower() == "true":
        view = ["-d", str(CONFIG / "frnet.rviz")]
        actions.append(
            Node(package="rviz2", executable="rviz2", arguments=view, additional_env=environment)
        )
    return actions


def parameters(context: LaunchContext) -> list[dict[str, object] | ParameterFile]:
    """Defaults, then the three files in Autoware's order, then what was asked for by name."""
    arguments = context.launch_configurations
    defaults: dict[str, object] = {"onnx_path": arguments["model_path"]}
    overrides: dict[str, object] = {
        name: arguments[name] if name in TEXT_OVERRIDES else yaml.safe_load(arguments[name])
        for name in OVERRIDES
        if arguments[name]
    }
    if arguments["sensor_model"]:
        overrides["sensor_model"] = arguments["sensor_model"]
    else:
        # Left unset, the node follows the model's grid. Autoware's files substitute this name.
        arguments["sensor_model"] = "ot128"
    if arguments["build_only"].lower() == "true":
        overrides["build_only"] = True
    if arguments["crop_box"].lower() == "false":
        overrides["filter.ego_crop_box.enabled"] = False

    names = ["model_param_path", "ml_package_param_path", "diagnostics_param_path"]
    files = [parameter_file(name, arguments[name]) for name in names if arguments[name]]
    return [defaults, *files, *([overrides] if overrides else [])]


def parameter_file(argument: str, path: str) -> ParameterFile:
    file = Path(path).expanduser()
    # launch_ros would only warn, and start the node without the file.
    if not file.is_file():
        raise FileNotFoundError(f"{argument}: {file} is not a file")
    return ParameterFile(str(file), allow_substs=b"$(" in file.read_bytes())


def large_cloud_environment(current: Mapping[str, str]) -> dict[str, str]:
    """The DDS settings that large clouds need, for each middleware that the user has not set up."""
    environment = {}
    own_fast_dds = [
        "FASTRTPS_DEFAULT_PROFILES_FILE",
        "FASTDDS_DEFAULT_PROFILES_FILE",
        "FASTDDS_BUILTIN_TRANSPORTS",
    ]
    if (
        not any(map(current.get, own_fast_dds))
        and not Path("DEFAULT_FASTRTPS_PROFILES.xml").exists()
    ):
        # A profile's own transports would open the network to a user who has closed it.
        local = current.get("ROS_LOCALHOST_ONLY") == "1" or (
            current.get("ROS_AUTOMATIC_DISCOVERY_RANGE") in ("LOCALHOST", "OFF")
            and not current.get("ROS_STATIC_PEERS")
        )
        profile = "fastdds_loopback.xml" if local else "fastdds_large_clouds.xml"
        environment["FASTRTPS_DEFAULT_PROFILES_FILE"] = str(CONFIG / profile)
    if not current.get("CYCLONEDDS_URI"):
        environment["CYCLONEDDS_URI"] = f"file://{CONFIG}/cyclonedds_large_clouds.xml"
    return environment
