"""A demo model as it is trained, and as it is written."""

import json
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from frnet.reference_model import NORM_EPS, FRNet, export_onnx
from frnet.train.demo.loss import CLASSES
from frnet.train.demo.recipes import Recipe
from frnet.train.demo.soap import Layer
from frnet.train.front_end import FrontEnd
from frnet.train.mosaic import Mosaic
from frnet.train.network import NORMS, network_of, new_network, set_norm_momentum

AUTOWARE_CLASSES = """
    drivable_surface other_flat_surface sidewalk manmade vegetation car bus emergency_vehicle train
    truck tractor_unit semi_trailer construction_vehicle forklift kart motorcycle bicycle pedestrian
    personal_mobility animal pushable_pullable traffic_cone debris stroller other_stuff
    noise+ghost_point unknown
"""
THIN = "pixel_neck.0.0.weight"
# Of the sensors in models/src/scene. The engine assumes them only for the shipped files' bytes.
MOUNTING = {"trained_tilt_deg": 6.0, "trained_heights": [0.3, 3.5]}


def untrained_model(recipe: Recipe) -> tuple[FRNet, FrontEnd | None]:
    model = new_network(next(iter(recipe.files.values())))
    # The widest convolution is a third of a step's work, so it learns only its middle tap.
    neck = model.get_submodule("pixel_neck.0")
    outputs, inputs = neck.get_parameter("0.weight").shape[:2]
    neck.add_module("0", nn.Conv2d(inputs, outputs, 1, bias=False))
    model.classify = nn.Linear(model.classify.in_features, len(CLASSES))
    with torch.no_grad():
        for layer in model.head:  # so that few of these narrow layers' outputs die early
            layer.get_parameter("1.bias").fill_(0.5)
        # Hard swish halves what is near 0, so a deep stack passes on only what is well above it.
        for stage in model.levels[1:]:
            for depth, block in enumerate(stage.get_submodule("trunk").children()):
                block.get_parameter("branch.1.1.bias").fill_(0.3 if depth else 1.5)
    return model, None if recipe.own_sensor else FrontEnd(model, is_new=True)


@torch.no_grad()
def fold_norms(model: FRNet, batch: Mosaic) -> None:
    """Scales each layer that is in training mode as its norm would scale it on `batch`, for good."""
    set_norm_momentum(model, 1.0)
    model.logits(batch.frame, batch)
    for kernel, norm in normed_layers(model):
        if norm.training:
            fold(kernel, norm, norm.running_var.clamp(min=0.3 * norm.running_var.mean()))
    model.eval()


def fold(kernel: Any, norm: Any, variance: Tensor) -> None:
    scale = norm.weight * (variance + NORM_EPS).rsqrt()
    kernel.weight.movedim(0, -1).mul_(scale)
    norm.bias.sub_(norm.running_mean * scale)
    norm.weight.fill_(1)
    norm.running_mean.zero_()
    norm.running_var.fill_(1 - NORM_EPS)


@torch.no_grad()
def load_weights(model: FRNet, weights: dict[str, Tensor]) -> None:
    """Also takes an earlier release's, which have every tap, every class and working norms."""
    if weights[THIN].shape[2] > 1:
        outputs, inputs = weights[THIN].shape[:2]
        whole = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        model.get_submodule("pixel_neck.0").add_module("0", whole)
    is_earlier = len(weights["classify.bias"]) > len(CLASSES)
    if is_earlier:
        weights["classify.weight"] = weights["classify.weight"][CLASSES]
        # The classes that it lacked were held far down, from where they would not come back.
        weights["classify.bias"] = weights["classify.bias"][CLASSES].clamp(min=-5)
    model.eval().load_state_dict(weights)
    for kernel, norm in normed_layers(model) if is_earlier else []:
        fold(kernel, norm, norm.running_var)


def normed_layers(model: FRNet) -> list[tuple[Any, Any]]:
    """Each convolution or linear layer that has a norm, with that norm."""
    blocks = [each for each in model.modules() if isinstance(each, nn.Sequential) and len(each) > 1]
    return [(block[0], block[1]) for block in blocks if isinstance(block[1], NORMS)]


def learnt_layers(model: FRNet, front_end: FrontEnd | None) -> list[Layer]:
    layers = [Layer(kernel.weight, norm.bias) for kernel, norm in normed_layers(model)]
    layers += [
        Layer(each.weight, each.bias) for each in (model.embed_out, model.squeeze, model.classify)
    ]
    for parameter, values in front_end.pinned if front_end else []:
        if parameter.requires_grad:
            pinned = torch.arange(len(values))
            parameter.register_hook(lambda gradient, rows=pinned: gradient.index_fill(0, rows, 0))
    return [layer for layer in layers if layer.weight.requires_grad]


def deployed_weights(model: FRNet) -> dict[str, Tensor]:
    """With every tap and every class."""
    weights = model.state_dict()
    weights[THIN] = functional.pad(weights[THIN], [(3 - weights[THIN].shape[2]) // 2] * 4)
    for name, absent in ("classify.weight", 0.0), ("classify.bias", -20.0):
        whole = torch.full((model.config.classes, *weights[name].shape[1:]), absent)
        whole[CLASSES] = weights[name]
        weights[name] = whole
    return weights


def export(model: FRNet, recipe: Recipe, folder: Path) -> None:
    for name, config in recipe.files.items():
        export_onnx(network_of(config, deployed_weights(model)), folder / name)
        description = {"fov_up_deg": config.fov_up, "fov_down_deg": config.fov_down, **MOUNTING}
        if sensor := recipe.own_sensor:
            description |= {
                "interpolation_height": sensor.interpolation[0],
                "interpolation_width": sensor.interpolation[1],
                "class_names": AUTOWARE_CLASSES.split(),
            }
        contents = onnx.load(folder / name)
        entries = {f"frnet.{key}": json.dumps(value) for key, value in description.items()}
        onnx.helper.set_model_props(contents, entries)
        onnx.save(contents, folder / name)
