"""Pose training samples: mocap on random bodies, projected, with a keypoint detector's errors."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from raybody.body.kinematics import pose_skeleton
from raybody.body.model import BodyModel
from raybody.body.population import sample_betas
from raybody.datasets.clips import OnFault
from raybody.datasets.renders import seeded
from raybody.datasets.samples import Samples
from raybody.geometry.skeletons import FACE_KEYPOINTS, LIMB_KEYPOINTS, MIRRORED_KEYPOINTS
from raybody.mocap.pose_set import Split
from raybody.mocap.sampling import sample_poses
from raybody.pose.view import View
from raybody.rendering.views import sample_views

# How far each keypoint strays, relative to the others. Hips have no landmark to see.
_WOBBLE = np.array([0.3] * 5 + [1.0] * 6 + [1.4] * 2 + [1.1] * 4)


@dataclass(frozen=True)
class ProjectedPoses:
    betas: Float[np.ndarray, "people betas"]
    local_rotations: Float[np.ndarray, "people 24 3 3"]
    pelvis: Float[np.ndarray, "people 3"]
    keypoints_3d: Float[np.ndarray, "people 17 3"]
    rays: Float[np.ndarray, "people 17 3"]  # as detected
    confidence: Float[np.ndarray, "people 17"]


def project_poses(
    body: BodyModel, split: Split, rng: np.random.Generator, count: int
) -> ProjectedPoses:
    betas = sample_betas(body, rng, count)
    rotations = sample_poses(rng, count, split, standing=0.17, seated=0.17)
    tilts = rng.choice([1.0, 2.0, 6.0], count, p=(0.65, 0.3, 0.05))
    rotations[:, 0] = sample_views(rng, count, frontal=0.3, spread=tilts) @ rotations[:, 0]
    pelvis = np.outer(1.6 * 12 ** rng.random(count), (0, 0, 1))
    keypoints = body.posed_keypoints(betas, rotations)
    keypoints += (pelvis - body.joints.at(betas)[:, 0])[:, None]
    offsets_m, confidence = _detection_errors(keypoints, rng)
    rays = keypoints + offsets_m * (1, 1, 0)
    swapped = np.flatnonzero(rng.random(count) < 0.02)[:, None]
    rays[swapped, np.arange(13, 17)] = rays[swapped, MIRRORED_KEYPOINTS[13:]]  # the legs
    return ProjectedPoses(betas, rotations, pelvis, keypoints, rays, confidence)


@dataclass(frozen=True)
class PoseSamples:
    body: BodyModel
    seed: int
    block_size: int = 4096

    def __call__(self, block: int, on_fault: OnFault) -> Iterator[Samples]:
        yield pose_samples(self.body, "train", self.seed, block, self.block_size)


def pose_samples(body: BodyModel, split: Split, seed: int, block: int, count: int) -> Samples:
    poses = project_poses(body, split, seeded(split, seed, block), count)
    view = View.of(poses.rays, poses.confidence)
    rotations = poses.local_rotations.copy()
    rotations[:, 0] = view.R_view_camera @ rotations[:, 0]
    skeleton = pose_skeleton(body.joints.at(poses.betas), rotations)
    columns = {
        "inputs": view.features,
        "position": view.encode_position(poses.pelvis),
        "local_rotations": rotations,
        "global_rotations": skeleton.global_rotations,
        "rest_joints": skeleton.rest_joints,
        "joints": skeleton.joints,
    }
    return {name: values.astype(np.float32) for name, values in columns.items()}


def _detection_errors(
    keypoints: Float[np.ndarray, "people 17 3"], rng: np.random.Generator
) -> tuple[Float[np.ndarray, "people 17 3"], Float[np.ndarray, "people 17"]]:
    count, shape = len(keypoints), keypoints.shape[:2]
    # A detector's errors grow as its confidence falls. Labelled keypoints all claim to be sure.
    is_labelled = rng.random((count, 1)) < 0.3
    doubt = rng.beta(rng.uniform(0.5, 2.5, (count, 1)), 2.5, shape)
    confidence = np.where(is_labelled, 1.0, 1 - doubt)
    spread_m = np.where(is_labelled, rng.uniform(0, 0.03, (count, 1)), 0.012 + 0.09 * doubt**2)
    offsets_m = (spread_m * _WOBBLE)[..., None] * rng.standard_t(6, keypoints.shape).clip(-5, 5)
    offsets_m[:, FACE_KEYPOINTS] += rng.normal(0, 0.012, (count, 1, 3))

    y = keypoints[..., 1]
    photo_ends = y.max(axis=1) - np.ptp(y, axis=1) * rng.uniform(0, 0.85, count)
    missing = (y > photo_ends[:, None]) & (rng.random((count, 1)) < 0.25)
    missing |= rng.random(shape) < rng.choice([0, 0.15], (count, 1), p=(0.7, 0.3))
    is_faceless = rng.random(count) < np.where(is_labelled[:, 0], 0.5, 0.04)
    missing[is_faceless & (missing[:, LIMB_KEYPOINTS].sum(axis=1) < 6), FACE_KEYPOINTS] = True
    missing[(~missing).sum(axis=1) < 3] = False
    return offsets_m, np.where(missing, 0, confidence)
