"""Lifting errors on held-out mocap, beside those of a skeleton with no depth at all."""

from typing import Any

import numpy as np

from raybody.body.model import BodyModel
from raybody.datasets.projected_poses import project_poses
from raybody.datasets.renders import seeded
from raybody.geometry.skeletons import LIMB_KEYPOINTS
from raybody.metrics import aligned_distance
from raybody.pose.lifter import lift_poses
from raybody.runtime import Network


def score_lifting(network: Network, body: BodyModel, count: int = 4000) -> dict[str, Any]:
    """Aligned error on the 12 limb keypoints, for the poses in which all of them were given."""
    truth = project_poses(body, "test", seeded("test", 0), count)
    betas = np.zeros_like(truth.betas)
    poses = lift_poses(network, body, betas, truth.rays, truth.confidence)
    whole = (truth.confidence[:, LIMB_KEYPOINTS] > 0).all(axis=1)

    def errors(keypoints: np.ndarray) -> dict[str, float]:
        pair = keypoints[whole, LIMB_KEYPOINTS], truth.keypoints_3d[whole, LIMB_KEYPOINTS]
        return {"aligned_mm": round(1000 * float(aligned_distance(*pair).mean()), 1)}

    return {
        f"{whole.sum()} projected poses with simulated errors, from unseen CMU subjects": {
            "model": errors(poses.keypoints(body, betas)),
            "flat skeleton": errors(truth.rays / truth.rays[..., 2:]),
        }
    }
