"""What each job's samples cost beside its steps: python benchmarks/feeding.py DATA

DATA is what `raybody train person --data` takes. Below 1, a core that makes samples keeps up with
a core that trains.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import time
from collections.abc import Iterator
from dataclasses import replace
from typing import get_args

import torch
import typer

from raybody.mocap.pose_set import cmu_poses
from raybody.pose.loss import PoseLoss
from raybody.rendering.backgrounds import Backgrounds
from raybody.samples.masks import MaskSamples
from raybody.samples.poses import PoseSamples
from raybody.samples.shape import ShapeEncoder, ShapeSamples
from raybody.samples.sources import Renders
from raybody.samples.stream import SampleStream, joined
from raybody.shape.loss import ShapeLoss
from raybody.synthesis.renders import training_renders
from raybody.training.learner import Learner
from raybody.training.perception import PerceptionRole
from raybody.training.perception_data import PerceptionData
from raybody.training.perception_recipes import RECIPES
from raybody.training.recipes import LIFTER, recipe_for
from raybody.training.task import Optimisation
from raybody.weights import Role, Weights

Job = tuple[Role, SampleStream, torch.nn.Module, Optimisation]

_BLOCKS, _STEPS = 3, 3


def jobs(weights: Weights, data: str) -> Iterator[Job]:
    body = weights.body
    renders = Renders(body, training_renders(Backgrounds()))
    shapes = ShapeSamples(renders, ShapeEncoder.of(weights), 0)
    streams: dict[Role, SampleStream] = {"shape": shapes, "masks": MaskSamples(body, 0)}
    for role, stream in streams.items():
        plan = recipe_for("default", weights.architecture(role), phase=1).plan
        yield role, stream, ShapeLoss(body), plan
    yield "pose", PoseSamples(body, ((cmu_poses("train"), 1),), 0), PoseLoss(), LIFTER
    for role in get_args(PerceptionRole):
        recipe = RECIPES[role]
        photos = PerceptionData.open((data,), (), recipe.render_share, (), None)
        loss = recipe.loss(lambda: weights.module("person-large"))
        yield role, recipe.stream(photos, 0), loss, recipe.onwards


def main(data: str) -> None:
    weights = Weights.open()
    print("| Network | Making a sample, ms | Its steps, ms | Ratio |\n|---|---|---|---|")
    for role, stream, loss, plan in jobs(weights, data):
        list(stream(0, print))  # to warm up
        started = time.process_time()
        samples = joined([one for block in range(_BLOCKS) for one in stream(block + 1, print)])
        making_s = (time.process_time() - started) / len(samples["inputs"])
        plan = replace(plan, batch_size=min(plan.batch_size, len(samples["inputs"])))
        learner = Learner(weights.module(role), loss, plan, torch.device("cpu"))
        batch = {name: torch.tensor(values) for name, values in samples.items()}
        learner.train_on(batch)
        started = time.process_time()
        for _ in range(_STEPS):
            learner.train_on(batch)
        steps_s = (time.process_time() - started) / _STEPS / plan.batch_size * plan.reuse
        print(
            f"| {role} | {1000 * making_s:.2g} | {1000 * steps_s:.3g} | {making_s / steps_s:.2f} |"
        )


if __name__ == "__main__":
    typer.run(main)
