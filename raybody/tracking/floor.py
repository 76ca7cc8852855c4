"""Finds the floor before a fixed camera, from how people stand and where they put their feet."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from raybody.geometry.camera import R_CAMERA_FRONTAL
from raybody.geometry.rotations import unit
from raybody.geometry.skeletons import ANKLE_KEYPOINTS, HIP_KEYPOINTS, KEYPOINTS, SHOULDER_KEYPOINTS
from raybody.geometry.standing import pitch_deg, standing_up
from raybody.tracking.evidence import Evidence
from raybody.tracking.footing import FEET, still_feet
from raybody.tracking.least_squares import robust

_LEAN = np.radians([2, 5])  # how far people's own vertical is off: sideways, and in depth
_FOOTPRINT_M, _FOOTPRINT_ERROR_M, _MOST_FOOTPRINTS = 0.5, 0.03, 8
_WEIGHT_AHEAD = 0.35  # of the ankles, in foot lengths
_RIGHTED_SHARE, _AT_EASE_SHARE, _TRUE_BOW_DEG, _SWAY_DEG = 0.8, 0.4, 19, 6
_SHARE_THAT_LASTS = 0.5  # of a trunk's tilt, since the fit also heeds its length in the picture
_LEAST_STILL_SHARE = 0.1  # with fewer resting feet than this, the lower foot stands in
_LOWEST_SHARE = 0.3  # of footprints: the others may be on steps


@dataclass(frozen=True)
class Stay:
    """What one person shows of the floor, in the camera frame."""

    ups: Float[np.ndarray, "standing 3"]
    trunks: Float[np.ndarray, "at_ease 3"]  # while they stand with both feet at rest
    ankles: Float[np.ndarray, "planted 3"]

    @classmethod
    def of(cls, points: Float[np.ndarray, "frames 23 3"], seen: Evidence) -> "Stay":
        keypoints, is_still = points[:, KEYPOINTS].copy(), still_feet(points, seen)
        _, heels, toes = np.unstack(points[:, FEET], axis=2)
        keypoints[:, ANKLE_KEYPOINTS] += _WEIGHT_AHEAD * (toes - heels)
        ups, is_standing = standing_up(keypoints)
        is_standing &= (seen.confidence[:, ANKLE_KEYPOINTS] > 0).all(axis=1)
        trunks = (keypoints[:, SHOULDER_KEYPOINTS] - keypoints[:, HIP_KEYPOINTS]).mean(axis=1)
        is_at_ease = is_standing & is_still.all(axis=1)
        if is_still.sum() < _LEAST_STILL_SHARE * is_standing.sum():  # as in a sprint
            heights = np.vecdot(points[:, ANKLE_KEYPOINTS], ups[:, None])
            is_still = is_standing[:, None] & (heights <= heights[:, ::-1])
        return cls(ups[is_standing], trunks[is_at_ease], points[:, ANKLE_KEYPOINTS][is_still])

    def righted(self, seen: Evidence, up: Float[np.ndarray, " 3"]) -> Evidence:
        """One picture says little about a lean towards the camera, and errs the same in each.

        So the person's usual lean is taken out, and every move away from it is kept.
        """
        if not len(self.ups):
            return seen
        body_deg = _RIGHTED_SHARE * (pitch_deg(up) - pitch_deg(np.median(self.ups, axis=0)))
        trunks_deg = pitch_deg(self.trunks)
        is_at_ease = len(self.trunks) >= _AT_EASE_SHARE * len(self.ups)
        if not is_at_ease or np.ptp(np.percentile(trunks_deg, (20, 80))) > _SWAY_DEG:
            return seen.tilted(body_deg, body_deg)
        lean_deg = pitch_deg(up) - np.median(trunks_deg)
        trunk_deg = lean_deg / (1 + (lean_deg / _TRUE_BOW_DEG) ** 6)
        return seen.tilted(body_deg, trunk_deg / _SHARE_THAT_LASTS)

    def footprints(self) -> Float[np.ndarray, "footprints 3"]:
        """One for each spot of the picture, since standing there longer tells no more."""
        spacing = _FOOTPRINT_M / np.median(self.ankles[:, 2])
        cells = np.round(self.ankles[:, :2] / self.ankles[:, 2:] / spacing)
        _, spots = np.unique(cells, axis=0, return_inverse=True)
        return np.array(
            [np.median(self.ankles[spots == spot], axis=0) for spot in np.unique(spots)]
        )

    def ankle_level(self, up: Float[np.ndarray, " 3"]) -> float:
        return float(np.quantile(self.ankles @ up, _LOWEST_SHARE))


def floor_normal(stays: Sequence[Stay]) -> Float[np.ndarray, " 3"] | None:
    """None unless somebody stands. Heights are guesses, so each person has their own level."""
    stays = [stay for stay in stays if len(stay.ankles)]
    if not any(len(stay.ups) for stay in stays):
        return None
    up = unit(np.median(np.vstack([stay.ups for stay in stays]), axis=0))
    R_floor_camera = _level_frame(up)
    prints = [stay.footprints() @ R_floor_camera.T for stay in stays]
    centred = np.vstack([own - own.mean(axis=0) for own in prints])
    places, heights, slope = centred[:, ::2], centred[:, 1], np.zeros(2)
    # A wrong lens moves all footprints alike, so many are no surer than a few.
    prior = np.diag((_FOOTPRINT_ERROR_M / _LEAN) ** 2) * max(len(places) / _MOST_FOOTPRINTS, 1)
    prior[0] *= len(stays)  # people lean sideways each in their own way, and in depth all alike
    for _ in range(4):
        weighted = places.T * robust((heights - places @ slope) / (3 * _FOOTPRINT_ERROR_M))
        slope = np.linalg.solve(weighted @ places + prior, weighted @ heights)
    return unit(np.array([-slope[0], 1, -slope[1]]) @ R_floor_camera)


def floor_from_camera(
    up: Float[np.ndarray, " 3"], floor_level: float, origin_camera: Float[np.ndarray, " 3"]
) -> Float[np.ndarray, "4 4"]:
    """Y is up and Z is towards the camera. Its origin is on the floor, below the given point."""
    transform = np.eye(4)
    transform[:3, :3] = _level_frame(up)
    transform[:3, 3] = -transform[:3, :3] @ origin_camera
    transform[1, 3] = -floor_level
    return transform


def _level_frame(up: Float[np.ndarray, " 3"]) -> Float[np.ndarray, "3 3"]:
    right = unit(np.cross(up, R_CAMERA_FRONTAL[2]))
    return np.stack([right, up, np.cross(right, up)])
