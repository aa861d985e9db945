"""Builds an FRNet to train, from nothing or from weights, and readies its layers for that."""

from collections.abc import Collection, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from frnet.reference_model import Config, FRNet, Residual
from frnet.train.mosaic import Mosaic

NORMS = nn.BatchNorm1d | nn.BatchNorm2d
FITTED_POINTS = 30_000
GOOD_ACCURACY = 0.7


def new_network(config: Config) -> FRNet:
    """Random weights. Residual branches start small, so that a deep stack learns at once."""
    model = FRNet(config)
    for module in model.modules():
        if isinstance(module, Residual):
            nn.init.constant_(module.get_parameter("branch.1.1.weight"), 0.2)
    return model


def set_norm_momentum(model: FRNet, momentum: float) -> None:
    for module in model.modules():
        if isinstance(module, NORMS):
            module.momentum = momentum


def network_of(config: Config, weights: Mapping[str, Tensor]) -> FRNet:
    """A copy of the weights, on the CPU and in evaluation mode. Their shapes win over `config`'s.

    The engine loads any inner widths, and not only those that a `Config` can describe. Blocks
    beyond the config's depths are left out.
    """
    model = FRNet(config).eval()
    for name, tensor in model.state_dict(keep_vars=True).items():
        tensor.data = weights[name].detach().to("cpu", copy=True).contiguous()
    return model


def depths_of(weights: Mapping[str, Tensor]) -> tuple[int, ...]:
    """The number of residual blocks in each stage."""
    stages = [int(name.split(".")[1]) for name in weights if name.endswith("branch.0.0.weight")]
    return tuple(stages.count(stage) for stage in sorted(set(stages)))


def subsample_before_shortcuts(model: FRNet) -> None:
    """The same function, for training only; a copy by `network_of` is as before.

    PyTorch 2.8's backward pass of a strided 1 x 1 convolution corrupts memory on a CPU, given a
    channels-last image of few channels.
    """
    for module in model.modules():
        if isinstance(module, nn.Conv2d) and module.kernel_size == (1, 1) and module.stride[0] == 2:
            module.stride = (1, 1)
            module.register_forward_pre_hook(lambda _, inputs: inputs[0][:, :, ::2, ::2])


@torch.no_grad()
def unfold_norms(model: FRNet, batch: Mosaic, untouched: Collection[Tensor]) -> None:
    """Moves each imported layer's scale out of its weights and into its norm. Outputs stay equal.

    A folded layer's weights have whatever size its norm gave them, so one learning rate would barely
    move some layers and wreck others. Afterwards, a step changes each channel by about the same share
    of its spread on `batch`. Layers whose weights are in `untouched` are left alone.
    """
    norm_of: dict[Any, Any] = {
        layer[0]: layer[1]
        for layer in model.modules()
        if isinstance(layer, nn.Sequential) and len(layer) > 1 and isinstance(layer[1], NORMS)
        if all(layer[0].weight is not weight for weight in untouched)
    }
    measured = {}

    def measure(kernel: Any, inputs: tuple[Tensor], output: Tensor) -> None:
        measured[kernel] = torch.std_mean(output.transpose(0, 1).flatten(1), 1)

    hooks = [kernel.register_forward_hook(measure) for kernel in norm_of]
    model.logits(batch.frame, batch)
    for hook in hooks:
        hook.remove()

    for kernel, (spread, mean) in measured.items():
        norm = norm_of[kernel]
        # The floors keep a channel that is constant on this batch, or a silent layer, learning.
        spread = spread.clamp(min=0.1 * float(spread.mean()) + 1e-4)
        kernel.weight.movedim(0, -1).div_(spread)
        norm.running_mean.copy_(mean / spread)
        norm.weight.copy_(spread)
        norm.bias.add_(mean)


def keep_point_encoder_exact(model: FRNet, device: torch.device) -> None:
    """Exempts it from mixed precision. In bf16, a point 40 m away would move by up to 12 cm."""
    for layer in *model.embed, model.embed_out, model.squeeze:
        exact = torch.autocast(device.type, enabled=False)(layer.forward)
        layer.forward = exact  # type: ignore[method-assign]


def fit_classifier(
    model: FRNet, batches: list[Mosaic], members: Tensor, is_scarce: Tensor, class_weights: Tensor
) -> None:
    """Gives the model a last layer for new classes. `members` [new, old] says what each stands for.

    A few batches hold too little of a scarce class to learn it anew, and teach the others worse than
    a good start knows them. So the layer starts from the old one, and is fitted to its answers. The
    labels count only for a class with no members, or for the common ones if the start is poor.
    """
    old, seen = model.classify, []
    hook = old.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    with torch.no_grad():
        for batch in batches:
            model.logits(batch.frame, batch)
    hook.remove()
    classes = torch.cat([batch.classes[:, 0] for batch in batches])
    weights = torch.cat([batch.shares[:, 0] for batch in batches]) * class_weights[classes]
    chosen = weights.nonzero()[:, 0]
    chosen = chosen[:: len(chosen) // FITTED_POINTS + 1]
    features, classes, weights = torch.cat(seen)[chosen], classes[chosen], weights[chosen]
    spread, mean = torch.std_mean(features, 0)
    spread = spread + 0.1 * spread.mean() + 1e-6

    layer = nn.Linear(features.shape[1], len(members), device=features.device)
    with torch.no_grad():
        before = old(features).softmax(1)
        # A class starts as the mean of its members, each weighted by how often it is given.
        mixture = functional.normalize(members * (before.mean(0) + 1e-9), p=1)
        inherited = mixture @ old.weight * spread
        layer.weight.copy_(inherited)
        layer.bias.copy_(mixture @ old(mean) + torch.special.entr(mixture).sum(1))
    answers = functional.normalize(before @ members.T, p=1)
    labels = functional.one_hot(classes, len(members))
    is_known = members.any(1)
    is_good = (answers.argmax(1) == classes)[is_known[classes]].float().mean() > GOOD_ACCURACY
    is_kept = is_known & (is_scarce | is_good)
    kept = answers * is_kept * is_known[classes, None]
    targets = kept + (1 - kept.sum(1, keepdim=True)) * labels
    targets = torch.where(is_kept[classes, None], answers, targets)
    features = (features - mean) / spread
    solver = torch.optim.LBFGS(layer.parameters(), max_iter=40, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        solver.zero_grad()
        errors = functional.cross_entropy(layer(features), targets, reduction="none")
        change = (layer.weight - inherited).square().sum()
        total = (errors * weights).sum() / weights.sum() + 1e-3 * change
        total.backward()
        return total

    solver.step(loss)
    with torch.no_grad():
        layer.weight.div_(spread)
        layer.bias.sub_(layer.weight @ mean)
    model.classify = layer
