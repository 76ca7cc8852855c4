"""From detections in a photo, or the user's keypoints, to 3D poses by either method."""

from dataclasses import dataclass
from functools import partial
from typing import Literal, get_args

import numpy as np
from jaxtyping import Bool, Float

from raybody.body.model import BodyModel
from raybody.detection import springs
from raybody.detection.blazepose import Landmarks
from raybody.detection.self_occlusion import Parts, infer_parts
from raybody.detection.sighting import Sighting
from raybody.geometry.boxes import contains
from raybody.geometry.camera import project, unproject
from raybody.geometry.rotations import axis_angle_from_matrix
from raybody.geometry.skeletons import LIMB_KEYPOINTS, MIRRORED_KEYPOINTS
from raybody.pose.lifter import lift_learned
from raybody.pose.multiview import model as multiview
from raybody.pose.multiview.lifter import lift_multiview
from raybody.pose.observation import Observation
from raybody.pose.poses import Lifted, Poses
from raybody.pose.refine import NEAREST_M, fit_body
from raybody.pose.steering import Steering
from raybody.runtime import Runtime
from raybody.runtime.loading import loaded_property
from raybody.weights import Weights

PoseMethod = Literal["learned", "multiview"]

_HIDDEN_CONFIDENCE = 0.1
_MIN_GIVEN = 3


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

    def mirrored(self) -> "PosedPeople":
        """The keypoints change their names, and keep their places."""
        named = self.keypoints, self.confidence, self.occluded
        return PosedPeople(self.poses.mirrored(), *(one[:, MIRRORED_KEYPOINTS] for one in named))


class PoseEstimator:
    def __init__(self, weights: Weights, runtime: Runtime, self_occlusion: bool = True) -> None:
        self._weights, self._self_occlusion = weights, self_occlusion
        self._network = weights.load("pose", runtime)
        self._springs = springs.Springs.from_bytes(weights.files[springs.FILE_NAME])
        self._fitters = {
            method: runtime.batched(partial(self._fit, method)) for method in get_args(PoseMethod)
        }

    @loaded_property
    def multiview_model(self) -> multiview.MultiviewModel:
        return multiview.MultiviewModel.from_bytes(self._weights.files[multiview.FILE_NAME])

    def lift(self, seen: Observation, method: PoseMethod) -> Lifted:
        if method == "multiview":
            return lift_multiview(self.multiview_model, seen)
        return lift_learned(self._network, seen)

    def estimate(
        self,
        sighting: Sighting,
        betas: Float[np.ndarray, "people betas"],
        method: PoseMethod,
        given: Float[np.ndarray, "people 17 3"] | None = None,
    ) -> PosedPeople:
        """In the photo's own pixels and camera."""
        people, camera = sighting.landmarks, sighting.shown_camera
        parts, body = [self._parts(landmarks) for landmarks in people], self._weights.body
        keypoints = np.stack([part.keypoints for part in parts])
        hidden = np.stack([part.hidden for part in parts])
        # BlazePose also guesses keypoints beyond the photo's edge. The lifter guesses better.
        inside = contains(sighting.shown.bounds - (0, 0, 1, 1), keypoints)
        confidence = np.stack([part.confidence for part in parts]) * inside
        evidence = np.where(hidden, _HIDDEN_CONFIDENCE, confidence) * inside
        given = None if given is None else sighting.keypoints_as_shown(given)
        steering = Steering.of(given, keypoints, evidence)
        keypoints, evidence = steering.points(keypoints), steering.confidence(evidence)
        inside = contains(sighting.shown.bounds - (0, 0, 1, 1), keypoints)
        confidence = steering.confidence(confidence) * inside
        evidence[(evidence[:, LIMB_KEYPOINTS] > 0).sum(axis=1) < _MIN_GIVEN - 1] += 0.05
        depth_m = steering.depths(np.stack([landmarks.depth_m for landmarks in people]))
        poses = Poses(
            *self._fitters[method](unproject(keypoints, camera), evidence, depth_m, betas)
        )
        occluded = steering.hidden(hidden) | ~inside
        if self._self_occlusion and occluded.any():
            in_front = np.maximum(poses.keypoints(body, betas), (-np.inf, -np.inf, NEAREST_M))
            keypoints = np.where(occluded[..., None], project(in_front, camera), keypoints)
        keypoints = sighting.points_in_photo(steering.points(keypoints))
        posed = PosedPeople(poses, keypoints, confidence, occluded)
        return posed.mirrored() if sighting.is_flipped else posed

    def _fit(
        self,
        method: PoseMethod,
        rays: np.ndarray,
        evidence: np.ndarray,
        depth_m: np.ndarray,
        betas: np.ndarray,
    ) -> list[np.ndarray]:
        seen = Observation(rays, evidence, depth_m, np.ones(len(rays), bool))
        poses = fit_body(self.lift(seen, method), seen, self._weights.body, betas)
        return [poses.local_rotations, poses.translation]

    def _parts(self, landmarks: Landmarks) -> Parts:
        if self._self_occlusion:
            return infer_parts(landmarks, self._springs)
        return Parts(landmarks.keypoints, landmarks.confidence, np.zeros(17, bool))
