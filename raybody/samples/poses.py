"""Pose training samples: projected mocap, with a detector's errors."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from raybody.body.model import BodyModel
from raybody.datasets.clips import OnFault
from raybody.geometry.skeletons import KEYPOINTS, LIMB_KEYPOINTS
from raybody.mocap.pose_set import PoseSet, Split
from raybody.pose.lifter import ARCHITECTURE, READINGS, Reading
from raybody.pose.view import View
from raybody.samples.stream import Samples, joined
from raybody.synthesis.keypoint_errors import observe
from raybody.synthesis.projected_poses import poses_before_cameras
from raybody.synthesis.renders import seeded

_SHARE_LABELLED = 0.5  # the rest are as our front end sees photos


@dataclass(frozen=True)
class PoseSamples:
    body: BodyModel
    mocap: tuple[tuple[PoseSet, float], ...]  # each with its share
    seed: int
    reading: Reading = READINGS[ARCHITECTURE]
    split: Split = "train"
    block_size: int = 4096

    def __call__(self, block: int, on_fault: OnFault) -> Iterator[Samples]:
        rng = seeded(self.split, self.seed, block)
        counts = rng.multinomial(self.block_size, [share for _, share in self.mocap])
        samples = joined(
            _samples(self.body, poses, count, self.reading, rng)
            for (poses, _), count in zip(self.mocap, counts, strict=True)
            if count
        )
        order = rng.permutation(self.block_size)
        yield {name: values[order] for name, values in samples.items()}


def _samples(
    body: BodyModel, mocap: PoseSet, count: int, reading: Reading, rng: np.random.Generator
) -> Samples:
    is_labelled = rng.random(count) < _SHARE_LABELLED
    rotations, keypoints = poses_before_cameras(body, mocap, is_labelled, rng)
    seen = observe(keypoints, is_labelled, rng)
    view = View.of(seen)
    in_view = keypoints[:, KEYPOINTS] @ view.R_view_camera.mT
    distance = in_view[:, LIMB_KEYPOINTS, 2].mean(axis=1, keepdims=True)
    in_view[..., 2] -= distance
    rotations[:, 0] = view.R_view_camera @ rotations[:, 0]
    columns = {
        "inputs": view.features(reading.of(seen), reading.points),
        "keypoints": in_view,
        "size_m": distance * view.radius,
        "rotation_columns": rotations.mT[:, :, :2].reshape(count, -1, 6),
    }
    return {name: values.astype(np.float32) for name, values in columns.items()}
