"""A track as animation programs want it: in metres, Y up, and standing on the grid."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation, Slerp

from raybody.body.kinematics import PosedSkeleton, pose_skeleton
from raybody.body.model import BodyModel
from raybody.geometry.camera import R_CAMERA_FRONTAL
from raybody.geometry.rotations import matrix_from_axis_angle
from raybody.records.track import Track

_LONE_FRAME_S = 1 / 30
_CLOCK_JITTER = 0.1  # of a frame: containers round their times, Matroska to milliseconds
_FRAMES_TO_FIND_SOLES = 30


@dataclass(frozen=True, eq=False)
class Performance:
    id: int
    body: BodyModel
    betas: Float[np.ndarray, " betas"]
    times_s: Float[np.ndarray, " frames"]
    rotations: Float[np.ndarray, "frames 24 3 3"]  # local
    pelvis: Float[np.ndarray, "frames 3"]
    space: Literal["floor", "camera"]

    @classmethod
    def of(cls, track: Track, body: BodyModel) -> "Performance":
        """With no floor, the camera looks down -Z, from a height that puts the feet on the grid."""
        betas, floor = track.shape.betas, track.floor_from_camera
        R_stage_camera = R_CAMERA_FRONTAL if floor is None else floor[:3, :3]
        rotations = matrix_from_axis_angle(track.axis_angles)
        rotations[:, 0] = R_stage_camera @ rotations[:, 0]
        rest_pelvis = body.joints.at(betas)[0]
        pelvis = (rest_pelvis + track.transl) @ R_stage_camera.T
        if floor is not None:
            pelvis += floor[:3, 3]
        else:
            some = slice(None, None, len(pelvis) // _FRAMES_TO_FIND_SOLES + 1)
            soles = body.posed_vertices(betas, rotations[some])[..., 1].min(axis=1)
            pelvis[:, 1] -= np.median(soles - rest_pelvis[1] + pelvis[some, 1])
        space: Literal["floor", "camera"] = "camera" if floor is None else "floor"
        return cls(track.id, body, betas, track.times_s, rotations, pelvis, space)

    @cached_property
    def rest_joints(self) -> Float[np.ndarray, "24 3"]:
        return self.body.joints.at(self.betas).astype(np.float64)

    @property
    def frame_s(self) -> float:
        """The mean time from one frame to the next."""
        steps = np.diff(self.times_s)
        return float(steps.mean()) if len(steps) else _LONE_FRAME_S

    def skeleton(self) -> PosedSkeleton:
        posed = pose_skeleton(self.rest_joints, self.rotations)
        return replace(posed, joints=posed.joints + (self.pelvis - self.rest_joints[0])[:, None])

    def evenly_timed(self) -> "Performance":
        """For files with one frame rate. A variable rate is resampled at about its median."""
        first, last = self.times_s[[0, -1]]
        even = np.linspace(first, last, len(self.times_s))
        if abs(even - self.times_s).max() <= _CLOCK_JITTER * self.frame_s:
            return self
        # A burst of frames with nearly one time must not multiply the frames without end.
        step_s = max(np.median(np.diff(self.times_s)), self.frame_s / 4)
        even = np.linspace(first, last, round((last - first) / step_s) + 1)
        rotations = [
            Slerp(self.times_s, Rotation.from_matrix(joint))(even).as_matrix()
            for joint in np.unstack(self.rotations, axis=1)
        ]
        pelvis = np.column_stack([np.interp(even, self.times_s, axis) for axis in self.pelvis.T])
        return replace(self, times_s=even, rotations=np.stack(rotations, axis=1), pelvis=pelvis)
