"""Boxes as x1, y1, x2, y2, over any batch axes."""

import numpy as np
from jaxtyping import Bool, Float

Box = Float[np.ndarray, " 4"]
Boxes = Float[np.ndarray, "*batch 4"]


def area(boxes: Boxes) -> Float[np.ndarray, "*batch"]:
    return np.prod(np.maximum(boxes[..., 2:] - boxes[..., :2], 0), axis=-1)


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


def clipped(box: Box, bounds: Box) -> Box:
    return box.clip(np.tile(bounds[:2], 2), np.tile(bounds[2:], 2))
