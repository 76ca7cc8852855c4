"""3D poses from 2D keypoints with the learned lifter."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from raybody.body.model import BodyModel
from raybody.geometry.rotations import matrix_from_6d
from raybody.pose.view import View
from raybody.runtime import Network


@dataclass(frozen=True)
class Poses:
    local_rotations: Float[np.ndarray, "people 24 3 3"]  # the first is in the camera frame
    translation: Float[np.ndarray, "people 3"]

    def keypoints(
        self, body: BodyModel, betas: Float[np.ndarray, "people betas"]
    ) -> Float[np.ndarray, "people 17 3"]:
        return body.posed_keypoints(betas, self.local_rotations) + self.translation[:, None]


def lift_poses(
    network: Network,
    body: BodyModel,
    betas: Float[np.ndarray, "people betas"],
    rays: Float[np.ndarray, "people 17 3"],
    confidence: Float[np.ndarray, "people 17"],
) -> Poses:
    view = View.of(rays, confidence)
    columns, position = (output.astype(np.float64) for output in network(view.features))
    rotations = matrix_from_6d(columns)
    rotations[:, 0] = view.R_view_camera.mT @ rotations[:, 0]
    # The network assumes an average size. A larger body in the same picture is further away.
    joints = body.joints.at(betas)
    size = _extent(joints) / _extent(body.joints.template)
    return Poses(rotations, size[..., None] * view.decode_position(position) - joints[:, 0])


def _extent(joints: Float[np.ndarray, "*batch 24 3"]) -> Float[np.ndarray, "*batch"]:
    return np.ptp(joints[..., 1], axis=-1)
