"""The second stage: boxes to sightings, which hold all that the 3D stages know of a person."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import batched, islice
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from raybody.geometry.boxes import Box, box_of_mask, clipped, contains, size_of
from raybody.geometry.crops import Pyramid, inverse, resample, transform
from raybody.geometry.skeletons import KEYPOINT_BONES, LIMB_KEYPOINTS
from raybody.perception.finder import Boxes, clearness
from raybody.perception.framing import CROP_SIZE, State, expit, frame_box

_CROPS_AT_ONCE = 256
# Of the first twelve of KEYPOINT_BONES, on the mean body, as an average view foreshortens them.
_BONES_SEEN_M = 0.86 * np.array([0.29, 0.25] * 2 + [0.42, 0.41] * 2 + [0.28, 0.16, 0.5, 0.5])
_BONES = np.array(KEYPOINT_BONES[: len(_BONES_SEEN_M)]).T
_HALF_SURE_M = 0.12 * np.log(2)
_HIDDEN_ABOVE = 0.2  # hidden joints are rare, so this is where both kinds are called equally well


@dataclass(frozen=True, eq=False)
class Sighting:
    """Positions count from the photo's corner, in its full-size pixels."""

    photo: Pyramid
    box: Box
    box_score: float  # the finder's, or 1 for a box that was given
    is_body: float  # that the box holds enough of a human body
    points: Float[np.ndarray, "23 2"]
    spreads_px: Float[np.ndarray, " 23"]  # each point's typical distance from the truth
    states: Float[np.ndarray, "23 3"]  # how likely each State is
    depths_m: Float[np.ndarray, " 23"]  # behind the hips
    bmi: float
    image_from_crop: Float[np.ndarray, "3 3"]
    mask_logits: Float[np.ndarray, "192 144"]
    heatmap_logits: Float[np.ndarray, "23 48 36"]

    @cached_property
    def is_in_photo(self) -> Bool[np.ndarray, " 23"]:
        return contains(self.photo.bounds, self.points)

    @property
    def is_hidden(self) -> Bool[np.ndarray, " 23"]:
        """Behind something or somebody, or outside the photo."""
        return (self.states[:, State.VISIBLE] < 1 - _HIDDEN_ABOVE) | ~self.is_in_photo

    @cached_property
    def pixels_per_m(self) -> float:
        """From the lengths of the surest bones, for an average adult."""
        starts, ends = _BONES
        lengths = np.linalg.norm(self.points[starts] - self.points[ends], axis=1)
        weights = 1 / (self.spreads_px[starts] + self.spreads_px[ends])
        return max(float(weights @ lengths / (weights @ _BONES_SEEN_M)), 1e-3)

    @cached_property
    def confidence(self) -> Float[np.ndarray, " 23"]:
        return confidence_of(self.spreads_px / self.pixels_per_m)

    @cached_property
    def score(self) -> float:
        """That this is a person, and the keypoints are theirs. It is a logistic regression."""
        logit = (
            math.log(self.box_score)
            + 10.5 * sureness_of(self.confidence)
            + 0.3 * math.log(max(self.is_body, 1e-3))
            + 0.9 * math.log(clearness(self.box))
            - 4.7
        )
        return float(expit(logit))

    def boxed_by_mask(self) -> "Sighting":
        """The mask fits a person more closely than the finder's box does."""
        corners = box_of_mask(self.mask_logits > 0).reshape(2, 2)
        box = clipped(transform(self.image_from_crop, corners).ravel(), self.photo.bounds)
        return replace(self, box=box) if (size_of(box) > size_of(self.box) / 4).all() else self

    def mask(
        self, image_from_mask: Float[np.ndarray, "3 3"], width_height: tuple[int, int]
    ) -> Float[np.ndarray, "height width"]:
        """How likely each pixel of any picture is to show this person."""
        crop_from_mask = inverse(self.image_from_crop) @ image_from_mask
        return resample(expit(self.mask_logits), crop_from_mask, width_height)


def confidence_of(error_m: Float[np.ndarray, "*batch"]) -> Float[np.ndarray, "*batch"]:
    """From 1 for a keypoint that is just in its place, towards 0. `error_m_of` is its inverse."""
    return 0.5 ** (error_m / _HALF_SURE_M)


def sureness_of(confidence: Float[np.ndarray, "*batch points"]) -> Float[np.ndarray, "*batch"]:
    """Of the better half of the limb joints, so that being cut off does not count."""
    return np.sort(confidence[..., LIMB_KEYPOINTS])[..., 6:].mean(axis=-1)


def error_m_of(confidence: Float[np.ndarray, "*batch"]) -> Float[np.ndarray, "*batch"]:
    return -_HALF_SURE_M * np.log2(np.maximum(confidence, 1e-3))


def sight(
    network: Callable[..., Any], photos: Sequence[Pyramid], found: Sequence[Boxes]
) -> list[list[Sighting]]:
    """One for each box of each photo, in order, whatever the box holds."""
    wanted = [
        (photo, box, score)
        for photo, boxes in zip(photos, found, strict=True)
        for box, score in zip(boxes.corners, boxes.scores.tolist(), strict=True)
    ]
    sightings = (
        sighting
        for some in batched(wanted, _CROPS_AT_ONCE, strict=False)
        for sighting in _sight_all(network, some)
    )
    return [list(islice(sightings, len(boxes.scores))) for boxes in found]


def _sight_all(
    network: Callable[..., Any], wanted: Sequence[tuple[Pyramid, Box, float]]
) -> list[Sighting]:
    photos, boxes, scores = zip(*wanted, strict=True)
    affines, fills = zip(*map(frame_box, boxes), strict=True)
    crops = [photo.crop(own, CROP_SIZE) for photo, own in zip(photos, affines, strict=True)]
    seen = network(np.stack(crops), np.stack(fills))
    odds, is_body = np.exp(seen.state_logits), expit(seen.body_logit).tolist()
    return [
        Sighting(
            photo=photos[row],
            box=boxes[row],
            box_score=scores[row],
            is_body=is_body[row],
            points=transform(image_from_crop, seen.points[row]),
            spreads_px=image_from_crop[0, 0] * np.exp(seen.log_spreads[row]),
            states=odds[row] / odds[row].sum(axis=1, keepdims=True),
            depths_m=seen.depths_m[row].astype(np.float64),
            bmi=float(np.exp(seen.log_bmi[row])),
            image_from_crop=image_from_crop,
            mask_logits=seen.mask_logits[row],
            heatmap_logits=seen.heatmap_logits[row],
        )
        for row, image_from_crop in enumerate(affines)
    ]
