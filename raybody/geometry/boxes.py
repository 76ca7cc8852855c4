"""Boxes as x1, y1, x2, y2, over any batch axes."""

import cv2
import numpy as np
from jaxtyping import Bool, Float

from raybody.geometry.skeletons import FACE_KEYPOINTS, HIP_KEYPOINTS, SHOULDER_KEYPOINTS

Box = Float[np.ndarray, " 4"]
Boxes = Float[np.ndarray, "*batch 4"]


def area(boxes: Boxes) -> Float[np.ndarray, "*batch"]:
    sides = np.maximum(boxes[..., 2:] - boxes[..., :2], 0)
    return sides[..., 0] * sides[..., 1]


def centre_of(boxes: Boxes) -> Float[np.ndarray, "*batch 2"]:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def size_of(boxes: Boxes) -> Float[np.ndarray, "*batch 2"]:
    return boxes[..., 2:] - boxes[..., :2]


def box_around(centre: Float[np.ndarray, "*batch 2"], size: np.ndarray | float) -> Boxes:
    return np.concatenate([centre - size / 2, centre + size / 2], axis=-1)


def shared_area(first: Boxes, second: Boxes) -> Float[np.ndarray, "*batch"]:
    top_left = np.maximum(first[..., :2], second[..., :2])
    bottom_right = np.minimum(first[..., 2:], second[..., 2:])
    return area(np.concatenate([top_left, bottom_right], axis=-1))


def intersection_over_union(first: Boxes, second: Boxes) -> Float[np.ndarray, "*batch"]:
    shared = shared_area(first, second)
    return shared / np.maximum(area(first) + area(second) - shared, 1e-12)


def bounding_box(points: Float[np.ndarray, "*batch points 2"]) -> Boxes:
    return np.concatenate([points.min(axis=-2), points.max(axis=-2)], axis=-1)


def contains(box: Box, points: Float[np.ndarray, "*batch 2"]) -> Bool[np.ndarray, "*batch"]:
    return np.logical_and.reduce((points >= box[:2]) & (points <= box[2:]), axis=-1)


def clipped(boxes: Boxes, bounds: Box) -> Boxes:
    return np.minimum(np.maximum(boxes, bounds[[0, 1, 0, 1]]), bounds[[2, 3, 2, 3]])


def box_of_mask(mask: Bool[np.ndarray, "height width"]) -> Box:
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return np.array([x, y, x + width, y + height], float)


def box_around_joints(
    keypoints: Float[np.ndarray, "17 2"], is_given: Bool[np.ndarray, " 17"]
) -> Box:
    """With room for flesh, and for the head where no point of the face is given."""
    points = keypoints[is_given]
    trunk = np.r_[SHOULDER_KEYPOINTS, HIP_KEYPOINTS]
    if is_given[trunk].all() and not is_given[FACE_KEYPOINTS].any():
        shoulders, hips = keypoints[trunk].reshape(2, 2, 2).mean(axis=1)
        points = np.vstack([points, shoulders + 0.42 * (shoulders - hips)])
    box = bounding_box(points)
    return box + (0.07 * size_of(box).max() + 1) * np.array([-1, -1, 1, 1])
