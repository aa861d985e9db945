"""Starts Autoware with the node in the place of its ground segmentation and of PTv3.

Autoware is launched as for PTv3, which leaves ground segmentation out, feeds the occupancy grid
from the obstacle cloud and starts the clustering. PTv3 itself is then hidden by an empty package.
"""

import os
import runpy
import tempfile
from pathlib import Path
from types import SimpleNamespace

from ament_index_python.packages import get_package_share_directory
from launch.actions import (
    DeclareLaunchArgument,
    GroupAction,
    IncludeLaunchDescription,
    OpaqueFunction,
    SetEnvironmentVariable,
)
from launch.launch_description_sources import AnyLaunchDescriptionSource
from launch_ros.substitutions import FindPackageShare

from launch import Action, LaunchContext, LaunchDescription

LAUNCH = Path(get_package_share_directory("frnet_node")) / "launch"
clustering = SimpleNamespace(**runpy.run_path(str(LAUNCH / "autoware_clustering.py")))


def generate_launch_description() -> LaunchDescription:
    declarations = [
        DeclareLaunchArgument(
            "extra_param_path", description="The node's parameters, with your sensors in `lidars`"
        ),
        DeclareLaunchArgument(
            "autoware_launch_file",
            default_value=[FindPackageShare("autoware_launch"), "/launch/autoware.launch.xml"],
            description="Autoware's top launch file, which gets all other arguments",
        ),
    ]
    return LaunchDescription([GroupAction([*declarations, OpaqueFunction(function=start)])])


def start(context: LaunchContext) -> list[Action]:
    given = context.launch_configurations
    original = clustering.find_parameters(given, get_package_share_directory)
    # As with launch_ros's own parameter files, it outlives the launch.
    with tempfile.NamedTemporaryFile("w", prefix="frnet_clustering_", delete=False) as rewritten:
        rewritten.write(clustering.with_our_ids(original.read_text()))

    # An include must name each required argument, such as map_path, even if it has a value.
    arguments = {name: value for name, value in given.items() if isinstance(value, str)} | {
        "use_semantic_segmentation_ptv3": "true",
        "use_cuda_ground_segmentation": "false",
        clustering.ARGUMENT: rewritten.name,
    }
    prefixes = [str(LAUNCH / "without_ptv3"), os.environ["AMENT_PREFIX_PATH"]]
    return [
        SetEnvironmentVariable("AMENT_PREFIX_PATH", os.pathsep.join(prefixes)),
        include(given["autoware_launch_file"], arguments),
        # After Autoware's file, for its vehicle_info. Its sensor_model is a whole kit.
        include(str(LAUNCH / "autoware.launch.xml"), {"sensor_model": ""}),
    ]


def include(file: str, arguments: dict[str, str]) -> Action:
    source = AnyLaunchDescriptionSource(file)
    return IncludeLaunchDescription(source, launch_arguments=arguments.items())
