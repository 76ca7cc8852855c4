"""What single frames say about one person, before anything is smoothed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int

from raybody.geometry.boxes import Boxes
from raybody.geometry.skeletons import LIMB_KEYPOINTS
from raybody.io.images import Photo
from raybody.shape.estimate import ShapeEstimate

Sighted = Sequence[tuple[Mapping[str, Any], ShapeEstimate]]  # each Person's fields, and shape
Look = Callable[[Photo, Boxes | None], Sighted]  # with no boxes, it runs the finder


@dataclass(frozen=True)
class Glimpses:
    """The fields are `Person`'s, with time first. Frames that missed the person are left out."""

    frames: Int[np.ndarray, " frames"]
    score: Float[np.ndarray, " frames"]
    confidence: Float[np.ndarray, " frames"]
    betas: Float[np.ndarray, "frames betas"]
    keypoints_2d: Float[np.ndarray, "frames 17 2"]
    keypoint_confidence: Float[np.ndarray, "frames 17"]
    occluded: Bool[np.ndarray, "frames 17"]
    keypoints_3d: Float[np.ndarray, "frames 17 3"]
    axis_angles: Float[np.ndarray, "frames 24 3"]

    @classmethod
    def of(cls, frame: int, person: Mapping[str, Any], betas: np.ndarray) -> "Glimpses":
        axis_angles = np.append(person["global_orient"], person["body_pose"]).reshape(-1, 3)
        return cls(
            frames=np.array([frame]),
            score=np.array([person["score"]], np.float32),
            confidence=np.array([person["confidence"]], np.float32),
            betas=np.array([betas], np.float32),
            keypoints_2d=np.array([person["keypoints_2d"]], np.float32),
            keypoint_confidence=np.array([person["keypoint_confidence"]], np.float32),
            occluded=np.array([person["occluded"]]),
            keypoints_3d=np.array([person["keypoints_3d"]], np.float32),
            axis_angles=np.array([axis_angles], np.float32),
        )

    @classmethod
    def joined(cls, parts: Sequence["Glimpses"]) -> "Glimpses":
        names = [field.name for field in fields(cls)]
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))

    @property
    def sureness(self) -> Float[np.ndarray, " frames"]:
        """Of the better half of the limb joints, so that being cut off does not count."""
        return np.sort(self.keypoint_confidence[:, LIMB_KEYPOINTS])[:, 6:].mean(axis=1)
