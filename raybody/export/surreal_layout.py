"""Our rendered people in SURREAL's layout, with its quirks, to try a job without the licence."""

import io
from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np
import scipy.io

from raybody.body.kinematics import pose_skeleton
from raybody.datasets.surreal import CAMERA, HEIGHT, R_CAMERA_WORLD, WIDTH, R_world_mocap
from raybody.geometry.camera import R_CAMERA_FRONTAL, project
from raybody.geometry.rotations import (
    axis_angle_from_matrix,
    matrix_from_axis_angle,
    matrix_from_euler,
)
from raybody.io.storage import Folder
from raybody.io.videos import encode_video
from raybody.mocap.pose_set import Split, cmu_poses
from raybody.rendering.materials import Light
from raybody.rendering.scene import Render, Shot
from raybody.synthesis.filming import FilmedPerson, Filming

_CAMERA_LOCATION = np.array([8.0, -1.0, 0.0])
_BROKEN_CLIP, _ONE_FRAME_CLIP, _SHORT_CLIP = 5, 6, 7


def write_surreal(filming: Filming, count: int, out: Folder) -> Iterator[None]:
    """Yields after each clip. Every fifth is a test clip, and `val` repeats half of those."""
    for number in range(count):
        split: Split = "test" if number % 5 == 3 else "train"
        rng = filming.rng(number)
        subject = filming.subject(number % 2 == 1, rng)
        frames = {_ONE_FRAME_CLIP: 1, _SHORT_CLIP: (filming.frames + 1) // 2}.get(number)
        renders = _film(filming, subject, split, frames or filming.frames, rng)
        performer = 18 if number == _BROKEN_CLIP else 200 + number // 5 * 2 + (split == "test")
        sequence = f"{'ung_' if number % 4 == 2 else ''}{performer}_{number % 5 + 1:02}"
        info = _info(renders, subject, rng.uniform(0, 2 * np.pi), f"{sequence}_c0001")
        if number == _BROKEN_CLIP:
            info["shape"] = 9 * info["shape"]
        segments = {f"segm_{n + 1}": render.parts[:, ::-1] for n, render in enumerate(renders)}
        files = {
            ".mp4": encode_video(cv2.flip(render.image, 1) for render in renders),
            "_info.mat": _mat(info),
            "_segm.mat": _mat(segments),
        }
        for place in (split, "val") if number % 10 == 3 else (split,):
            stem = f"data/cmu/{place}/run{number % 3}/{sequence}/{sequence}_c0001"
            for ending, data in files.items():
                out.write(stem + ending, data)
        yield


def _film(
    filming: Filming, subject: FilmedPerson, split: Split, frames: int, rng: np.random.Generator
) -> list[Render]:
    mocap = (filming.mocap or cmu_poses(split)).axis_angles
    poses = matrix_from_axis_angle(
        mocap.take(rng.integers(len(mocap)) + np.arange(frames), axis=0, mode="wrap")
    )
    poses[:, 0] = R_CAMERA_FRONTAL @ matrix_from_euler("y", [rng.uniform(0, 360)]) @ poses[:, 0]
    place = rng.normal((0, 0, 7.5), (0.3, 0.05, 0.6)) - subject.body.joints.template[0]
    shot = Shot(CAMERA, place, Light.random(rng))
    outfit = filming.outfits[rng.integers(len(filming.outfits))]
    return list(filming.film(subject, outfit, poses, shot, (WIDTH, HEIGHT), rng))


def _info(renders: list[Render], subject: FilmedPerson, turn: float, name: str) -> dict[str, Any]:
    count, translation = len(renders), renders[0].translation
    zrot = np.full(count, turn)
    rotations = np.stack([render.local_rotations for render in renders])
    joints = pose_skeleton(subject.body.joints.at(subject.betas), rotations).joints + translation
    rotations[:, 0] = (R_CAMERA_WORLD @ R_world_mocap(zrot)).mT @ rotations[:, 0]
    by_frame = {
        "shape": np.tile(subject.betas, (count, 1)),
        "pose": axis_angle_from_matrix(rotations).reshape(count, -1),
        "joints2D": np.round((WIDTH - 1, 0) + (-1, 1) * project(joints, CAMERA)),
        "joints3D": joints @ R_CAMERA_WORLD + _CAMERA_LOCATION,
    }
    return {
        **{key: values.T.squeeze().astype(np.float32) for key, values in by_frame.items()},
        "gender": np.full(count, subject.gender == "male", np.uint8),
        "zrot": zrot.astype(np.float32),
        "camLoc": _CAMERA_LOCATION.astype(np.float32),
        "camDist": np.float32(translation[2]),
        "clipNo": np.uint8(1),
        "stride": np.uint8(50),
        "sequence": name,
        "source": "cmu",
        "body_model": subject.body.id,  # not in SURREAL, whose betas are always SMPL's
    }


def _mat(variables: dict[str, Any]) -> bytes:
    buffer = io.BytesIO()
    scipy.io.savemat(buffer, variables, do_compression=True, oned_as="column")
    return buffer.getvalue()
