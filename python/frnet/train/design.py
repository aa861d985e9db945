"""Decides what is trained: the network to start from, and the description that it will carry."""

import logging
from argparse import Namespace
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import frnet
from frnet import _arguments, _model, _native
from frnet.evaluate import Groups, labelled_sweeps
from frnet.reference_model import SENSORS, FRNet
from frnet.train import deploy, shapes
from frnet.train.deploy import Description
from frnet.train.examples import Labeller
from frnet.train.mosaic import Example
from frnet.train.network import depths_of, network_of, new_network
from frnet.train.onnx_import import import_weights
from frnet.train.shapes import PRESETS, Size
from frnet.train.sources import inputs_of

log = logging.getLogger("frnet.train")

# Four times the released size. Writing such a model takes several gigabytes.
MOST_IMAGE_VALUES = 4 * shapes.SIZES[-1].image_values()
PARAMETERS = "the parameters"  # the origin of a value that the user gave
# These hold only for the classes that they were written for.
CLASS_KEYS = (
    "class_names",
    "palette",
    "unknown_class",
    "filter.classes",
    "filter.class_probability_threshold",
    "obstacles.remove",
    "segmented.classes",
)


class Design:
    """Making one opens the models and checks the options, before any sweep is read."""

    def __init__(self, options: Namespace) -> None:
        self.options = options
        self.preset = PRESETS.get(options.preset)
        # With neither model, the demo's settings serve to read the clouds.
        self.setup = self.load(options.init or options.teacher or "demo")
        self.inherited = {key: value for key, value, _ in self.setup.description()}
        if not options.init and self.setup.parameter("level") == "auto":
            # A new network learns the sensor as it is mounted, and its description then says so.
            self.setup, _ = self.setup.changed([("level", False)])
        self.start = self.imported() if options.init else None
        self.sizes = self.candidate_sizes()
        self.view((1.0, -1.0))  # refuses an empty one
        self.has_model_labels = False
        self.source = self.open_teacher() if options.teacher else self.groups()
        minds_intensity = bool(options.init or options.teacher)
        self.labeller = Labeller(self.setup, self.source, minds_intensity=minds_intensity)
        self.class_names = self.labeller.class_names
        if len(self.class_names) < 2:
            raise ValueError("there is only one class; add a group for all other points")
        self.translation = self.translated() if self.start else None
        self.given = {key for key, _, origin in self.setup.description() if origin == PARAMETERS}
        if not minds_intensity and (
            unused := self.given - {"intensity_scale", "model_height", "max_range"}
        ):
            log.warning(
                "ignoring the parameters %s, which describe --init or --teacher; for the new "
                "model, use this command's own options, or edit its ml_package file afterwards",
                ", ".join(sorted(unused)),
            )

    def keywords(self, model: str) -> dict[str, Any]:
        keywords = _arguments.model_options(self.options)
        if keywords.pop("model", None):
            raise ValueError("name models with --init and --teacher, and not with onnx_path")
        sensor = self.options.preset
        if sensor in SENSORS and (model == "demo" or Path(model, f"frnet_{sensor}.onnx").exists()):
            keywords["sensor"] = sensor
        return keywords

    def load(self, model: str) -> _native.Setup:
        keywords = self.keywords(model)
        return _model._load(model, keywords.pop("parameter_files", ()), None, keywords)

    def groups(self) -> Groups:
        options = self.options
        inputs = inputs_of(options)
        try:
            sweeps = labelled_sweeps(inputs)
        except ValueError as error:
            remedy = "" if options.classes else ". To learn without labels, give --teacher"
            raise ValueError(f"{error}{remedy}") from None
        one_of_each_folder = {sweep.parent: sweep for sweep in sweeps}.values()
        self.has_model_labels = any(map(_native.has_model_labels, one_of_each_folder))
        return Groups._of(_native.Groups.of_sweeps(options.classes, sweeps))

    def open_teacher(self) -> frnet.FRNet:
        model = self.options.teacher
        teacher = frnet.FRNet.from_pretrained(model, **self.keywords(model))
        # One scale cannot suit a teacher and a start that expect different ranges.
        ratio = teacher.description["intensity_max"] / self.inherited["intensity_max"]
        if ratio == 1 or self.setup.parameter("intensity_scale") is None:
            return teacher
        return teacher.with_options(intensity_scale=ratio * self.inherited["intensity_scale"])

    def imported(self) -> FRNet:
        weights = import_weights(self.setup.model_bytes)
        width = len(weights["levels.0.point_mix.0.weight"])
        known = self.inherited
        size = Size(width, depths_of(weights), (known["frustum_height"], known["frustum_width"]))
        view = known["fov_up_deg"], known["fov_down_deg"]
        return network_of(size.config(view, len(known["class_names"])), weights)

    def candidate_sizes(self) -> list[Size]:
        """Just one, unless `--frame-ms` is to choose."""
        options = self.options
        grid = self.preset.grid if self.preset else None
        if options.frame_ms:
            rows, columns = grid or shapes.SIZES[-1].grid
            sizes = [
                size._replace(grid=(min(size.grid[0], rows), min(size.grid[1], columns)))
                for size in shapes.SIZES
            ]
        else:
            usual = size_of(self.start) if self.start else shapes.DEFAULT_SIZE
            sizes = [usual._replace(grid=grid or usual.grid)]
        chosen = {name: value for name in Size._fields if (value := getattr(options, name))}
        sizes = list(dict.fromkeys(size._replace(**chosen) for size in sizes))
        for size in sizes:
            try:
                size.config((1.0, -1.0), classes=2)
            except ValueError as error:
                raise ValueError(f"there is no network of {size}: {error}") from None
            if size.image_values() > MOST_IMAGE_VALUES:
                raise ValueError(f"{size} would need too much memory; lower --grid or --width")
        if self.start and not fits_within(sizes[0], size_of(self.start)):
            raise ValueError(
                f"{options.init} has {size_of(self.start)}, and can only lose blocks within its "
                "stages; for another size, give it as --teacher and leave --init out"
            )
        return sizes

    def view(self, measured: tuple[float, float]) -> tuple[float, float]:
        up, down = measured
        if self.preset:
            up, down, _ = self.preset
        elif self.start:
            up, down = self.start.config.fov_up, self.start.config.fov_down
        up = up if self.options.fov_up is None else self.options.fov_up
        down = down if self.options.fov_down is None else self.options.fov_down
        if up <= down:
            raise ValueError(f"the view is from {up} to {down}; give --fov-up above --fov-down")
        return up, down

    def interpolation(self, size: Size) -> shapes.Grid:
        """A new network goes without, since it doubles the points and so the time."""
        if self.options.interpolation or not self.start:
            return self.options.interpolation or shapes.NO_INTERPOLATION
        inherited = self.inherited["interpolation_height"], self.inherited["interpolation_width"]
        if self.preset and inherited != shapes.NO_INTERPOLATION:
            return size.grid[0], 4 * size.grid[1]  # as in the released models
        return inherited

    def description(self, size: Size, sample: list[Example]) -> Description:
        """Keys that are left out follow from the class names, when the engine loads the model."""
        fov_up, fov_down = self.view(shapes.measured_view(sample))
        rows, columns = self.interpolation(size)
        stances = shapes.measured_stances(sample)
        height = None
        if self.setup.parameter("level") is not True:
            height = shapes.usual_height(stances) or shapes.measured_height(sample)
        if "model_height" in self.given:
            height = self.inherited["model_height"]
        description = {
            "fov_up_deg": fov_up,
            "fov_down_deg": fov_down,
            "interpolation_height": rows,
            "interpolation_width": columns,
            "intensity_scale": self.inherited["intensity_scale"],
            "intensity_max": shapes.measured_intensity_max(sample) or 255.0,
            "model_height": height or self.inherited["model_height"],
            **self.mounting(stances),
            "class_names": self.class_names,
        }
        if self.start or "max_range" in self.given:
            description["max_range"] = self.inherited["max_range"]
        if isinstance(self.source, frnet.FRNet):
            description |= {key: self.source.description[key] for key in CLASS_KEYS}
        elif self.start and self.inherited["class_names"] == self.class_names:
            description |= {key: self.inherited[key] for key in CLASS_KEYS}
        elif self.start:
            description |= self.inherited_removals()
        return description

    def mounting(self, stances: list[shapes.Stance]) -> Description:
        """The tilt and the heights that the network has seen, in this run or as `--init`."""
        tilts: list[float] = []
        heights: list[float] = []
        if stances:
            tilt, (lowest, highest) = shapes.range_of(stances)
            tilts, heights = [tilt], [lowest, highest]
        if self.start:
            tilts.append(self.inherited["trained_tilt_deg"])
            heights += self.inherited["trained_heights"]
        if not tilts:
            return {}
        return {"trained_tilt_deg": max(tilts), "trained_heights": [min(heights), max(heights)]}

    def inherited_removals(self) -> Description:
        """A new class is left out of a cloud if it stands for classes of `--init` that were."""
        if self.translation is None:
            return {}
        members = defaultdict(set)
        for name, group in zip(self.inherited["class_names"], self.translation, strict=False):
            if group != frnet.NO_LABEL:
                members[self.class_names[group]].add(name)
        removed = set(self.inherited["obstacles.remove"])
        ground = [name for name in members if members[name] <= removed]
        road = [name for name in ground if members[name] & set(self.inherited["filter.classes"])]
        lists = {"obstacles.remove": ground, "filter.classes": road}
        return {key: names for key, names in lists.items() if names}

    def network(self, size: Size, description: Description) -> FRNet:
        view = description["fov_up_deg"], description["fov_down_deg"]
        config = size.config(view, len(self.class_names))
        if self.start:
            return network_of(config, self.start.state_dict())
        return new_network(config)

    def translated(self) -> NDArray[np.uint8] | None:
        """For each label of `--init`, the new class or `NO_LABEL`. `None` if none is known."""
        groups = self.source
        if not isinstance(groups, Groups):
            groups = Groups.of_model(self.class_names)
        try:
            known = groups.of_classes(self.inherited["class_names"])
        except ValueError as error:
            log.warning("the classes of --init are matched by what it finds: %s", error)
            return None
        return np.pad(known, (0, 256 - len(known)), constant_values=frnet.NO_LABEL)

    def choose_size(self, sample: list[Example], scratch: Path) -> Size:
        """Times the sizes in turn, with random weights, on the sample's largest sweep."""
        limit = self.options.frame_ms
        if not limit:
            return self.sizes[0]
        points = max((example.points for example in sample), key=len)
        best = None
        for size in self.sizes:
            description = self.description(size, sample)
            deploy.export(self.network(size, description), description, scratch)
            with deploy.open_for_examples(scratch, self.options.frame_threads) as engine:
                milliseconds = deploy.frame_ms(engine, points)
            log.info("%s: %.1f ms", size, milliseconds)
            if milliseconds > limit:
                break
            best = size
        if best is None:
            raise ValueError(
                f"the smallest network takes {milliseconds:.1f} ms for {len(points):,} points on "
                "this machine; raise --frame-ms or --frame-threads"
            )
        return best


def size_of(model: FRNet) -> Size:
    config = model.config
    return Size(config.width, config.blocks, (config.rows, config.cols))


def fits_within(size: Size, whole: Size) -> bool:
    if (size.width, len(size.depths)) != (whole.width, len(whole.depths)):
        return False
    return all(depth <= most for depth, most in zip(size.depths, whole.depths, strict=True))
