"""Takes a fine-tuned model part of the way back to its start (Wortsman and others, 2022).

Trained on few places, a model forgets what it knew of others. Weights between the two keep most
of what it has learnt, and often do better than either on new places.
"""

import math
from collections.abc import Mapping

from torch import Tensor

from frnet.reference_model import FRNet
from frnet.train.network import network_of
from frnet.train.record import Scores

# Shares of the way from the start to the last step. The first is the default.
BLENDS = (0.5, 0.75, 1.0)
# Tried in turn, as far as they are smaller, if the best of those loses a class.
RETREATS = (0.75, 0.5, 0.25)
# About how much one sweep's mean IoU favours a blend by chance, for each whole of the way.
CHANCE = 0.1


def blended(model: FRNet, start: Mapping[str, Tensor], share: float) -> FRNet:
    weights = {
        name: start[name].lerp(last.cpu(), share) if last.is_floating_point() else last
        for name, last in model.state_dict().items()
    }
    return network_of(model.config, weights)


def best_blend(scores: Mapping[float, Scores], sweeps: int) -> float:
    """Going further must win by more than chance, which falls as more sweeps are held out."""
    if len(scores) == 1:
        return next(iter(scores))
    penalty = CHANCE / math.sqrt(sweeps)
    return max(scores, key=lambda share: scores[share]["mean_iou"] - penalty * share)
