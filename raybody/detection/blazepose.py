"""BlazePose (Bazarevsky et al., 2020): a detector, and landmarks with a mask for a crop."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from jaxtyping import Float

from raybody.detection.crops import Crop, Pyramid
from raybody.detection.pretrained import POSE_DETECTOR, POSE_LANDMARKS
from raybody.geometry.boxes import Box, bounding_box, intersection_over_union
from raybody.geometry.crops import transform
from raybody.geometry.skeletons import MIRRORED_KEYPOINTS
from raybody.runtime import Runtime

CROP_SIZE = 256
_DETECTOR_SIZE = 224
HEATMAP_STRIDE = 4
_COCO_LANDMARKS = np.array([0, 2, 5, 7, 8, 11, 12, 13, 14, 15, 16, 23, 24, 25, 26, 27, 28])
_CROP_LANDMARKS = [33, 34]
_WINDOW = np.arange(-3, 4)


@dataclass(frozen=True, eq=False)
class Landmarks:
    """What BlazePose saw in one crop. Points are in the photo's pixels."""

    keypoints: Float[np.ndarray, "17 2"]
    confidence: Float[np.ndarray, " 17"]  # heatmap peaks, which beat BlazePose's own `visibility`
    depth_m: Float[np.ndarray, " 17"]  # behind the hips; rough, but it sees shading and overlap
    presence: float
    aligned_crop: Crop  # how it would frame this person
    image_from_crop: Float[np.ndarray, "3 3"]
    mask_logits: Float[np.ndarray, "256 256"]  # in the crop
    heatmap_logits: Float[np.ndarray, "64 64 17"]  # in the crop

    @cached_property
    def mask_box(self) -> Box:
        inside = self.mask_logits[::2, ::2] > 0
        rows = np.flatnonzero(inside.any(axis=1))
        ends = inside[rows].argmax(axis=1), len(inside) - 1 - inside[rows, ::-1].argmax(axis=1)
        outline = np.stack([np.concatenate(ends), np.tile(rows, 2)], axis=1)
        points = transform(self.image_from_crop, 2.0 * outline)
        return bounding_box(points if len(points) else self.keypoints)


class LandmarkFinder:
    def __init__(self, runtime: Runtime) -> None:
        self._network = POSE_LANDMARKS.load(runtime)

    def __call__(self, photo: Pyramid, crop: Crop, focus: Box | None = None) -> Landmarks:
        image_from_crop = crop.image_from_crop(CROP_SIZE)
        pixels = photo.sample(image_from_crop, CROP_SIZE, cv2.BORDER_REPLICATE, focus)
        values, presence, mask, heatmaps, metres = (o[0] for o in self._network(pixels[None]))
        points = values.reshape(-1, 5)[:, :2].astype(np.float64)
        order = _COCO_LANDMARKS[MIRRORED_KEYPOINTS] if crop.mirrored else _COCO_LANDMARKS
        heatmaps = heatmaps.take(order, axis=-1)
        keypoints, peaks = _snap_to_heatmaps(points[order], heatmaps)
        centre, top = transform(image_from_crop, points[_CROP_LANDMARKS])
        return Landmarks(
            keypoints=transform(image_from_crop, keypoints),
            confidence=peaks,
            depth_m=metres.reshape(-1, 3)[order, 2].astype(np.float64),
            presence=float(presence[0]),
            aligned_crop=Crop(centre, top, crop.mirrored),
            image_from_crop=image_from_crop,
            mask_logits=mask[..., 0],
            heatmap_logits=heatmaps,
        )


class CropProposer:
    """BlazePose's own detector. It is quick, but needs a large person and usually a face."""

    def __init__(self, runtime: Runtime) -> None:
        self._network = POSE_DETECTOR.load(runtime)
        self._anchors = np.concatenate([_anchors(8, 2), _anchors(16, 2), _anchors(32, 6)])

    def __call__(
        self, photo: Pyramid, region: Box, min_score: float, focus: Box | None = None
    ) -> list[tuple[Crop, float]]:
        """A crop and its score for each person in a box of the photo, surest first."""
        scale = np.max(region[2:] - region[:2]) / _DETECTOR_SIZE
        x, y = (region[:2] + region[2:] - scale * _DETECTOR_SIZE) / 2
        image_from_input = np.array([[scale, 0, x], [0, scale, y], [0, 0, 1]])
        pixels = photo.sample(image_from_input, _DETECTOR_SIZE, cv2.BORDER_CONSTANT, focus)
        values, logits = (output[0] for output in self._network(pixels[None]))
        found = expit(logits[:, 0]) >= min_score
        scores, values = expit(logits[found, 0]), values[found].reshape(-1, 6, 2)
        centres = self._anchors[found] + values[:, 0]
        faces = np.hstack([centres - values[:, 1] / 2, centres + values[:, 1] / 2])
        points = transform(image_from_input, self._anchors[found, None] + values[:, 2:4])
        crops = []
        while scores.any():
            best = scores.argmax()
            same = intersection_over_union(faces, faces[best]) > 0.3
            same[best] = True
            crop = Crop(*np.average(points[same], axis=0, weights=scores[same]))
            crops.append((crop, float(scores[best])))
            scores[same] = 0
        return crops


def expit(logits: np.ndarray) -> np.ndarray:
    """As scipy's, which would take a quarter of the start-up to import."""
    return 0.5 + 0.5 * np.tanh(logits / 2)


def _anchors(stride: int, per_cell: int) -> Float[np.ndarray, "anchors 2"]:
    centres = np.arange(stride / 2, _DETECTOR_SIZE, stride)
    return np.stack(np.meshgrid(centres, centres), axis=-1).reshape(-1, 2).repeat(per_cell, axis=0)


def _snap_to_heatmaps(
    points: Float[np.ndarray, "points 2"], logits: Float[np.ndarray, "64 64 points"]
) -> tuple[Float[np.ndarray, "points 2"], Float[np.ndarray, " points"]]:
    """Move each point to the centroid of the heat around it, where that has a clear peak."""
    cells = (points // HEATMAP_STRIDE).astype(int)[..., None] + _WINDOW
    inside = cells.clip(0, len(logits) - 1)
    heat = expit(
        logits[inside[:, 1, :, None], inside[:, :1], np.arange(len(points))[:, None, None]]
    )
    heat = heat * (cells == inside)[:, 1, :, None] * (cells == inside)[:, :1]
    peaks = heat.max(axis=(1, 2)).astype(np.float64)
    profiles = np.stack([heat.sum(axis=1), heat.sum(axis=2)], axis=1) + 1e-12
    centroids = HEATMAP_STRIDE * np.average(cells, axis=-1, weights=profiles)
    return np.where(peaks[:, None] >= 0.5, centroids, points), peaks
