"""The training jobs' data, networks, losses and defaults."""

from functools import partial

import torch

from raybody.body.model import open_body
from raybody.datasets.projected_poses import pose_samples
from raybody.datasets.renders import RenderConfig
from raybody.datasets.silhouettes import silhouette_samples
from raybody.detection.pretrained import POSE_LANDMARKS
from raybody.evaluation.pose import score_lifting
from raybody.evaluation.shape import score_silhouettes
from raybody.pose.loss import PoseLoss
from raybody.rendering.backgrounds import Backgrounds
from raybody.shape.loss import ShapeLoss
from raybody.training.task import Task


def phase1_task(seed: int, backgrounds: str | None) -> Task:
    photos = Backgrounds.open(backgrounds)
    POSE_LANDMARKS.onnx_path()  # fails here, and not in every worker
    return Task(
        role="shape",
        architecture="silhouette-cnn",
        data=f"raybody's renders of CMU mocap, over {len(photos.names)} photos and random shapes",
        make_block=partial(silhouette_samples, RenderConfig("train", 320, photos, 3), seed),
        block_size=96,
        loss=lambda: ShapeLoss(open_body()),
        score=partial(score_silhouettes, config=RenderConfig("test", 320, photos)),
        steps=1000,
        batch_size=64,
        learning_rate=2e-3,
        weight_decay=0.05,
        reuse=8,
        replay_size=60_000,
        augment=_flip_and_shift,
    )


def pose_task(seed: int) -> Task:
    return Task(
        role="pose",
        architecture="residual-mlp",
        data="CMU mocap and procedural standing and sitting, projected with simulated errors",
        make_block=partial(pose_samples, "train", seed),
        block_size=4096,
        loss=PoseLoss,
        score=score_lifting,
        steps=3000,
        batch_size=512,
        learning_rate=2e-3,
        weight_decay=0.02,
        reuse=3,
        replay_size=200_000,
    )


def _flip_and_shift(silhouettes: torch.Tensor) -> torch.Tensor:
    """The body model is symmetric, so a mirrored person has the same betas."""
    flipped = torch.rand(len(silhouettes), 1, 1, 1, device=silhouettes.device) < 0.5
    shifts = torch.randint(-2, 3, (2,)).tolist()
    return torch.where(flipped, silhouettes.flip(-1), silhouettes).roll(shifts, (-2, -1))
