"""From sightings, or the user's keypoints, to 3D poses by either method."""

from collections.abc import Sequence
from functools import partial
from typing import Literal, get_args

import numpy as np
from jaxtyping import Float

from raybody.geometry.boxes import contains
from raybody.geometry.camera import Camera, project_in_front, unproject
from raybody.geometry.rotations import axis_angle_from_matrix
from raybody.geometry.skeletons import KEYPOINTS
from raybody.perception.sighting import Sighting
from raybody.pose.lifter import lift_learned, one_person_shape
from raybody.pose.marks import Marks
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


class PoseEstimator:
    def __init__(self, weights: Weights, runtime: Runtime, self_occlusion: bool = True) -> None:
        self._weights, self._self_occlusion = weights, self_occlusion
        self._usual_shape = one_person_shape(weights.architecture("pose"))
        self._network = weights.load("pose", runtime, [self._usual_shape])
        self._fitters = {
            method: runtime.batched(partial(self._fit, method)) for method in get_args(PoseMethod)
        }

    @loaded_property
    def multiview_model(self) -> multiview.MultiviewModel:
        return multiview.MultiviewModel.from_bytes(self._weights.files[multiview.FILE_NAME])

    @loaded_property
    def _springs(self) -> springs.Springs:
        return springs.Springs.from_bytes(self._weights.files[springs.FILE_NAME])

    def load(self) -> None:
        """What the first person would otherwise wait for."""
        self._network(np.zeros(self._usual_shape, np.float32))

    def lift(self, seen: Observation, method: PoseMethod) -> Lifted:
        if method == "multiview":
            return lift_multiview(self.multiview_model, seen.without_feet())
        return lift_learned(self._network, seen, self._weights.architecture("pose"))

    def marks(self, people: Sequence[Sighting], method: PoseMethod) -> Marks:
        reasons = self._reasons(method)
        parts = [infer_parts(one, self._springs) if reasons else Parts.of(one) for one in people]
        return Marks(
            points=np.array([part.points for part in parts], np.float32),
            confidence=np.array([part.confidence for part in parts], np.float32),
            hidden=np.array([part.hidden for part in parts]),
            depths_m=np.array([person.depths_m for person in people], np.float32),
            bounds=np.array([person.photo.bounds for person in people]),
        )

    def estimate(
        self,
        marks: Marks,
        cameras: Sequence[Camera],
        betas: Float[np.ndarray, "people betas"],
        method: PoseMethod,
        given: Float[np.ndarray, "people 17 3"] | None = None,
    ) -> list[dict[str, np.ndarray]]:
        """Each one's fields, as Person names them. Its pixels' middles lie at whole numbers."""
        points, confidence = marks.points.astype(float) - 0.5, marks.confidence.astype(float)
        steering = Steering.of(given, points[:, KEYPOINTS], confidence[:, KEYPOINTS])
        points[:, KEYPOINTS] = steering.points(points[:, KEYPOINTS])
        confidence[:, KEYPOINTS] = steering.confidence(confidence[:, KEYPOINTS])
        confidence[:, KEYPOINTS.stop :] *= steering.agreement
        rays = np.stack(list(map(unproject, points, cameras, strict=True)))
        depths_m = steering.depths(marks.depths_m.astype(float))
        evidence = np.maximum(confidence, _LEAST_CONFIDENCE)
        poses = Poses(*self._fitters[method](rays, evidence, depths_m, betas))
        keypoints, joints = points[:, KEYPOINTS], poses.keypoints(self._weights.body, betas)
        is_inside = np.stack(list(map(contains, marks.bounds, keypoints + 0.5, strict=True)))
        occluded = steering.hidden(marks.hidden) | ~is_inside
        # The body knows more than the picture of what lies beyond it, or was moved by a spring.
        is_read_off_body = occluded if self._reasons(method) else ~is_inside
        if is_read_off_body.any():
            projected = np.stack(list(map(project_in_front, joints, cameras, strict=True)))
            keypoints = steering.points(np.where(is_read_off_body[..., None], projected, keypoints))
        axis_angles = axis_angle_from_matrix(poses.local_rotations)
        columns = {
            "keypoints_2d": keypoints,
            "keypoint_confidence": confidence[:, KEYPOINTS] * is_inside,
            "occluded": occluded,
            "keypoints_3d": joints,
            "global_orient": axis_angles[:, 0],
            "body_pose": axis_angles[:, 1:].reshape(len(axis_angles), -1),
            "transl": poses.translation,
        }
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def _reasons(self, method: PoseMethod) -> bool:
        """About self-occlusion, as the pose paper does."""
        return method == "multiview" and self._self_occlusion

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
