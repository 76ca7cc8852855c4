"""From detections in a photo, or the user's keypoints, to 3D poses by either method."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from jaxtyping import Bool, Float

from raybody.detection import springs
from raybody.detection.blazepose import Landmarks
from raybody.detection.self_occlusion import Parts, infer_parts
from raybody.geometry.boxes import Box, contains
from raybody.geometry.camera import Camera, project, unproject
from raybody.geometry.skeletons import LIMB_KEYPOINTS, MIRRORED_KEYPOINTS
from raybody.pose.lifter import lift_learned
from raybody.pose.multiview import model as multiview
from raybody.pose.multiview.lifter import lift_multiview
from raybody.pose.observation import Observation
from raybody.pose.poses import Lifted, Poses
from raybody.pose.refine import fit_body
from raybody.runtime import Runtime
from raybody.weights import Weights

PoseMethod = Literal["learned", "multiview"]

_HIDDEN_CONFIDENCE = 0.1
_MIN_GIVEN = 3
_NEAREST_M = 0.2


@dataclass(frozen=True)
class PosedPeople:
    poses: Poses
    keypoints: Float[np.ndarray, "people 17 2"]
    confidence: Float[np.ndarray, "people 17"]
    occluded: Bool[np.ndarray, "people 17"]

    def mirrored(self, width: int) -> "PosedPeople":
        order = MIRRORED_KEYPOINTS
        keypoints = self.keypoints[:, order] * (-1, 1) + (width - 1, 0)
        return PosedPeople(
            self.poses.mirrored(), keypoints, self.confidence[:, order], self.occluded[:, order]
        )


class PoseEstimator:
    def __init__(self, weights: Weights, runtime: Runtime, self_occlusion: bool = True) -> None:
        self._weights, self._self_occlusion = weights, self_occlusion
        self._network = weights.load("pose", runtime)
        self._springs = springs.Springs.from_bytes(weights.files[springs.FILE_NAME])

    @cached_property
    def multiview_model(self) -> multiview.MultiviewModel:
        return multiview.MultiviewModel.from_bytes(self._weights.files[multiview.FILE_NAME])

    def lift(self, seen: Observation, method: PoseMethod) -> Lifted:
        if method == "multiview":
            return lift_multiview(self.multiview_model, seen)
        return lift_learned(self._network, seen)

    def estimate(
        self,
        people: list[Landmarks],
        betas: Float[np.ndarray, "people betas"],
        camera: Camera,
        bounds: Box,
        method: PoseMethod,
    ) -> PosedPeople:
        parts, body = [self._parts(landmarks) for landmarks in people], self._weights.body
        keypoints = np.stack([part.keypoints for part in parts])
        hidden = np.stack([part.hidden for part in parts])
        # BlazePose also guesses keypoints beyond the photo's edge. The lifter guesses better.
        inside = contains(bounds, keypoints)
        confidence = np.stack([part.confidence for part in parts]) * inside
        evidence = np.where(hidden, _HIDDEN_CONFIDENCE, confidence) * inside
        evidence[(evidence[:, LIMB_KEYPOINTS] > 0).sum(axis=1) < _MIN_GIVEN - 1] += 0.05
        depth_m = np.stack([landmarks.depth_m for landmarks in people])
        seen = Observation(
            unproject(keypoints, camera), evidence, depth_m, np.ones(len(people), bool)
        )
        poses = fit_body(self.lift(seen, method), seen, body, betas)
        occluded = hidden | ~inside
        if self._self_occlusion:
            on_body = np.maximum(poses.keypoints(body, betas), (-np.inf, -np.inf, _NEAREST_M))
            keypoints = np.where(occluded[..., None], project(on_body, camera), keypoints)
        return PosedPeople(poses, keypoints, confidence, occluded)

    def _parts(self, landmarks: Landmarks) -> Parts:
        if self._self_occlusion:
            return infer_parts(landmarks, self._springs)
        return Parts(landmarks.keypoints, landmarks.confidence, np.zeros(17, bool))
