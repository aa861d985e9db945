"""What the demo models are asked to get right."""

from typing import NamedTuple

import torch
from torch import Tensor

GROUND, VEHICLES, TWO_WHEELERS, PEDESTRIAN = (0, 1, 2), (5, 6, 9), (15, 16), 17
KINDS = (GROUND, (3,), (4,), VEHICLES, TWO_WHEELERS, (PEDESTRIAN,))
CLASSES = [label for kind in KINDS for label in kind]
"""Those of the generated streets, under Autoware's ids. Logits here are for these alone."""

PLACE_OF_CLASS = torch.tensor([CLASSES.index(k) if k in CLASSES else 0 for k in range(27)])
KIND_OF_PLACE = torch.tensor([index for index, kind in enumerate(KINDS) for _ in kind])


class Costs(NamedTuple):
    """For each kind: of any mistake, and besides of being deleted from the obstacles as ground."""

    mistake: tuple[float, ...]
    deletion: tuple[float, ...]
    # These count in full from a range. Nearer, a false one would cover many more points.
    full_person_range: float | None = None
    full_vehicle_range: float | None = None


# From each share of the steps. Generated streets have far more people and vehicles than real ones.
# That helps to learn them, and is then discounted, or many posts would be people and walls vans.
# Last, far vehicles are weighed up again, since a map keeps those that are missed.
COSTS = {
    0: Costs((0.8, 1.0, 1.0, 0.6, 1.0, 1.0), (0.0, 0.2, 0.2, 0.5, 3.0, 10.0)),
    4 / 12: Costs((0.8, 1.5, 1.0, 0.7, 1.3, 0.8), (0.0, 0.2, 0.2, 0.5, 3.0, 16.0), 26.0),
    8 / 12: Costs((0.7, 1.6, 1.0, 0.45, 1.3, 0.55), (0.0, 0.2, 0.2, 0.7, 3.0, 20.0), 26.0),
    11 / 12: Costs((0.7, 1.6, 1.0, 2.0, 1.3, 0.55), (0.0, 0.2, 0.2, 0.7, 3.0, 20.0), 26.0, 20.0),
}
EXACT_SHARE = 0.3  # of the loss; the rest asks only for the right kind


def loss_of(logits: Tensor, classes: Tensor, points: Tensor, costs: Costs) -> Tensor:
    """For each point."""
    places = PLACE_OF_CLASS[classes]
    kinds = KIND_OF_PLACE[places]
    probabilities = logits.T.contiguous().softmax(0)
    of_kinds = torch.eye(len(KINDS))[:, KIND_OF_PLACE] @ probabilities
    exact = (probabilities.gather(0, places[None])[0] + 1e-9).log()
    lenient = (of_kinds.gather(0, kinds[None])[0] + 1e-9).log()
    kept = (of_kinds[1:].sum(0) + 1e-9).log()
    right = EXACT_SHARE * exact + (1 - EXACT_SHARE) * lenient
    weights = torch.tensor(costs.mistake)[kinds]
    reach = points[:, :2].norm(dim=1)
    if costs.full_person_range:
        share = (reach / costs.full_person_range).clamp(0.25, 1.0)
        weights = torch.where(classes == PEDESTRIAN, share * weights, weights)
    if costs.full_vehicle_range:
        share = (reach / costs.full_vehicle_range).square().clamp(0.12, 1.0)
        weights = torch.where(kinds == KINDS.index(VEHICLES), share * weights, weights)
    return -weights * right - torch.tensor(costs.deletion)[kinds] * kept


def unsteadiness(logits: Tensor, others: Tensor) -> Tensor:
    """For each point, how far its probabilities move (Jeffreys' divergence, halved)."""
    first, second = (each.T.contiguous().log_softmax(0) for each in (logits, others))
    return ((first.exp() - second.exp()) * (first - second)).sum(0) / 2
