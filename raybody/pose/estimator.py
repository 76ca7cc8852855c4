"""From sightings, or the user's keypoints, to 3D poses by either method."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, get_args

import numpy as np
from jaxtyping import Bool, Float

from raybody.body.model import BodyModel
from raybody.geometry.boxes import contains
from raybody.geometry.camera import Camera, project_in_front, unproject
from raybody.geometry.rotations import axis_angle_from_matrix
from raybody.geometry.skeletons import KEYPOINTS
from raybody.perception.sighting import Sighting
from raybody.pose.lifter import lift_learned, one_person_shape
from raybody.pose.multiview import model as multiview
from raybody.pose.multiview import springs
from raybody.pose.multiview.lifter import lift_multiview
from raybody.pose.multiview.self_occlusion import Parts, infer_parts
from raybody.pose.observation import Observation
from raybody.pose.poses import Lifted, Poses
from raybody.pose.refine import fit_body
from raybody.pose.steering import Steering
from raybody.runtime import Runtime
from raybody.runtime.loading import loaded_property
from raybody.weights import Weights

PoseMethod = Literal["learned", "multiview"]

_LEAST_CONFIDENCE = 0.01


@dataclass(frozen=True)
class PosedPeople:
    poses: Poses
    keypoints: Float[np.ndarray, "people 17 2"]
    confidence: Float[np.ndarray, "people 17"]
    occluded: Bool[np.ndarray, "people 17"]

    def fields(self, body: BodyModel, betas: np.ndarray) -> list[dict[str, np.ndarray]]:
        """For each person, as Person names them."""
        axis_angles = axis_angle_from_matrix(self.poses.local_rotations)
        columns = {
            "keypoints_2d": self.keypoints,
            "keypoint_confidence": self.confidence,
            "occluded": self.occluded,
            "keypoints_3d": self.poses.keypoints(body, betas),
            "global_orient": axis_angles[:, 0],
            "body_pose": axis_angles[:, 1:].reshape(len(axis_angles), -1),
            "transl": self.poses.translation,
        }
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


class PoseEstimator:
    def __init__(self, weights: Weights, runtime: Runtime, self_occlusion: bool = True) -> None:
        self._weights, self._self_occlusion = weights, self_occlusion
        self._network = weights.load(
            "pose", runtime, [one_person_shape(weights.architecture("pose"))]
        )
        self._fitters = {
            method: runtime.batched(partial(self._fit, method)) for method in get_args(PoseMethod)
        }

    @loaded_property
    def multiview_model(self) -> multiview.MultiviewModel:
        return multiview.MultiviewModel.from_bytes(self._weights.files[multiview.FILE_NAME])

    @loaded_property
    def _springs(self) -> springs.Springs:
        return springs.Springs.from_bytes(self._weights.files[springs.FILE_NAME])

    def lift(self, seen: Observation, method: PoseMethod) -> Lifted:
        if method == "multiview":
            return lift_multiview(self.multiview_model, seen.without_feet())
        return lift_learned(self._network, seen, self._weights.architecture("pose"))

    def estimate(
        self,
        people: Sequence[Sighting],
        cameras: Sequence[Camera],
        betas: Float[np.ndarray, "people betas"],
        method: PoseMethod,
        given: Float[np.ndarray, "people 17 3"] | None = None,
    ) -> PosedPeople:
        """Each in their own photo's camera and pixels, whose middles lie at whole numbers."""
        reasons = method == "multiview" and self._self_occlusion
        parts = [infer_parts(one, self._springs) if reasons else Parts.of(one) for one in people]
        points = np.stack([part.points for part in parts]) - 0.5
        confidence = np.stack([part.confidence for part in parts])
        steering = Steering.of(given, points[:, KEYPOINTS], confidence[:, KEYPOINTS])
        points[:, KEYPOINTS] = steering.points(points[:, KEYPOINTS])
        confidence[:, KEYPOINTS] = steering.confidence(confidence[:, KEYPOINTS])
        confidence[:, KEYPOINTS.stop :] *= steering.agreement
        rays = np.stack(list(map(unproject, points, cameras, strict=True)))
        depths_m = steering.depths(np.stack([person.depths_m for person in people]))
        evidence = np.maximum(confidence, _LEAST_CONFIDENCE)
        poses = Poses(*self._fitters[method](rays, evidence, depths_m, betas))
        bounds = np.stack([person.photo.bounds for person in people])
        is_inside = np.stack(list(map(contains, bounds, points[:, KEYPOINTS] + 0.5, strict=True)))
        occluded = steering.hidden(np.stack([part.hidden for part in parts])) | ~is_inside
        # The body knows more than the picture of what lies beyond it, or was moved by a spring.
        is_read_off_body, keypoints = occluded if reasons else ~is_inside, points[:, KEYPOINTS]
        if is_read_off_body.any():
            joints = poses.keypoints(self._weights.body, betas)
            projected = np.stack(list(map(project_in_front, joints, cameras, strict=True)))
            keypoints = steering.points(np.where(is_read_off_body[..., None], projected, keypoints))
        return PosedPeople(poses, keypoints, confidence[:, KEYPOINTS] * is_inside, occluded)

    def _fit(
        self,
        method: PoseMethod,
        rays: np.ndarray,
        evidence: np.ndarray,
        depth_m: np.ndarray,
        betas: np.ndarray,
    ) -> list[np.ndarray]:
        seen = Observation(rays, evidence, depth_m, np.ones(len(rays), bool))
        poses = fit_body(self.lift(seen, method), seen.without_feet(), self._weights.body, betas)
        return [poses.local_rotations, poses.translation]
