"""Everything about pose, from mocap: the lifter, the multiview model and the springs."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch

from raybody import cluster
from raybody.body.family import BodyFamily
from raybody.body.model import BodyModel
from raybody.datasets.clips import OnFault
from raybody.evaluation.pose import held_out_mocap, score_lifting
from raybody.io.storage import Folder
from raybody.mocap.files import open_mocap
from raybody.mocap.pose_set import PoseSet, cmu_poses
from raybody.pose.lifter import ARCHITECTURE, READINGS, lift_learned
from raybody.pose.loss import PoseLoss
from raybody.pose.multiview import model as multiview
from raybody.pose.multiview import springs
from raybody.pose.multiview.lifter import lift_multiview
from raybody.runtime.torch_network import TorchNetwork
from raybody.samples.poses import PoseSamples
from raybody.synthesis.projected_poses import frontal_poses, projected_keypoints
from raybody.synthesis.renders import seeded
from raybody.training.recipes import LIFTER, Overrides, overridden
from raybody.training.task import Job, Task
from raybody.weights import Weights, new_network

_TUNING_PLAN = replace(LIFTER, learning_rate=LIFTER.learning_rate / 10)
_MULTIVIEW_POSES = 14_229  # as many as the paper
_SPRING_POSES, _SCORED_POSES = 10_000, 500

Mocap = tuple[tuple[PoseSet, float], ...]


@dataclass(frozen=True)
class Pose:
    data: str | None = None
    cmu_share: float = 0.5
    body: str | None = None
    weights: str | None = None
    overrides: Overrides = field(default_factory=Overrides)
    seed: int = 0

    def job(self, notify: Callable[[str], None]) -> Job:
        base = Weights.open(self.weights)
        plan = overridden(_TUNING_PLAN if self.data else LIFTER, self.overrides)
        body = BodyFamily.open(self.body).for_body(base.body).target
        earlier = base.architecture("pose")
        architecture = earlier if self.data else ARCHITECTURE
        mocap: Mocap = ((cmu_poses("train"), 1.0),)
        data = "CMU mocap"
        if self.data:
            own = open_mocap(self.data, notify)
            mocap = ((own, 1 - self.cmu_share), (cmu_poses("train"), self.cmu_share))
            own_size = f"{len(own.axis_angles)} poses of {len(own.clips)} clips"
            data = f"{own_size}, {self.cmu_share:.0%} {data}"
        data += " and procedural standing and sitting, projected with simulated errors"

        def prepare(_: Folder, on_fault: OnFault) -> Task:
            model, tree = _fit_classical(body, mocap, seeded("train", self.seed))

            def finish(network: torch.nn.Module) -> dict[str, Any]:
                learned, before = TorchNetwork(network), TorchNetwork(base.module("pose"))
                lifters = {
                    "learned": lambda seen: lift_learned(learned, seen, architecture),
                    "learned, before": lambda seen: lift_learned(before, seen, earlier),
                    "multiview": lambda seen: lift_multiview(model, seen),
                }
                return score_lifting(lifters, held_out_mocap(_SCORED_POSES, seed=0))

            torch.manual_seed(self.seed)
            stream = PoseSamples(body, mocap, self.seed, READINGS[architecture])
            unseen = replace(stream, mocap=((cmu_poses("test"), 1.0),), seed=0, split="test")
            return Task(
                base.module("pose") if self.data else new_network(architecture),
                PoseLoss(),
                plan,
                stream,
                next(unseen(0, on_fault)),
                finish,
                {multiview.FILE_NAME: model.to_bytes(), springs.FILE_NAME: tree.to_bytes()},
                keeps_best=not self.data,  # the validation poses are CMU's, and not the user's
            )

        settings = {"job": "pose", "body": body.id, "data": data, "seed": self.seed}
        settings |= {"weights": base.id} if self.data else {}
        return Job(
            role="pose",
            architecture=architecture,
            body=body,
            base=base,
            data=data,
            settings=settings | vars(self.overrides),
            folders={},
            prepare=prepare,
        )


def _fit_classical(
    body: BodyModel, mocap: Mocap, rng: np.random.Generator
) -> tuple[multiview.MultiviewModel, springs.Springs]:
    used = [(poses, share) for poses, share in mocap if share * _SPRING_POSES >= 1]
    frontal = [
        frontal_poses(body, poses, round(share * _MULTIVIEW_POSES), rng) for poses, share in used
    ]
    keypoints, axis_angles = map(np.concatenate, zip(*frontal, strict=True))
    views = [
        projected_keypoints(body, poses, round(share * _SPRING_POSES), rng) for poses, share in used
    ]
    model = multiview.MultiviewModel.fit(keypoints, axis_angles, cluster.parallel_map)
    return model, springs.Springs.fit(np.concatenate(views))
