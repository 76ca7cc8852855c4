"""Tracks whose truth is known: motion capture on a floor, seen by a camera that looks down."""

import numpy as np

from raybody.geometry.boxes import bounding_box
from raybody.geometry.camera import R_CAMERA_FRONTAL, Camera, project
from raybody.geometry.rotations import (
    axis_angle_from_matrix,
    matrix_from_axis_angle,
    matrix_from_euler,
)
from raybody.mocap.pose_set import cmu_poses
from raybody.records.person import Shape
from raybody.records.track import Track

CAMERA = Camera.for_image(320, 240)
R_FLOOR_CAMERA = matrix_from_euler("x", [-20]) @ R_CAMERA_FRONTAL
CAMERA_ON_FLOOR = np.array([0, 2.4, 4])


def walk(body, frames=20, first_frame=0, times_s=None, poses=None, **fields):
    """A track that turns twice as it crosses the floor, and its true rotations and shifts there."""
    betas, numbers = np.linspace(1, -0.5, 10), np.arange(frames) + first_frame
    poses = cmu_poses("test").axis_angles[:frames] if poses is None else poses
    rotations = matrix_from_axis_angle(poses)
    headings = np.linspace(0, 720, frames)[:, None]
    rotations[:, 0] = matrix_from_euler("y", headings) @ rotations[:, 0]
    shifts = np.linspace((-0.8, 0, 0), (0.8, 0, 0.5), frames)
    shifts[:, 1] = -body.posed_vertices(betas, rotations)[..., 1].min(axis=1)

    seen, pelvis = rotations.copy(), body.joints.at(betas)[0]
    seen[:, 0] = R_FLOOR_CAMERA.T @ rotations[:, 0]
    transl = (pelvis + shifts - CAMERA_ON_FLOOR) @ R_FLOOR_CAMERA - pelvis
    keypoints = body.posed_keypoints(betas, seen) + transl[:, None]
    axis_angles, floor_from_camera = axis_angle_from_matrix(seen), np.eye(4)
    floor_from_camera[:3, :3], floor_from_camera[:3, 3] = R_FLOOR_CAMERA, CAMERA_ON_FLOOR
    defaults = {
        "id": 0,
        "shape": Shape(betas=betas, betas_std=np.ones(10), body_model=body.id, measurements={}),
        "frames": numbers,
        "times_s": numbers / 25 if times_s is None else times_s,
        "box": [bounding_box(points) for points in project(keypoints, CAMERA)],
        "confidence": np.ones(frames),
        "keypoints_2d": project(keypoints, CAMERA),
        "occluded": np.zeros((frames, 17)),
        "keypoints_3d": keypoints,
        "global_orient": axis_angles[:, 0],
        "body_pose": axis_angles[:, 1:].reshape(frames, -1),
        "transl": transl,
        "focal_length": CAMERA.focal_px,
        "floor_from_camera": floor_from_camera,
    }
    return Track(**defaults | fields), rotations, shifts
