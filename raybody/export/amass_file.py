"""A performance in AMASS's layout: SMPL+H's parameters, in metres and Z up."""

import io

import numpy as np

from raybody.export.performance import Performance
from raybody.geometry.rotations import axis_angle_from_matrix, matrix_from_euler

_R_Z_UP_Y_UP = matrix_from_euler("x", [90])
_JOINTS_BEFORE_FINGERS, _POSE_VALUES, _BETAS, _SOFT_TISSUE_VALUES = 22, 156, 16, 8


def to_amass_npz(performance: Performance) -> bytes:
    """What raybody does not estimate is zero: fingers, soft tissue and the later betas."""
    even = performance.evenly_timed()
    rotations = even.rotations[:, :_JOINTS_BEFORE_FINGERS].copy()
    rotations[:, 0] = _R_Z_UP_Y_UP @ rotations[:, 0]
    poses = axis_angle_from_matrix(rotations).reshape(len(rotations), -1)
    np.savez_compressed(
        file := io.BytesIO(),
        poses=np.pad(poses, ((0, 0), (0, _POSE_VALUES - poses.shape[1]))),
        trans=even.pelvis @ _R_Z_UP_Y_UP.T - even.rest_joints[0],
        betas=np.pad(even.betas, (0, _BETAS - len(even.betas))),
        dmpls=np.zeros((len(poses), _SOFT_TISSUE_VALUES)),
        mocap_framerate=1 / even.frame_s,
        gender=_gender(even.body.id),
        body_model=even.body.id,
        space=even.space,
        times_s=even.times_s,
    )
    return file.getvalue()


def _gender(body_id: str) -> str:
    """It tells a reader which of SMPL's files the betas are for."""
    return next((word for word in ("female", "male") if word in body_id.split("-")), "neutral")
