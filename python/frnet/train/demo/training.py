"""The steps of a demo model's training."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from frnet.reference_model import FRNet
from frnet.train.checkpoint import Checkpoint
from frnet.train.demo.forward import Grid, quick_features
from frnet.train.demo.loss import COSTS, loss_of, unsteadiness
from frnet.train.demo.network import fold_norms, learnt_layers, load_weights, untrained_model
from frnet.train.demo.recipes import Recipe
from frnet.train.demo.soap import Soap
from frnet.train.demo.sweeps import POOL_SIZE, STEPS_PER_SWEEP, generated_sweeps
from frnet.train.front_end import FrontEnd
from frnet.train.mosaic import Mosaic, Pool, Sweep

RATE, DECAY = 0.02, 0.004
CHECKPOINT_EVERY = 500
# The last shares of the steps: the learning rates fall to zero, and batches have the late shape.
COOLING, LATE = 0.6, 0.04
# In the last share, labels are taught to ignore three times the error of painting a range in bf16.
STEADYING, RANGE_ERROR, STEADINESS = 0.03, 0.006, 6.0


def step_loss(
    model: FRNet, recipe: Recipe, sweeps: list[Sweep], step: int, rng: np.random.Generator
) -> Tensor:
    left = 1 - step / recipe.steps
    batch = Mosaic(sweeps, recipe.early if left > LATE else recipe.late, rng)
    grid = Grid(batch)

    def logits() -> Tensor:
        return model.classify(
            quick_features(model, batch, grid, has_front_end=not recipe.own_sensor)
        )

    first = logits()
    costs = COSTS[max(share for share in COSTS if share <= step / recipe.steps)]
    losses = loss_of(first, grid.by_rank(batch.classes[:, 0]), grid.by_rank(batch.points), costs)
    if left <= STEADYING and not recipe.own_sensor:
        batch.range_errors = torch.from_numpy(rng.normal(0, RANGE_ERROR, grid.count)).float()
        losses = losses + STEADINESS * unsteadiness(first, logits())
    weights = grid.by_rank(batch.shares[:, 0]) * ~grid.is_repeat()
    return losses @ weights / weights.sum().clamp(min=1)


def train(recipe: Recipe, seed: int, checkpoint: Path) -> FRNet:
    """Goes on from `checkpoint` if it exists, with the result of an uninterrupted run."""
    torch.manual_seed(seed)
    model, front_end = untrained_model(recipe)
    pool = Pool(lambda first: generated_sweeps(recipe, seed, first), POOL_SIZE, STEPS_PER_SWEEP)
    done, state = 0, {}
    if checkpoint.exists():
        saved = Checkpoint.load(checkpoint)
        load_weights(model, saved.weights)
        front_end = front_end and FrontEnd(model)
        if saved.notes is None:
            print(f"{checkpoint} is an earlier release's: taking its weights, with a new optimiser")
        else:
            done, state = saved.steps, saved.notes
        print(f"going on from step {done} in {checkpoint}")
    else:
        wide = recipe.early._replace(columns=4 * recipe.early.columns, strips=32)
        fold_norms(model, Mosaic(pool.at(0), wide, np.random.default_rng(seed)))
    optimiser = Soap(learnt_layers(model, front_end))
    optimiser.state = state

    losses = []
    for step in range(done, recipe.steps):
        left = 1 - step / recipe.steps
        loss = step_loss(model, recipe, pool.at(step), step, np.random.default_rng([seed, step]))
        loss.backward()
        optimiser.step(step, RATE * min((step + 1) / 100, 1, left / COOLING), DECAY)
        if front_end:
            front_end.restore()
        losses.append(loss.item())
        if (step + 1) % CHECKPOINT_EVERY == 0:
            print(f"step {step + 1} of {recipe.steps}: loss {np.mean(losses):.3f}", flush=True)
            losses.clear()
            Checkpoint(step + 1, model.state_dict(), {}, {}, optimiser.state).save(checkpoint)
    return model
