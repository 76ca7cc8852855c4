"""SURREAL (Varol et al., 2017): an mp4 and an _info.mat for each clip.

Its pictures are mirror images of its joints, so the reader flips each picture once. Left and
right are then the person's, and the camera is an ordinary one.
"""

import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, cast

import cv2
import numpy as np
import scipy.io
from jaxtyping import Float

from raybody.datasets.clips import (
    Clip,
    DataSet,
    DataSplit,
    Recording,
    StoredShape,
    TrueMotion,
    parsing,
)
from raybody.geometry.boxes import contains
from raybody.geometry.camera import Camera
from raybody.geometry.rotations import matrix_from_axis_angle, matrix_from_euler
from raybody.geometry.skeletons import LIMB_JOINTS, LIMB_KEYPOINTS
from raybody.io import videos
from raybody.io.images import Pixels
from raybody.io.storage import FileInfo, Folder

EXPECTED = "SURREAL: [data/cmu/]train/run0/01_01/01_01_c0001.mp4 with 01_01_c0001_info.mat"
WIDTH, HEIGHT = 320, 240
# Both are for the flipped picture. SURREAL's own centre is (160, 120), and its rotation a mirror.
CAMERA = Camera(600.0, (159.0, 120.0))
R_CAMERA_WORLD = np.array([[0.0, 0, 1], [0, 1, 0], [-1, 0, 0]])

_FILE = re.compile(r"(?P<stem>(?:.*/)?(?P<sequence>[^/]+)_c\d{4})(?P<kind>\.mp4|_info\.mat)")
_BROKEN = re.compile(r"(ung_)?(1[89]_\d+|143_21)")
_SPLIT = re.compile(r"/(train|val|test)/run\d/")


def find(folder: Folder, files: dict[str, FileInfo]) -> DataSet | None:
    found = [match for name in files if (match := _FILE.fullmatch(name))]
    if not any(match["kind"] == "_info.mat" or _SPLIT.search(match[0]) for match in found):
        return None
    data = DataSet("SURREAL", folder, [])
    for stem, sequence in {match["stem"]: match["sequence"] for match in found}.items():
        video, info = f"{stem}.mp4", f"{stem}_info.mat"
        if video not in files or info not in files:
            data.left_out[video] = f"Its {'_info.mat' if video in files else '.mp4'} is missing."
        elif _BROKEN.fullmatch(sequence):
            data.left_out[video] = "SURREAL's authors list its body shape as broken."
        else:
            split = cast(DataSplit, (_SPLIT.findall(folder.locate(video)) or [None])[-1])
            subject = sequence.removeprefix("ung_").partition("_")[0]
            data.clips.append(SurrealClip(folder, files[video], subject, "surreal", split=split))
    return data


def R_world_mocap(zrot: Float[np.ndarray, " frames"]) -> Float[np.ndarray, "frames 3 3"]:
    """`pose` is stored Z-up, and without the random turn that the picture shows."""
    angles = np.stack([np.full_like(zrot, 90), np.degrees(zrot)], axis=-1)
    return matrix_from_euler("XZ", angles)


@dataclass(frozen=True)
class SurrealClip(Clip):
    def open(self) -> Recording:
        name = self.file.name.removesuffix(".mp4") + "_info.mat"
        with parsing("Its _info.mat"):
            info = scipy.io.loadmat(io.BytesIO(self.folder.read(name)))
            shape = StoredShape(
                _by_frame(info["shape"], 10)[0],
                "male" if info["gender"].flat[0] else "female",
                str(info["body_model"][0]) if "body_model" in info else None,
            )
            keypoints = _keypoints(_by_frame(info["joints2D"], 2, 24).mT)
            return Recording(len(keypoints), self._decode, shape, keypoints, _motion(info))

    def _decode(self, wanted: Iterable[int]) -> Iterator[tuple[int, Pixels]]:
        for index, pixels in videos.decode_frames(self._read_video(), wanted):
            yield index, cv2.flip(pixels, 1)


def _by_frame(values: np.ndarray, *shape: int) -> np.ndarray:
    """Time comes last in the file, and that axis is missing if the clip has one frame."""
    return np.moveaxis(values.reshape(*shape, -1), -1, 0).astype(np.float64)


def _keypoints(joints: Float[np.ndarray, "frames 24 2"]) -> Float[np.ndarray, "frames 17 3"]:
    points = joints[:, LIMB_JOINTS] * (-1, 1) + (WIDTH - 1, 0)
    in_view = contains(np.array([0, 0, WIDTH, HEIGHT]), points).sum(axis=1) >= 6
    keypoints = np.zeros((len(joints), 17, 3))
    keypoints[in_view, LIMB_KEYPOINTS] = np.insert(points[in_view], 2, 1, axis=-1)
    return keypoints


def _motion(info: dict[str, Any]) -> TrueMotion:
    rotations = matrix_from_axis_angle(_by_frame(info["pose"], 24, 3))
    rotations[:, 0] = R_CAMERA_WORLD @ R_world_mocap(info["zrot"].ravel()) @ rotations[:, 0]
    joints = _by_frame(info["joints3D"], 3, 24).mT - info["camLoc"].ravel()
    return TrueMotion(CAMERA, rotations, joints @ R_CAMERA_WORLD.T)
