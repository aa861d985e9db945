"""Makes Autoware's `label_based_euclidean_cluster` read the ids of our `segmented` cloud.

Release 0.52.0 takes an id as an index into its parameter `class_names`, and `main` ignores that list.
"""

from collections.abc import Callable, Mapping
from pathlib import Path

import yaml

ARGUMENT = "euclidean_clustering/param_path"
FILE = "object_recognition/detection/euclidean_cluster/label_based_euclidean_cluster.param.yaml"
# The ids from 0. The others are no objects, and the node passes over ids that are not in its list.
OBJECTS = ("car", "truck", "bus", "motorcycle", "bicycle", "pedestrian", "animal", "hazard")


def find_parameters(given: Mapping[str, str], share_of: Callable[[str], str]) -> Path:
    """The file that Autoware would give the node, with whatever the user has tuned in it."""
    if given.get(ARGUMENT):
        return Path(given[ARGUMENT])
    on_main = given.get("perception_config_pkg", "autoware_perception_launch"), "config"
    for package, folder in on_main, ("autoware_launch", "config/perception"):
        try:
            file = Path(share_of(package), folder, FILE)
        except KeyError:
            continue
        if file.is_file():
            return file
    raise FileNotFoundError(
        "Autoware has no label_based_euclidean_cluster.param.yaml; source Autoware 0.52.0 or "
        f"later, or name that file in {ARGUMENT}"
    )


def with_our_ids(parameters: str) -> str:
    content = yaml.safe_load(parameters)
    # Numbered, so that their order survives any sorting on the way to the node.
    names = {f"id{id}_{name}": name for id, name in enumerate(OBJECTS)}
    content["/**"]["ros__parameters"]["class_names"] = names
    return yaml.safe_dump(content, sort_keys=False)
