"""What frnet.launch.py decides, kept free of ROS's `launch` package so that it is easy to test."""

import difflib
import math
import re
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

CONFIG = Path(__file__).parents[1] / "config"

BACKENDS = ("auto", "cpu", "p150", "p150-emulated", "cuda", "onnxruntime")
PRECISIONS = ("default", "precise", "fast")
SENSOR_MODELS = ("ot128", "qt128")
RELIABILITIES = ("best_effort", "reliable")
# The Fast DDS profiles' segment, and the queues that come with it.
SHARED_MEMORY_BYTES = 30 << 20
# Other launch files have arguments of these names too, with values that are not ours.
COMMON_NAMES = {"backend", "precision", "sensor_model", "threads", "namespace", "node_name"}
COMMON_NAMES |= {"respawn", "crop_box"}


class MistypedError(ValueError):
    """The value is nearly one of ours, and so was meant for this node."""


def one_of(choices: tuple[str, ...]) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text.lower() not in choices:
            is_near = difflib.get_close_matches(text.lower(), choices, cutoff=0.75)
            raise (MistypedError if is_near else ValueError)(f"one of {', '.join(choices)}")
        return text.lower()

    return parse


def flag(text: str) -> bool:
    # YAML's other spellings have always worked for the flags that are parameters.
    if text.lower() not in ("true", "yes", "on", "false", "no", "off"):
        raise ValueError("true or false")
    return text.lower() in ("true", "yes", "on")


def count(text: str) -> int:
    if not text.isdecimal():
        raise ValueError("a whole number")
    return int(text)


def number(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError("a number")
    return value


def node_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", text, re.ASCII):
        raise ValueError("a name of letters, digits and underscores")
    return text


def namespace(text: str) -> str:
    if not re.fullmatch(r"/?([A-Za-z_]\w*(/|$))*", text, re.ASCII):
        raise ValueError("names of letters, digits and underscores, joined by slashes")
    return text


class Argument(NamedTuple):
    default: str
    description: str
    # Raises a ValueError that says what it expects.
    parse: Callable[[str], object] = str


# Each remaps the node's topic `~/NAME`.
TOPICS = {
    "input/pointcloud": Argument(
        "/sensing/lidar/front_upper/pointcloud_raw_ex", "The input, unless `lidars` is set"
    ),
    "input/concatenated": Argument("~/input/concatenated", "Gives the merged clouds their stamps"),
    "output/pointcloud/segmentation": Argument("~/segmentation", "Points with their classes"),
    "output/pointcloud/visualization": Argument("~/visualization", "Points with their colours"),
    "output/pointcloud/filtered": Argument("~/filtered", "Points that pass the class filter"),
    "output/obstacles": Argument("~/output/obstacles", "Every sensor's obstacles, as XYZIRC"),
    "output/ground": Argument("~/output/ground", "Every sensor's ground, as XYZIRC"),
    "output/segmented": Argument("~/output/segmented", "Every sensor's points, as XYZCPE"),
}

# Each, when given, sets the parameter of the same name over every file.
OVERRIDES = {
    "onnx_path": Argument("", "An ONNX file, a model folder, `demo` or `demo-small`"),
    "sensor_model": Argument("", "ot128 or qt128", one_of(SENSOR_MODELS)),
    "backend": Argument("", "What runs the network", one_of(BACKENDS)),
    "precision": Argument("", "One of the backend's precisions", one_of(PRECISIONS)),
    "p150.device_id": Argument("", "Which Tenstorrent card runs the network", count),
    "cuda.device_id": Argument("", "Which NVIDIA GPU runs the network", count),
    "threads": Argument("", "CPU threads", count),
    "intensity_scale": Argument("", "Multiplies intensity; by default it is found", number),
    "queue_depth": Argument("", "Clouds that may wait for inference; raise it for replay", count),
    "max_age_ms": Argument("", "Withholds results older than this", number),
    "max_acceptable_consecutive_delay_ms": Argument(
        "", "Withholds merged clouds older than this; raise it for replay or a slow CPU", number
    ),
    "input_reliability": Argument("", "best_effort or reliable", one_of(RELIABILITIES)),
    "output_reliability": Argument("", "best_effort or reliable", one_of(RELIABILITIES)),
    "publish_interpolated": Argument("", "true adds them, as Autoware does", flag),
    "use_sim_time": Argument("", "Takes the time from /clock", flag),
}

ARGUMENTS = {
    **TOPICS,
    "namespace": Argument("", "The node's namespace, within the parent's", namespace),
    "namespaced_tf": Argument("false", "Reads tf and tf_static in the namespace, like Nav2", flag),
    "node_name": Argument("lidar_frnet", "The node's name", node_name),
    "respawn": Argument("false", "Starts the node again if it ends", flag),
    "data_path": Argument(str(Path.home() / "autoware_data/ml_models"), "Holds the model folder"),
    "model_name": Argument("frnet", "Chooses the default model_param_path"),
    "model_path": Argument("", "The model folder; by default, <data_path>/lidar_frnet"),
    "model_param_path": Argument(
        f"{CONFIG}/<model_name>.param.yaml", "Autoware's own file works too"
    ),
    "ml_package_param_path": Argument("", "By default, the ml_package file beside the model"),
    "diagnostics_param_path": Argument(f"{CONFIG}/diagnostics_frnet.param.yaml", "Time limits"),
    "extra_param_path": Argument("", "A file of parameters that wins over the other three"),
    "build_only": Argument("false", "Loads and prepares the model, then exits", flag),
    "use_pointcloud_container": Argument("false", "Accepted; the node is always a process", flag),
    "pointcloud_container_name": Argument("pointcloud_container", "Accepted, and unused"),
    "crop_box": Argument("true", "false turns off any ego crop box that is given", flag),
    # Not `rviz`, which a launch file inherits from Autoware's when that includes it.
    "open_rviz": Argument("false", "Also starts RViz", flag),
    **OVERRIDES,
}

PARAMETER_FILES = (
    "model_param_path",
    "ml_package_param_path",
    "diagnostics_param_path",
    "extra_param_path",
)


def read_arguments(given: Mapping[str, str], warn: Callable[[str], None]) -> dict[str, object]:
    """Each argument that has a value.

    A launch file sees every argument of the files that include it, and cannot tell those from its
    own. So a value that may be another file's is ignored, instead of ending the whole launch.
    """

    def ignore(name: str, expected: object) -> None:
        warn(
            f"Ignoring {name}:={given[name]}, which may be meant for another launch file: "
            f"frnet_node takes {expected}."
        )

    values: dict[str, object] = {}
    for name, argument in ARGUMENTS.items():
        if argument.default:
            values[name] = argument.parse(argument.default)
        if given.get(name):
            try:
                values[name] = argument.parse(given[name])
            except ValueError as expected:
                if name not in COMMON_NAMES or isinstance(expected, MistypedError):
                    raise ValueError(f"{name}:={given[name]} is not {expected}") from None
                ignore(name, expected)
        elif name in given and name in PARAMETER_FILES:
            values.pop(name, None)

    # A parent that pushes its own argument `namespace` has applied it already.
    pushed = "/" + given.get("ros_namespace", "").strip("/")
    if "namespace" in values and pushed.endswith("/" + given["namespace"].rstrip("/")):
        del values["namespace"]

    values.setdefault("model_path", f"{values['data_path']}/lidar_frnet")
    if values.get("model_param_path") == ARGUMENTS["model_param_path"].default:
        if not (CONFIG / f"{values['model_name']}.param.yaml").is_file():
            ignore("model_name", "frnet, unless model_param_path is given too")
            values["model_name"] = "frnet"
        values["model_param_path"] = f"{CONFIG}/{values['model_name']}.param.yaml"
    return values


def remappings(arguments: Mapping[str, object]) -> list[tuple[str, str]]:
    topics = [(f"~/{name}", str(arguments[name])) for name in TOPICS]
    transforms = [("/tf", "tf"), ("/tf_static", "tf_static")]
    return topics + transforms if arguments["namespaced_tf"] else topics


def parameter_sources(arguments: Mapping[str, object]) -> list[dict[str, object] | Path]:
    """Defaults, then the files in Autoware's order, then what was asked for by name."""
    defaults = {"onnx_path": arguments["model_path"]}
    if "namespace" in arguments:
        # Otherwise the statuses of nodes that differ only in their namespace share their names.
        defaults["diagnostic_updater.use_fqn"] = True

    files = []
    for name in filter(arguments.__contains__, PARAMETER_FILES):
        files.append(Path(str(arguments[name])).expanduser())
        # launch_ros would only warn, and start the node without the file.
        if not files[-1].is_file():
            raise FileNotFoundError(f"{name}: {files[-1]} is not a file")

    overrides = {name: arguments[name] for name in OVERRIDES if name in arguments}
    if arguments["build_only"]:
        overrides["build_only"] = True
    if not arguments["crop_box"]:
        overrides["filter.ego_crop_box.enabled"] = False
    return [defaults, *files, *([overrides] if overrides else [])]


def large_cloud_environment(
    current: Mapping[str, str], warn: Callable[[str], None], shared_memory: Path = Path("/dev/shm")
) -> dict[str, str]:
    """The DDS settings that large clouds need, for each middleware that the user has not set up."""
    environment = {}
    # Fast DDS 2 reads the first of each pair, and Fast DDS 3 the second.
    variables = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
    files = (Path("DEFAULT_FASTRTPS_PROFILES.xml"), Path("DEFAULT_FASTDDS_PROFILES.xml"))
    is_set_up = any(map(current.get, (*variables, "FASTDDS_BUILTIN_TRANSPORTS")))
    if not is_set_up and not any(map(Path.exists, files)):
        # A profile's own transports would open the network to a user who has closed it.
        profile = "fastdds_loopback.xml" if is_local(current) else "fastdds_large_clouds.xml"
        environment = dict.fromkeys(variables, str(CONFIG / profile))
        free_bytes = shutil.disk_usage(shared_memory).free if shared_memory.is_dir() else 0
        uses_fast_dds = "fastrtps" in (current.get("RMW_IMPLEMENTATION") or "fastrtps")
        if uses_fast_dds and free_bytes < SHARED_MEMORY_BYTES:
            warn(
                f"{shared_memory} has {free_bytes >> 20} MiB free, and Fast DDS needs "
                f"{SHARED_MEMORY_BYTES >> 20} MiB in each process, or else it loses large clouds. "
                "In Docker, use --ipc=host or --shm-size=1g."
            )
    if not current.get("CYCLONEDDS_URI"):
        environment["CYCLONEDDS_URI"] = f"file://{CONFIG}/cyclonedds_large_clouds.xml"
    return environment


def is_local(environment: Mapping[str, str]) -> bool:
    """Whether the user's other nodes are confined to this machine."""
    if environment.get("ROS_LOCALHOST_ONLY") == "1":
        return True
    return (
        environment.get("ROS_DISTRO") != "humble"  # which ignores the range
        and environment.get("ROS_AUTOMATIC_DISCOVERY_RANGE") in ("LOCALHOST", "OFF")
        and not environment.get("ROS_STATIC_PEERS")
    )
