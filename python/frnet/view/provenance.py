"""The classes that a labelled output says it was made with."""

import hashlib
import os
import re
from dataclasses import dataclass

import numpy as np

import frnet
from frnet._native import read_provenance

# Stands before the hash that a provenance has in place of a long value.
HASHED = "sha256:"


@dataclass(frozen=True)
class RecordedClasses:
    """Each is a list with commas, or its hash."""

    names: str
    palette: str

    def has_names(self, names: list[str]) -> bool:
        text = ",".join(names)
        return self.names in (text, HASHED + hashlib.sha256(text.encode()).hexdigest())

    def to_classes(self, usual: frnet.Classes) -> frnet.Classes:
        """What the record does not spell out stays as usual."""
        names = usual.names if self.names.startswith(HASHED) else self.names.split(",")
        palette = usual.palette
        if re.fullmatch(r"\d+(,\d+)*", self.palette):
            palette = np.array(self.palette.split(",")).astype(float).clip(0, 255).astype(np.uint8)
        return frnet.Classes(names, np.resize(palette, (len(names), 3)))


def file_of(cloud: frnet.Cloud) -> str:
    return cloud.name if cloud.topic is None else cloud.name.rpartition(", cloud ")[0]


def recorded_classes(file: str, topic: str | None, usual: list[str]) -> RecordedClasses | None:
    """`None` if the file does not say."""
    model_sha256, options = read_provenance(file) or (None, {})
    # One of several sensors has its name in its topic, or else in its frames' folder.
    lidars = {key.split(".")[1] for key in options if key.startswith("lidars.")}
    parts = reversed((topic or os.path.abspath(file)).split("/"))
    lidar = next((part for part in parts if part in lidars), min(lidars, default=None))
    prefix = f"lidars.{lidar}." if lidar else ""
    names = options.get(f"{prefix}class_names")
    if names is None and not model_sha256:
        return None
    return RecordedClasses(names or ",".join(usual), options.get(f"{prefix}palette", ""))
