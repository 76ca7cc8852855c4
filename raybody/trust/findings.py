"""What a person is judged by. These are finished fields, whichever networks made them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from jaxtyping import Bool, Float

from raybody.geometry.boxes import Box, size_of
from raybody.geometry.camera import Camera, project_in_front


@dataclass(frozen=True)
class Findings:
    """The fields are `Person`'s."""

    box: Box
    score: float
    keypoints_2d: Float[np.ndarray, "17 2"]
    keypoint_confidence: Float[np.ndarray, " 17"]
    occluded: Bool[np.ndarray, " 17"]
    keypoints_3d: Float[np.ndarray, "17 3"]
    global_orient: Float[np.ndarray, " 3"]
    focal_length: float
    photo_size: tuple[int, int]

    @classmethod
    def of(cls, person: Mapping[str, Any], photo_size: tuple[int, int]) -> Self:
        names = cls.__dataclass_fields__.keys() - {"photo_size"}
        return cls(**{name: person[name] for name in names}, photo_size=photo_size)

    @property
    def size_px(self) -> float:
        return max(float(size_of(self.box).max()), 1)

    @property
    def is_inside(self) -> Bool[np.ndarray, " 17"]:
        return self.keypoint_confidence > 0

    @cached_property
    def projected(self) -> Float[np.ndarray, "17 2"]:
        """The body's own keypoints, in the photo."""
        camera = Camera.for_image(*self.photo_size, self.focal_length)
        return project_in_front(self.keypoints_3d, camera)
