"""What single frames show of one person, before anything is lifted or smoothed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from raybody.geometry.boxes import Boxes, contains
from raybody.geometry.skeletons import KEYPOINTS
from raybody.perception.sighting import sureness_of
from raybody.pose.marks import Marks


@dataclass(frozen=True)
class Glimpses(Marks):
    """With time first. Frames that missed the person are left out."""

    frames: Int[np.ndarray, " frames"]
    box: Boxes  # around the mask
    score: Float[np.ndarray, " frames"]
    pixels_per_m: Float[np.ndarray, " frames"]

    @classmethod
    def joined(cls, parts: Sequence["Glimpses"]) -> "Glimpses":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def __getitem__(self, rows: slice) -> "Glimpses":
        return Glimpses(*(column[rows] for column in vars(self).values()))

    @property
    def keypoints(self) -> Float[np.ndarray, "frames 17 2"]:
        return self.points[:, KEYPOINTS]

    @property
    def keypoint_confidence(self) -> Float[np.ndarray, "frames 17"]:
        """It is 0 outside the picture."""
        return self.confidence[:, KEYPOINTS] * contains(self.bounds[0], self.keypoints)

    @property
    def sureness(self) -> Float[np.ndarray, " frames"]:
        return sureness_of(self.keypoint_confidence)


@dataclass(frozen=True)
class Bodies:
    """Each glimpse, lifted on its own. The fields are `Person`'s."""

    keypoints_3d: Float[np.ndarray, "frames 17 3"]
    axis_angles: Float[np.ndarray, "frames 24 3"]
    confidence: Float[np.ndarray, " frames"]
