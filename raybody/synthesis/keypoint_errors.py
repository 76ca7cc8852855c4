"""How true keypoints look once a detector, or a person, has marked them in a picture."""

import numpy as np
from jaxtyping import Bool, Float

from raybody.geometry.skeletons import (
    FACE_KEYPOINTS,
    HIP_KEYPOINTS,
    KEYPOINTS,
    LIMB_KEYPOINTS,
    MIRRORED_POINTS,
)
from raybody.perception.sighting import confidence_of
from raybody.pose.observation import Observation

Points = Float[np.ndarray, "people 23 3"]
Flags = Bool[np.ndarray, " people"]
PointFlags = Bool[np.ndarray, "people 23"]

_FEET = slice(KEYPOINTS.stop, None)
_ARMS_AND_LEGS = [7, 8, 9, 10, 13, 14, 15, 16]
# Left and right are confused in the legs and feet, in the arms, or everywhere below the face.
_SWAPS = ((np.arange(13, 23), 0.02), (np.arange(7, 11), 0.005), (np.arange(5, 23), 0.008))
# The person network's median error on a visible point of COCO train2017. The feet are a guess.
_ERRORS_M = np.array(
    [0.017] * 5 + [0.027] * 2 + [0.03] * 4 + [0.045] * 2 + [0.034] * 4 + [0.045] * 6
)
_MEDIAN_OF_UNIT_NORMAL_2D = 1.18
# Its depths were taught by renders alone, so on photos they are taken to be up to three times
# as noisy as they are there, and to fall short.
_DEPTH_NOISE_M = 0.035
_DEPTH_BONES = (
    (11, 12), (11, 5), (5, 6), (5, 7), (6, 8), (7, 9), (8, 10), (11, 13), (12, 14), (13, 15),
    (14, 16), (5, 0), (0, 1), (0, 2), (0, 3), (0, 4), (15, 17), (17, 18), (15, 19), (16, 20),
    (20, 21), (16, 22),
)  # fmt: skip


def observe(points: Points, is_labelled: Flags, rng: np.random.Generator) -> Observation:
    """Labelled keypoints all claim to be sure, and come with no depth and often no camera."""
    count, labelled = len(points), is_labelled[:, None]
    below_m = _below_the_photo(points, is_labelled, rng)
    spread_m = _spreads(below_m, rng)
    confidence = np.where(labelled, 1.0, confidence_of(spread_m).clip(0.01))
    # The network knows its own error only roughly.
    error_m = spread_m * np.exp(
        rng.normal(0, 0.25, (count, 1)) + rng.normal(0, 0.3, spread_m.shape)
    )
    detected = error_m[..., None] / _MEDIAN_OF_UNIT_NORMAL_2D * rng.normal(size=(count, 23, 2))
    label_noise_m = rng.triangular(0, 0.026, 0.034, (count, 1)) * (rng.random((count, 1)) > 0.15)
    marked = label_noise_m[..., None] * rng.normal(size=(count, 23, 2))
    offsets_m = np.where(labelled[..., None], marked, detected.clip(-0.6, 0.6))
    # The points of a face, and of a foot, stray together.
    offsets_m[:, FACE_KEYPOINTS] = 0.5 * offsets_m[:, FACE_KEYPOINTS] + 0.6 * offsets_m[:, :1]
    offsets_m[:, _FEET] = 0.7 * offsets_m[:, _FEET] + offsets_m[:, 15:17].repeat(3, axis=1)
    offsets_m[~is_labelled, HIP_KEYPOINTS] += rng.normal(0, 0.02, (count, 1, 2))[~is_labelled]
    rays = points + np.pad(offsets_m, ((0, 0), (0, 0), (0, 1)))
    has_depth = ~labelled & (rng.random((count, 1)) < 0.92)
    depth_m = _guessed_depth(points[..., 2], spread_m, rng) * has_depth
    for group, share in _SWAPS:
        swapped = np.flatnonzero(rng.random(count) < np.where(is_labelled, 0.05, 1) * share)
        for values in (rays, depth_m):
            values[swapped[:, None], group] = values[swapped[:, None], MIRRORED_POINTS[group]]
    confidence[_missing(below_m > 0, is_labelled, rng)] = 0
    return Observation(rays, confidence, depth_m, ~is_labelled | (rng.random(count) < 0.4))


def _below_the_photo(
    points: Points, is_labelled: Flags, rng: np.random.Generator
) -> Float[np.ndarray, "people 23"]:
    count, y = len(points), points[..., 1]
    photo_ends = y.max(axis=1) - np.ptp(y, axis=1) * rng.uniform(0, 0.85, count)
    is_cut_off = rng.random(count) < np.where(is_labelled, 0.05, 0.3)
    return np.maximum(y - photo_ends[:, None], 0) * is_cut_off[:, None]


def _spreads(
    below_m: Float[np.ndarray, "people 23"], rng: np.random.Generator
) -> Float[np.ndarray, "people 23"]:
    count = len(below_m)
    difficulty = np.exp(rng.normal(-0.15, 0.4, (count, 1)) + rng.normal(0, 0.25, below_m.shape))
    is_hidden = rng.random(below_m.shape) < rng.choice([0.03, 0.25], (count, 1))
    spread_m = _ERRORS_M * difficulty * np.where(is_hidden, rng.uniform(1.1, 3, is_hidden.shape), 1)
    return spread_m + (below_m > 0) * (0.04 + 0.25 * below_m)


def _missing(is_below: PointFlags, is_labelled: Flags, rng: np.random.Generator) -> PointFlags:
    count = len(is_below)
    missing = rng.random(is_below.shape) < rng.choice([0, 0.15], (count, 1), p=(0.85, 0.15))
    hidden_limbs = np.flatnonzero(rng.random(count) < 0.35)[:, None]
    missing[hidden_limbs, rng.choice(_ARMS_AND_LEGS, (len(hidden_limbs), 2))] = True
    is_faceless = (rng.random(count) < 0.75) & (missing[:, LIMB_KEYPOINTS].sum(axis=1) < 6)
    missing[is_faceless & ~is_below[:, LIMB_KEYPOINTS].any(axis=1), FACE_KEYPOINTS] = True
    missing &= is_labelled[:, None]  # the network has an answer for every point
    missing |= is_below & (is_labelled | (rng.random(count) < 0.5))[:, None]
    missing[(~missing[:, KEYPOINTS]).sum(axis=1) < 3] = False
    missing[is_labelled | (rng.random(count) < 0.15), _FEET] = True
    return missing


def _guessed_depth(
    true: Float[np.ndarray, "people 23"],
    spread_m: Float[np.ndarray, "people 23"],
    rng: np.random.Generator,
) -> Float[np.ndarray, "people 23"]:
    count, guess = len(true), np.zeros_like(true)
    foreignness = rng.random((count, 1)) ** 1.3
    noise = rng.normal(size=true.shape) * np.hypot(
        _DEPTH_NOISE_M * (1 + 2 * foreignness), spread_m / 2
    )
    noise[:, 1:5] /= 3
    noise[:, _FEET] /= 1.5
    shares = rng.normal(0.92 - 0.35 * foreignness, 0.1 + 0.2 * foreignness, true.shape)
    for start, end in _DEPTH_BONES:
        along = shares[:, end] * (true[:, end] - true[:, start])
        guess[:, end] = guess[:, start] + along + noise[:, end]
    return guess - guess[:, HIP_KEYPOINTS].mean(axis=1, keepdims=True)
