"""How true keypoints look once a detector, or a person, has marked them in a picture."""

import numpy as np
from jaxtyping import Bool, Float

from raybody.geometry.skeletons import (
    FACE_KEYPOINTS,
    HIP_KEYPOINTS,
    LIMB_KEYPOINTS,
    MIRRORED_KEYPOINTS,
)
from raybody.pose.observation import Observation, keypoint_error_m

Keypoints = Float[np.ndarray, "people 17 3"]
Flags = Bool[np.ndarray, " people"]

_ARMS_AND_LEGS = [7, 8, 9, 10, 13, 14, 15, 16]
_SWAPS = ((np.arange(13, 17), 0.035), (np.arange(7, 11), 0.01), (np.arange(5, 17), 0.015))
# BlazePose's depth along each bone is a share of the truth, plus noise. The shares were measured
# on renders. The noise is up to twice what renders show, because photos are harder.
_DEPTH_BONES = (
    (11, 12, 1.0), (11, 5, 0.5), (5, 6, 0.86), (5, 7, 0.41), (6, 8, 0.41), (7, 9, 0.53),
    (8, 10, 0.53), (11, 13, 0.57), (12, 14, 0.57), (13, 15, 0.55), (14, 16, 0.55),
)  # fmt: skip
_DEPTH_NOISE_M = 0.062


def observe(keypoints: Keypoints, is_labelled: Flags, rng: np.random.Generator) -> Observation:
    """Labelled keypoints all claim to be sure, and come with no depth and often no camera."""
    count, labelled = len(keypoints), is_labelled[:, None]
    mean_peak = rng.uniform(0.35, 0.85, (count, 1))
    confidence = np.where(labelled, 1.0, rng.normal(mean_peak, 0.15, (count, 17)).clip(0.1, 0.95))
    label_noise_m = rng.triangular(0, 0.026, 0.034, (count, 1)) * (rng.random((count, 1)) > 0.15)
    detected = 0.85 * keypoint_error_m(confidence)[..., None] * rng.standard_t(5, (count, 17, 2))
    marked = label_noise_m[..., None] * rng.normal(size=(count, 17, 2))
    offsets_m = np.where(labelled[..., None], marked, detected.clip(-0.6, 0.6))
    # A face's points stray together.
    offsets_m[:, FACE_KEYPOINTS] = 0.3 * offsets_m[:, FACE_KEYPOINTS] + 0.5 * offsets_m[:, :1]
    offsets_m[~is_labelled, HIP_KEYPOINTS] += rng.normal(0, 0.02, (count, 1, 2))[~is_labelled]
    rays = keypoints + np.pad(offsets_m, ((0, 0), (0, 0), (0, 1)))
    depth_m = _guessed_depth(keypoints[..., 2], rng) * (~labelled & (rng.random((count, 1)) < 0.85))
    for points, share in _SWAPS:
        swapped = np.flatnonzero(rng.random(count) < np.where(is_labelled, 0.05, 1) * share)[
            :, None
        ]
        rays[swapped, points] = rays[swapped, MIRRORED_KEYPOINTS[points]]
    confidence[_missing(keypoints, is_labelled, rng)] = 0
    return Observation(rays, confidence, depth_m, ~is_labelled | (rng.random(count) < 0.4))


def _missing(
    keypoints: Keypoints, is_labelled: Flags, rng: np.random.Generator
) -> Bool[np.ndarray, "people 17"]:
    count, y = len(keypoints), keypoints[..., 1]
    photo_ends = y.max(axis=1) - np.ptp(y, axis=1) * rng.uniform(0, 0.85, count)
    is_cut_off = rng.random(count) < np.where(is_labelled, 0.05, 0.3)
    missing = (y > photo_ends[:, None]) & is_cut_off[:, None]
    missing |= rng.random(y.shape) < rng.choice([0, 0.15], (count, 1), p=(0.85, 0.15))
    hidden_limbs = np.flatnonzero(rng.random(count) < 0.35)[:, None]
    missing[hidden_limbs, rng.choice(_ARMS_AND_LEGS, (len(hidden_limbs), 2))] = True
    is_faceless = rng.random(count) < np.where(is_labelled, 0.75, 0.04)
    missing[is_faceless & (missing[:, LIMB_KEYPOINTS].sum(axis=1) < 6), FACE_KEYPOINTS] = True
    missing[(~missing).sum(axis=1) < 3] = False
    return missing


def _guessed_depth(
    true: Float[np.ndarray, "people 17"], rng: np.random.Generator
) -> Float[np.ndarray, "people 17"]:
    count, guess = len(true), np.zeros_like(true)
    noise = rng.normal(0, _DEPTH_NOISE_M, true.shape) * rng.uniform(1, 2, (count, 1))
    for start, end, share in _DEPTH_BONES:
        guess[:, end] = guess[:, start] + share * (true[:, end] - true[:, start]) + noise[:, end]
    guess[:, 15:] += 0.07  # it leans every shin away from the camera
    head = guess[:, 5:7].mean(axis=1) - true[:, 5:7].mean(axis=1) + noise[:, 0]
    guess[:, FACE_KEYPOINTS] = true[:, FACE_KEYPOINTS] + head[:, None] + noise[:, 1:6] / 3
    return guess - guess[:, HIP_KEYPOINTS].mean(axis=1, keepdims=True)
