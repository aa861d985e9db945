"""Labels a fleet's recordings on a Ray cluster, as a folder or as a stage of Ray Data."""

from frnet._extras import require

require("ray", "ray", "tqdm")

from frnet.ray.clusters import cluster
from frnet.ray.data import label_dataset
from frnet.ray.folder import label_folder
from frnet.ray.report import Report

__all__ = ["Report", "cluster", "label_dataset", "label_folder"]
