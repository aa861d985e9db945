"""The steps of fine-tuning and of distillation, which differ only in their targets."""

import math
from argparse import Namespace
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from frnet import oracle
from frnet.reference_model import FRNet
from frnet.train.batches import Batches, Syllabus, batch_shapes
from frnet.train.card import usable_threads
from frnet.train.examples import Examples
from frnet.train.front_end import FrontEnd, has_front_end
from frnet.train.mosaic import Focus, Mosaic, Shape
from frnet.train.network import (
    fit_classifier,
    keep_point_encoder_exact,
    network_of,
    set_norm_momentum,
    subsample_before_shortcuts,
    unfold_norms,
)
from frnet.train.optimiser import Optimiser, Rates
from frnet.train.record import Record
from frnet.train.streets import Streets

NEW_RATES = Rates(muon=0.02, adam=0.01, decay=0.02)
TUNING_RATES = Rates(muon=0.001, adam=0.0004, decay=0.0)
WARM_UP_STEPS = 20
NORM_MOMENTUM = 0.05
# Shares of the budget. The rates fall to zero, which averages the last steps' noise away.
COOLING_FROM = 0.3
# From here, batches are more like whole sweeps and batch norms act as they do when deployed.
LATE_FROM = 0.8

RARE_SHARE = 0.05
CLASS_WEIGHT_POWER = 0.3
MOST_CLASS_WEIGHT = 4.0
# The points of a few dozen objects. Fewer teach mostly that their class is not there.
FEW_POINTS = 10_000
# With none of it kept, such a class fades. With much, it spreads to other things.
KEPT_SHARE = 0.15
REHEARSAL_WEIGHT = 1.5
FITTED_BATCHES = 8
MOST_WORKERS = 8


class Trainer:
    """Trains `model`, which is new or else has the imported weights of `--init`."""

    def __init__(
        self,
        model: FRNet,
        examples: Examples,
        record: Record,
        options: Namespace,
        device: torch.device,
    ) -> None:
        self.model = model.to(device)
        subsample_before_shortcuts(model)
        keep_point_encoder_exact(model, device)
        self.options = options
        self.device = device
        self.is_mixed, self.workers = uses_bf16(device), workers_for(device)
        torch.backends.cudnn.benchmark = True  # the images have only two shapes
        self.is_new = not options.init
        self.rates = NEW_RATES if self.is_new else TUNING_RATES
        self.front_end = FrontEnd(model) if not self.is_new and has_front_end(model) else None
        # An imported input norm has no statistics left, so its scale has no natural step.
        model.input_norm.requires_grad_(self.is_new)

        known, config, shares = record.description, model.config, examples.shares()
        self.class_weights = class_weights(shares, record.scarce).to(device)
        is_ground = [name in known.get("obstacles.remove", []) for name in known["class_names"]]
        self.is_ground = torch.tensor(is_ground, device=device)
        self.record = record
        is_scarce = np.isin(range(len(shares)), record.scarce)
        is_anchored = is_scarce & np.less(examples.points_by_class, FEW_POINTS)
        self.is_scarce = torch.tensor(is_scarce, device=device)
        self.is_anchored = torch.tensor(is_anchored, device=device)
        self.consults_start = bool(is_anchored.any() or record.streets)
        ground = np.flatnonzero(is_ground).tolist()
        gaps = known["interpolation_height"], known["interpolation_width"]
        self.syllabus = Syllabus(
            examples,
            oracle.Sensor(config.fov_up, config.fov_down, (config.rows, config.cols), gaps),
            Focus(np.flatnonzero(shares < RARE_SHARE).tolist(), ground),
            seed=options.seed,
            augments=not options.no_augment,
            scarce=record.scarce,
            streets=Streets(**record.streets) if record.streets else None,
        )
        cells = self.syllabus.sweep(0).counts
        self.early, self.late = batch_shapes(config, cells.mean(), is_cpu=device.type == "cpu")
        # A sweep stays until about as many of its cells have been drawn as it has.
        self.steps_per_sweep = max(len(cells) / (self.early.rows * self.early.columns), 2.0)
        self.feed: tuple[Shape, Iterator[Mosaic]] | None = None
        self.optimiser = Optimiser(model, self.rates, self.front_end)

    def adapt(self, translation: NDArray[np.uint8] | None) -> None:
        """Readies imported weights. If the classes are new, `translation` gives each old one's."""
        series = Batches(self.syllabus, self.early, self.steps_per_sweep, first=0)
        batches = [batch.to(self.device) for batch in islice(series, FITTED_BATCHES)]
        pinned = [weight for weight, _ in self.front_end.pinned] if self.front_end else []
        unfold_norms(self.model, batches[0], untouched=pinned)
        if translation is not None:
            old, new = len(self.model.classify.weight), len(self.class_weights)
            members = torch.tensor(translation[:old] == np.arange(new)[:, None])
            members = members.to(self.device, torch.float32)
            fit_classifier(self.model, batches, members, self.is_scarce, self.class_weights)
            self.optimiser = Optimiser(self.model, self.rates, self.front_end)

    def step(self, number: int, progress: float) -> Tensor:
        """Gives the loss, without waiting for a GPU. `progress` is the budget's spent share."""
        is_late = progress >= LATE_FROM
        learns_statistics = self.is_new and not is_late
        if self.model.training != learns_statistics:
            self.model.train(learns_statistics)
        if learns_statistics:
            # Higher at first, or a short run would end with statistics of its random start.
            set_norm_momentum(self.model, max(NORM_MOMENTUM, 4 / (number + 4)))
        batch = self.batch(number, self.late if is_late else self.early)
        loss = self.loss(batch)
        pace = min((number + 1) / WARM_UP_STEPS, 1, (1 - progress) / (1 - COOLING_FROM))
        self.optimiser.step(loss, self.options.rate * pace)
        return loss.detach()

    def batch(self, step: int, shape: Shape) -> Mosaic:
        """Steps must follow each other."""
        if self.feed is None or self.feed[0] is not shape:
            series = Batches(self.syllabus, shape, self.steps_per_sweep, first=step)
            self.feed = shape, series.made_ahead(self.workers, pinned=self.device.type == "cuda")
        return next(self.feed[1]).to(self.device)

    @cached_property
    def start(self) -> FRNet:
        """The model as it was before the first step."""
        assert self.record.start is not None
        start = network_of(self.model.config, self.record.start).to(self.device)
        keep_point_encoder_exact(start, self.device)
        return start.requires_grad_(False)

    def log_probabilities(self, model: FRNet, batch: Mosaic) -> Tensor:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.is_mixed):
            logits = model.logits(batch.frame, batch)
        return logits.float().log_softmax(1)

    def loss(self, batch: Mosaic) -> Tensor:
        """Cross-entropy, in which taking one kind of ground for another costs a half.

        At other classes' points, an anchored class is taught a share of its probability at the
        start, and not zero. So no number of steps can push it down further. On generated
        streets, all that is taught is the start's answers, so that other places are not forgotten.
        """
        scores = self.log_probabilities(self.model, batch)
        matches = scores.gather(1, batch.classes)
        if len(self.syllabus.focus.plain) > 1:
            any_ground = scores.where(self.is_ground, -math.inf).logsumexp(1, keepdim=True)
            lenient = (matches + any_ground) / 2
            matches = torch.where(self.is_ground[batch.classes], lenient, matches)
        weights = batch.shares * self.class_weights[batch.classes]
        if self.consults_start:
            before = self.log_probabilities(self.start, batch).exp()
            kept = KEPT_SHARE * before * self.is_anchored
            softened = matches + (kept * (scores - matches)).sum(1, keepdim=True)
            matches = torch.where(self.is_anchored[batch.classes], matches, softened)
            is_street = (batch.shares > 0) & (batch.shares < 1)
            matches = torch.where(is_street, (before * scores).sum(1, keepdim=True), matches)
            weights = torch.where(is_street, REHEARSAL_WEIGHT, weights)
        return -(weights * matches).sum() / batch.labelled_points


def uses_bf16(device: torch.device) -> bool:
    """GPUs have it from Ampere on. Unlike fp16, it needs no scaling of the loss."""
    return device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0)


def workers_for(device: torch.device) -> int:
    """On a CPU, the cores are better spent on the step."""
    return 0 if device.type == "cpu" else min(max(usable_threads() - 1, 1), MOST_WORKERS)


def class_weights(shares: NDArray[np.float64], scarce: list[int]) -> Tensor:
    """Rare classes count for more, since each has an equal part in the mean IoU.

    The `scarce` ones have their reminders instead. With both, they would be seen everywhere.
    """
    rarity = shares.max() / np.maximum(shares, 1e-9)
    weights = np.minimum(rarity**CLASS_WEIGHT_POWER, MOST_CLASS_WEIGHT)
    weights[scarce] = 1
    return torch.tensor(weights / (weights @ shares)).float()
