"""What the lifting methods give, before and after it is put on a body."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from raybody.body.model import BodyModel


@dataclass(frozen=True)
class Lifted:
    """In the camera frame, for a person of average size. The rotations fit only roughly."""

    keypoints: Float[np.ndarray, "people 17 3"]
    local_rotations: Float[np.ndarray, "people 24 3 3"]


@dataclass(frozen=True)
class Poses:
    local_rotations: Float[np.ndarray, "people 24 3 3"]  # the first is in the camera frame
    translation: Float[np.ndarray, "people 3"]

    def keypoints(
        self, body: BodyModel, betas: Float[np.ndarray, "people betas"]
    ) -> Float[np.ndarray, "people 17 3"]:
        return body.posed_keypoints(betas, self.local_rotations) + self.translation[:, None]
