"""The learned lifter, from projected mocap."""

from dataclasses import dataclass, field

import torch

from raybody.body.family import BodyFamily
from raybody.datasets.clips import OnFault
from raybody.datasets.projected_poses import PoseSamples, pose_samples
from raybody.evaluation.pose import score_lifting
from raybody.pose.loss import PoseLoss
from raybody.runtime import torch_network
from raybody.storage import Folder
from raybody.training.recipes import Overrides, overridden
from raybody.training.task import Job, Optimisation, Task
from raybody.weights import Weights, new_network

_ARCHITECTURE = "residual-mlp"
_PLAN = Optimisation(3000, 512, 2e-3, 0.02, reuse=3, buffer_size=200_000)


@dataclass(frozen=True)
class Pose:
    body: str | None = None
    weights: str | None = None
    overrides: Overrides = field(default_factory=Overrides)
    seed: int = 0

    def job(self) -> Job:
        base, plan = Weights.open(self.weights), overridden(_PLAN, self.overrides)
        body = BodyFamily.open(self.body).for_body(base.body).target
        data = "CMU mocap and procedural standing and sitting, projected with simulated errors"

        def prepare(_: Folder, on_fault: OnFault) -> Task:
            torch.manual_seed(self.seed)
            return Task(
                new_network(_ARCHITECTURE),
                PoseLoss(),
                plan,
                PoseSamples(body, self.seed),
                pose_samples(body, "test", seed=0, block=0, count=2048),
                lambda network: score_lifting(torch_network(network), body),
            )

        settings = {"job": "pose", "body": body.id, "seed": self.seed, **vars(self.overrides)}
        return Job("pose", _ARCHITECTURE, body, base, data, settings, {}, prepare)
