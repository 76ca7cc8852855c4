"""Finds the floor before a fixed camera, from how people stand and where they put their feet."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from raybody.geometry.camera import R_CAMERA_FRONTAL
from raybody.geometry.rotations import matrix_from_euler, unit
from raybody.geometry.skeletons import ANKLE_KEYPOINTS, KEYPOINTS
from raybody.geometry.standing import pitch_deg, standing_up
from raybody.tracking.evidence import Evidence
from raybody.tracking.footing import still_feet
from raybody.tracking.least_squares import robust

_LEAN = np.radians(4)  # how far people's own vertical is off
_FOOTPRINT_M, _FOOTPRINT_ERROR_M = 0.5, 0.03
_RIGHTED_SHARE = 0.8
_LOWEST_SHARE = 0.3  # of footprints: the others may be on steps


@dataclass(frozen=True)
class Stay:
    """What one person shows of the floor, in the camera frame."""

    ups: Float[np.ndarray, "standing 3"]
    ankles: Float[np.ndarray, "planted 3"]

    @classmethod
    def of(cls, points: Float[np.ndarray, "frames 23 3"], seen: Evidence) -> "Stay":
        ups, is_standing = standing_up(points[:, KEYPOINTS])
        shows_feet = (seen.confidence[:, ANKLE_KEYPOINTS] > 0).all(axis=1)
        ankles = points[:, ANKLE_KEYPOINTS][still_feet(points, seen)]
        return cls(ups[is_standing & shows_feet], ankles)

    def righting(self, up: Float[np.ndarray, " 3"]) -> Float[np.ndarray, "3 3"]:
        """One picture says little about a lean towards the camera. This turn takes that out."""
        if not len(self.ups):
            return np.eye(3)
        lean_deg = pitch_deg(up) - pitch_deg(np.median(self.ups, axis=0))
        return matrix_from_euler("x", [_RIGHTED_SHARE * lean_deg])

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
    for _ in range(4):
        weighted = places.T * robust((heights - places @ slope) / (3 * _FOOTPRINT_ERROR_M))
        prior = (_FOOTPRINT_ERROR_M / _LEAN) ** 2 * np.eye(2)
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
