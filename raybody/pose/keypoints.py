"""2D keypoints that the user brings."""

import numpy as np
from jaxtyping import Bool, Float

from raybody.errors import RaybodyError
from raybody.geometry.camera import Camera, unproject
from raybody.pose.observation import Observation

MIN_GIVEN = 4
_RADIUS_AT_DEPTH_ONE = 0.1  # a whole person, about five metres away


def observe_keypoints(
    keypoints: Float[np.ndarray, "people 17 3"], camera: Camera | None = None
) -> Observation:
    """COCO's visibility flags, 1 and 2, both count as confidence 1."""
    keypoints = np.asarray(keypoints, np.float64)
    if keypoints.shape[1:] != (17, 3):
        raise RaybodyError(
            f"The keypoints have shape {keypoints.shape}. "
            "Give (people, 17, 3): x, y and confidence, in COCO's order."
        )
    given = _are_given(keypoints)
    for person in np.flatnonzero(given.sum(axis=1) < MIN_GIVEN):
        raise RaybodyError(
            f"Person {person} has {given[person].sum()} keypoints with confidence above 0. "
            f"Give at least {MIN_GIVEN}."
        )
    keypoints = np.where(given[..., None], keypoints, 0)
    pixels, confidence = keypoints[..., :2], np.minimum(keypoints[..., 2], 1)
    rays = unproject(pixels, camera) if camera else _distant_camera_rays(pixels, confidence)
    has_camera = np.full(len(rays), camera is not None)
    return Observation(rays, confidence, np.zeros_like(confidence), has_camera)


def count_given(keypoints: Float[np.ndarray, "17 3"]) -> int:
    return int(_are_given(keypoints).sum())


def _are_given(keypoints: Float[np.ndarray, "*batch 3"]) -> Bool[np.ndarray, "*batch"]:
    return (keypoints[..., 2] > 0) & np.isfinite(keypoints).all(axis=-1)


def _distant_camera_rays(
    pixels: Float[np.ndarray, "people 17 2"], confidence: Float[np.ndarray, "people 17"]
) -> Float[np.ndarray, "people 17 3"]:
    """Rays for an unknown camera, taken to look straight at each person from some way off."""
    given = confidence[..., None] > 0
    centred = pixels - pixels.mean(axis=1, where=given, keepdims=True)
    radius = np.sqrt(2 * np.square(centred).mean(axis=(1, 2), where=given, keepdims=True))
    return np.insert(centred * _RADIUS_AT_DEPTH_ONE / np.maximum(radius, 1e-9), 2, 1, axis=-1)
