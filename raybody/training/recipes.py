"""How a shape network is trained: our way, or the paper's."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import torch

from raybody.datasets.clips import Sampling
from raybody.shape.fusion import VIEWS_PER_PERSON
from raybody.shape.widths import LEVELS
from raybody.training.task import Optimisation

RecipeName = Literal["default", "paper"]

LIFTER = Optimisation(
    steps=3000,
    batch_size=512,
    learning_rate=2.5e-3,
    weight_decay=0.05,
    reuse=6,
    buffer_size=400_000,
)


@dataclass(frozen=True)
class Overrides:
    steps: int | None = None
    epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None


@dataclass(frozen=True)
class Recipe:
    plan: Optimisation  # its steps are the fewest that a run takes by default
    sampling: Sampling
    epochs: int | None
    squared_betas_only: bool = False
    replay_share: float = 0.0
    trains_on_reference: bool = True

    def planned(self, frames_per_pass: float, given: Overrides) -> Optimisation:
        plan = overridden(self.plan, given)
        epochs = given.epochs or self.epochs
        if given.steps or epochs is None:
            return plan
        steps = math.ceil(epochs * frames_per_pass / plan.batch_size)
        return replace(plan, steps=steps if given.epochs else max(steps, plan.steps))


def overridden(plan: Optimisation, given: Overrides) -> Optimisation:
    return replace(
        plan,
        steps=given.steps or plan.steps,
        batch_size=given.batch_size or plan.batch_size,
        learning_rate=given.learning_rate or plan.learning_rate,
    )


def recipe_for(name: RecipeName, architecture: str, phase: Literal[1, 2]) -> Recipe:
    if name == "paper":
        # The paper names no optimiser or rate.
        plan = Optimisation(
            steps=1,
            batch_size=64,
            learning_rate=1e-4,
            weight_decay=0.0,
            reuse=1,
            buffer_size=8192,
            augment=flip_and_shift,
        )
        epochs = 100 if phase == 1 else 50
        return Recipe(
            plan, Sampling(every=3), epochs, squared_betas_only=True, trains_on_reference=False
        )
    plan = Optimisation(
        steps=1000,
        batch_size=64,
        learning_rate=2e-3,
        weight_decay=0.05,
        reuse=12,
        buffer_size=60_000,
        augment=flip_and_shift,
        group_by="betas",
        group_size=VIEWS_PER_PERSON,
    )
    if architecture == "resnet50":
        plan = replace(plan, learning_rate=3e-4, reuse=2, buffer_size=8192)
    on_features = replace(plan, batch_size=256, reuse=30, weight_decay=0.1, mixed_precision=False)
    if architecture == "mask-mlp":
        plan = replace(on_features, augment=roughen)
    if architecture == "dinov2-linear":
        plan = replace(on_features, augment=None, group_by=None)
    if phase == 1:
        return Recipe(plan, Sampling(at_most=100), epochs=None)
    gentle = replace(plan, steps=200, learning_rate=plan.learning_rate / 4, freeze_batch_norm=True)
    return Recipe(gentle, Sampling(at_most=100), epochs=8, replay_share=0.5)


def roughen(profiles: torch.Tensor) -> torch.Tensor:
    """Real outlines have folds and bulges that no betas explain. In shares of the height."""
    knots = torch.randn(len(profiles), 3, LEVELS // 3, device=profiles.device)
    left, right, gaps = torch.nn.functional.interpolate(knots, LEVELS, mode="linear").unbind(1)
    return profiles + 0.003 * torch.cat([left + right, left + right + gaps, left, right], dim=1)


def flip_and_shift(pictures: torch.Tensor) -> torch.Tensor:
    """A mirrored person has the same betas."""
    flipped = torch.rand(len(pictures), 1, 1, 1, device=pictures.device) < 0.5
    shifts = torch.randint(-2, 3, (2,)).tolist()
    return torch.where(flipped, pictures.flip(-1), pictures).roll(shifts, (-2, -1))
