"""A whole table as one npz, under the keys that mesh recovery projects load."""

from collections.abc import Callable
from typing import Any

import numpy as np
from jaxtyping import Float

from raybody.errors import BodyError
from raybody.export.spools import NpzSpool
from raybody.export.spreadsheets import trust_cells
from raybody.geometry.boxes import centre_of
from raybody.geometry.skeletons import COCO_FROM_OPENPOSE_25, HIP_KEYPOINTS
from raybody.io.storage import Folder
from raybody.records.person import Person, Row

Layout = Callable[[Person], dict[str, Any]]

_CROP_MARGIN, _SCALE_UNIT_PX = 1.2, 200
# SPIN's 49 points are OpenPose's 25 and then 24 more. The other two projects keep the first 44.
_OPENPOSE, _HMR_POINTS, _SPIN_POINTS = 25, 44, 49
_COCO_FROM_SPIN = _OPENPOSE + np.array([19, 20, 21, 22, 23, 9, 8, 10, 7, 11, 6, 3, 2, 4, 1, 5, 0])
_PELVIS = _OPENPOSE + 14


class TrainingFile:
    def __init__(self, name: str, layout: Layout) -> None:
        self.name, self._layout, self._arrays = name, layout, NpzSpool()
        self.body_model: str | None = None  # until someone is added

    def add(self, row: Row, people: dict[int, Person]) -> None:
        for number, person in people.items():
            if self.body_model not in (None, person.shape.body_model):
                raise BodyError(
                    f"The table mixes the body models {self.body_model} and "
                    f"{person.shape.body_model}. Give --body to convert all to one."
                )
            self.body_model = person.shape.body_model
            shared = {
                "imgname": row.path,
                "person": number,
                "image_size": row.size,
                "center": centre_of(person.box),
                "cam_int": row.camera_of(person).matrix,
                "trans_cam": person.transl,
                **trust_arrays(person),
            }
            self._arrays.add(shared | self._layout(person))

    def write(self, out: Folder) -> None:
        if self.body_model:
            with out.writing(self.name) as file:
                self._arrays.write(file, body_model=self.body_model, frame="camera")


def trust_arrays(person: Person) -> dict[str, Any]:
    """Every array of a file is as long as the others, so an older table's people get NaN."""
    return {"confidence": np.nan, "caveats": ""} | trust_cells(person)


def spin_and_camerahmr(person: Person) -> dict[str, Any]:
    points_2d, pose = _points_2d(person), person.axis_angles.ravel()
    return {
        "scale": _crop_px(person) / _SCALE_UNIT_PX,
        "pose": pose,
        "pose_cam": pose,
        "shape": person.shape.betas,
        "has_smpl": 1.0,
        "openpose": points_2d[:_OPENPOSE],
        "part": points_2d[_OPENPOSE:],
        "gtkps": points_2d[:_HMR_POINTS],
        "S": _points_3d(person)[_OPENPOSE:],
    }


def four_d_humans(person: Person) -> dict[str, Any]:
    """It needs a file of its own, because it reads `scale` as pixels."""
    points_2d, points_3d = _points_2d(person), _points_3d(person)
    return {
        "scale": _crop_px(person),
        "body_pose": person.axis_angles.ravel(),
        "has_body_pose": 1.0,
        "betas": person.shape.betas,
        "has_betas": 1.0,
        "body_keypoints_2d": points_2d[:_OPENPOSE],
        "extra_keypoints_2d": points_2d[_OPENPOSE:_HMR_POINTS],
        "body_keypoints_3d": points_3d[:_OPENPOSE],
        "extra_keypoints_3d": points_3d[_OPENPOSE:_HMR_POINTS],
    }


def _crop_px(person: Person) -> float:
    return _CROP_MARGIN * person.box_size.max()


def _points_2d(person: Person) -> Float[np.ndarray, "49 3"]:
    return _in_spin_order(np.column_stack([person.keypoints_2d, person.keypoint_confidence]))


def _points_3d(person: Person) -> Float[np.ndarray, "49 4"]:
    """From between the hips. 4D-Humans subtracts the pelvis even where its confidence is 0."""
    centred = person.keypoints_3d - person.keypoints_3d[HIP_KEYPOINTS].mean(axis=0)
    points = _in_spin_order(np.column_stack([centred, np.ones(len(centred))]))
    points[_PELVIS, 3] = 1
    return points


def _in_spin_order(keypoints: Float[np.ndarray, "17 n"]) -> Float[np.ndarray, "49 n"]:
    """Points that COCO lacks get confidence 0."""
    points = np.zeros((_SPIN_POINTS, keypoints.shape[1]))
    points[COCO_FROM_OPENPOSE_25] = points[_COCO_FROM_SPIN] = keypoints
    return points
