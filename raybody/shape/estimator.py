"""Runs the shape networks of a weights folder, on detected people or on bare masks."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import cv2
import numpy as np

from raybody.body.population import prior
from raybody.detection.blazepose import Landmarks
from raybody.errors import ImageError
from raybody.geometry.crops import Pyramid
from raybody.runtime import Network, Runtime
from raybody.shape.estimate import ShapeEstimate
from raybody.shape.image_features import DINOV2, image_features
from raybody.shape.inputs import SHAPE_INPUTS
from raybody.shape.widths import profile_of_mask
from raybody.weights import Weights

Quality = Literal["default", "best"]

_IMAGE_SHARE = 0.4
_MIN_MASK_ROWS, _SPECK_SHARE = 32, 0.01


class ShapeEstimator:
    def __init__(self, weights: Weights, runtime: Runtime, quality: Quality) -> None:
        self._weights, self._runtime = weights, runtime
        self._inputs_of = SHAPE_INPUTS[weights.architecture("shape")]
        self._network = weights.load("shape", runtime)
        self._image_networks = None
        if quality == "best":
            self._image_networks = weights.load("image", runtime), DINOV2.load(runtime)

    def from_photo(self, photo: Pyramid, people: Sequence[Landmarks]) -> list[ShapeEstimate]:
        columns = zip(*(self._inputs_of(photo, landmarks) for landmarks in people), strict=True)
        means, evidence, *_ = self._network(*map(np.stack, columns))
        if self._image_networks:
            head, dinov2 = self._image_networks
            features = np.stack([image_features(dinov2, photo, landmarks) for landmarks in people])
            means = means + _IMAGE_SHARE * (head(features)[0] - means)
        return self._estimates(means, evidence)

    def from_masks(self, masks: Sequence[np.ndarray]) -> list[ShapeEstimate]:
        """Each is the mean over the mask and its mirror image."""
        checked = [_checked(mask, number) for number, mask in enumerate(masks)]
        profiles = [profile_of_mask(side) for mask in checked for side in (mask, mask[:, ::-1])]
        both = self._estimates(*self._mask_network(np.stack(profiles, dtype=np.float32)))
        return [
            ShapeEstimate(a.body, (a.mean + b.mean) / 2, (a.covariance + b.covariance) / 2)
            for a, b in zip(both[::2], both[1::2], strict=True)
        ]

    @cached_property
    def _mask_network(self) -> Network:
        return self._weights.load("masks", self._runtime)

    def _estimates(self, means: np.ndarray, evidence: np.ndarray) -> list[ShapeEstimate]:
        body, evidence = self._weights.body, evidence.astype(np.float64)
        covariances = np.linalg.inv(prior(body)[1] + evidence @ evidence.mT)
        pairs = zip(means.astype(np.float64), covariances, strict=True)
        return [ShapeEstimate(body, mean, covariance) for mean, covariance in pairs]


def _checked(mask: np.ndarray, number: int) -> np.ndarray:
    """Without specks, which would pass for the crown or the feet."""
    mask = np.asarray(mask)
    if mask.ndim != 2 or mask.dtype.kind not in "biuf" or not mask.size:
        raise ImageError(f"Mask {number} has shape {mask.shape}. Give a list of 2D boolean arrays.")
    person = (mask > mask.max() / 2).astype(np.uint8)
    border = np.concatenate([person[0], person[-1], person[:, 0], person[:, -1]])
    if border.mean() > 0.5:
        raise ImageError(f"Mask {number} is mostly True at its edges. Make the person True.")
    _, blobs, statistics, _ = cv2.connectedComponentsWithStats(person)
    areas = statistics[1:, cv2.CC_STAT_AREA]
    person = np.isin(blobs, 1 + np.flatnonzero(areas > _SPECK_SHARE * areas.max(initial=0)))
    if person.any(axis=1).sum() < _MIN_MASK_ROWS:
        raise ImageError(f"Mask {number} shows nobody who is {_MIN_MASK_ROWS} pixels tall or more.")
    return person
