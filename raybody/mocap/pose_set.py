"""Poses to draw from: the shipped CMU set, which is split by subject, or the user's own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Literal

import numpy as np
from jaxtyping import Float, Int

from raybody import assets
from raybody.body.model import BETAS, open_body
from raybody.errors import MocapError
from raybody.geometry.rotations import (
    RADIANS_PER_STEP,
    as_int8,
    axis_angle_from_matrix,
    matrix_from_euler,
)
from raybody.mocap.retarget import Retargeted

Split = Literal["train", "test"]

FORMAT_VERSION = 1
TEST_WALKERS, TEST_VARIED = ("08", "09", "39"), ("02", "06", "86")
CREDIT = (
    "The data used in this project was obtained from mocap.cs.cmu.edu. "
    "The database was created with funding from NSF EIA-0196217."
)
_MIN_MOVE_M = 0.1


@dataclass(frozen=True, eq=False)
class PoseSet:
    """People who stand on the XZ plane and face +Z, clip after clip."""

    axis_angles: Float[np.ndarray, "poses 24 3"]
    clips: tuple[str, ...]
    lengths: Int[np.ndarray, " clips"]
    skeletons: Float[np.ndarray, "clips 24 3"]  # the performers' own

    @classmethod
    def of_clip(cls, name: str, clip: Retargeted) -> "PoseSet":
        """Keeps a frame once some keypoint has moved, so frame rates and pauses do not count."""
        # Converters add a T-pose as the first frame.
        poses = clip.local_rotations[min(1, len(clip.local_rotations) - 1) :].copy()
        left = poses[:, 0, :, 0]
        heading = np.degrees(np.arctan2(left[:, 2], left[:, 0]))
        poses[:, 0] = matrix_from_euler("y", heading[:, None]) @ poses[:, 0]
        keypoints, kept = open_body().posed_keypoints(np.zeros(BETAS), poses), [0]
        for frame, points in enumerate(keypoints):
            if np.linalg.norm(points - keypoints[kept[-1]], axis=-1).max() > _MIN_MOVE_M:
                kept.append(frame)
        axis_angles = axis_angle_from_matrix(poses[kept]).astype(np.float32)
        return cls(axis_angles, (name,), np.array([len(kept)]), clip.skeleton[None])

    @classmethod
    def joined(cls, parts: Sequence["PoseSet"]) -> "PoseSet":
        return cls(
            np.concatenate([part.axis_angles for part in parts]),
            tuple(clip for part in parts for clip in part.clips),
            np.concatenate([part.lengths for part in parts]),
            np.concatenate([part.skeletons for part in parts]),
        )

    def of_subjects(self, is_wanted: Callable[[str], bool]) -> "PoseSet":
        """CMU's clips, such as 07_01, start with their subject."""
        wanted = np.array([is_wanted(clip.partition("_")[0]) for clip in self.clips])
        names = tuple(np.array(self.clips)[wanted].tolist())
        poses = self.axis_angles[wanted[self.clip_numbers]]
        return PoseSet(poses, names, self.lengths[wanted], self.skeletons[wanted])

    @cached_property
    def clip_numbers(self) -> Int[np.ndarray, " poses"]:
        return np.arange(len(self.clips)).repeat(self.lengths)

    def draw(self, rng: np.random.Generator, count: int) -> Int[np.ndarray, " count"]:
        """A clip counts by the root of its length, so that long dances do not crowd out walks."""
        shares = np.sqrt(self.lengths)
        clips = rng.choice(len(shares), count, p=shares / shares.sum())
        return (np.cumsum(self.lengths) - 1)[clips] - rng.integers(self.lengths[clips])

    def write(self, path: Path) -> None:
        steps = as_int8(self.axis_angles)
        np.savez_compressed(
            path,
            format_version=FORMAT_VERSION,
            credit=CREDIT,
            clips=np.array(self.clips),
            frames=self.lengths,
            skeletons=self.skeletons.astype(np.float16),
            steps=np.ascontiguousarray(np.moveaxis(steps, 0, -1)),  # time last compresses best
        )


@cache
def cmu_poses(split: Split) -> PoseSet:
    with np.load(assets.POSE_SET) as file:
        if file["format_version"] != FORMAT_VERSION:
            raise MocapError(f"{assets.POSE_SET} is from another version. Reinstall raybody.")
        axis_angles = np.moveaxis(file["steps"], -1, 0) * np.float32(RADIANS_PER_STEP)
        skeletons = file["skeletons"].astype(np.float32)
        poses = PoseSet(axis_angles, tuple(file["clips"].tolist()), file["frames"], skeletons)
    held_out = TEST_WALKERS + TEST_VARIED
    return poses.of_subjects(lambda subject: (subject in held_out) == (split == "test"))
