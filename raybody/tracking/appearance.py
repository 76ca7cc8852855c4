"""A person's colours, which tell two people apart when their paths cross."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from raybody.geometry.skeletons import KEYPOINT
from raybody.io.images import Photo

Colours = Float[np.ndarray, "parts 3"]  # RGB, and NaN for a part that is out of sight

# Each part has both sides, so that taking left for right does not change it.
_PARTS = (
    (("left_shoulder", "right_hip"), ("right_shoulder", "left_hip")),
    (("left_shoulder", "left_elbow"), ("right_shoulder", "right_elbow")),
    (("left_hip", "left_knee"), ("right_hip", "right_knee")),
    (("left_knee", "left_ankle"), ("right_knee", "right_ankle")),
    (("left_ear", "right_eye"), ("right_ear", "left_eye")),
)
_ENDS = np.vectorize(KEYPOINT.get)(_PARTS)
_IMPORTANCE = np.array([3, 1, 2, 1, 0.5])
_ALONG = np.linspace(0.15, 0.85, 8)[:, None]
_MEMORY = 0.9
_UNKNOWN_GAP = 0.5
_PLAIN_GAP = 60  # in levels of 255
_OTHER_CLOTHES, _STRAY_SHARE = 1.5, 0.2


def colours_of(
    photo: Photo, keypoints: Float[np.ndarray, "17 2"], confidence: Float[np.ndarray, " 17"]
) -> Colours:
    height, width = photo.pixels.shape[:2]
    starts, ends = np.unstack(keypoints[_ENDS][..., None, :] * width / photo.size[0], axis=2)
    x, y = np.unstack((starts + _ALONG * (ends - starts)).round().astype(int), axis=-1)
    samples = photo.pixels[y.clip(0, height - 1), x.clip(0, width - 1)].mean(axis=2)
    weights = confidence[_ENDS].min(axis=-1, keepdims=True) ** 2
    with np.errstate(invalid="ignore"):
        return (weights * samples).sum(axis=1) / weights.sum(axis=1)


def remembered(before: Colours, now: Colours) -> Colours:
    mixed = _MEMORY * before + (1 - _MEMORY) * now
    return np.where(np.isnan(mixed), np.fmax(before, now), mixed)


def colour_gap(first: Colours, second: Colours) -> float:
    """0 for the same clothes, and over 1 for plainly other ones."""
    gaps = np.linalg.norm(first - second, axis=1) / _PLAIN_GAP
    shared = ~np.isnan(gaps)
    return np.average(gaps[shared], weights=_IMPORTANCE[shared]) if shared.any() else _UNKNOWN_GAP


def are_several_people(in_order: Sequence[Colours]) -> bool:
    """In frames of one video. One who turns can show other colours too, but not at a stroke."""
    if len(in_order) < 2:
        return False
    gaps = np.array([[colour_gap(first, second) for second in in_order] for first in in_order])
    strays = gaps[gaps.sum(axis=1).argmin()] > _OTHER_CLOTHES
    return bool(strays.mean() > _STRAY_SHARE and gaps.diagonal(1).max() > _OTHER_CLOTHES)
