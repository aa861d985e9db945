"""Starts the node, with the arguments of Autoware's lidar_frnet.launch.xml and a few more."""

import os
import runpy
from pathlib import Path
from types import SimpleNamespace

from ament_index_python.packages import get_package_share_directory
from launch.actions import DeclareLaunchArgument, GroupAction, OpaqueFunction
from launch.logging import get_logger
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterFile

from launch import LaunchContext, LaunchDescription

# Run by its path, since a launch file's folder is not on Python's.
CHOICES = Path(get_package_share_directory("frnet_node")) / "launch/frnet_choices.py"
choices = SimpleNamespace(**runpy.run_path(str(CHOICES)))

RESPAWN_DELAY_S = 1.0


def generate_launch_description() -> LaunchDescription:
    declarations = [
        DeclareLaunchArgument(name, default_value=each.default, description=each.description)
        for name, each in choices.ARGUMENTS.items()
    ]
    # An included file has no scope of its own. The group keeps our defaults from the parent.
    return LaunchDescription([GroupAction([*declarations, OpaqueFunction(function=start)])])


def start(context: LaunchContext) -> list[Node]:
    logger = get_logger("frnet_node")
    arguments = choices.read_arguments(context.launch_configurations, logger.warning)
    environment = choices.large_cloud_environment(os.environ, logger.warning)
    # Parameter files may substitute these. Autoware's needs a sensor even when none was chosen.
    context.launch_configurations.update(
        sensor_model=arguments.get("sensor_model", "ot128"),
        model_name=arguments["model_name"],
        model_path=arguments["model_path"],
    )
    nodes = [
        Node(
            package="frnet_node",
            executable="frnet_node",
            name=arguments["node_name"],
            namespace=arguments.get("namespace"),
            output="screen",
            remappings=choices.remappings(arguments),
            parameters=[
                parameter_file(source) if isinstance(source, Path) else source
                for source in choices.parameter_sources(arguments)
            ],
            additional_env=environment,
            # build_only ends the node on purpose.
            respawn=arguments["respawn"] and not arguments["build_only"],
            respawn_delay=RESPAWN_DELAY_S,
        )
    ]
    if arguments["use_pointcloud_container"]:
        logger.info("frnet_node is not a component; it runs as its own process.")
    if arguments["open_rviz"]:
        view = ["-d", str(choices.CONFIG / "frnet.rviz")]
        nodes.append(
            Node(package="rviz2", executable="rviz2", arguments=view, additional_env=environment)
        )
    return nodes


def parameter_file(file: Path) -> ParameterFile:
    return ParameterFile(str(file), allow_substs=b"$(" in file.read_bytes())
