"""COCO's object keypoint similarity, or OKS: https://cocodataset.org/#keypoints-eval"""

import numpy as np
from jaxtyping import Float

from raybody.geometry.boxes import Box, area

# How far COCO's labellers differ on each keypoint, in units of the person's size.
_SIGMAS = np.array([26, 25, 25, 35, 35, 79, 79, 72, 72, 62, 62, 107, 107, 87, 87, 89, 89]) / 1000
_SHARE_OF_BOX = 0.53  # that a person's mask typically fills


def keypoint_similarities(
    ours: Float[np.ndarray, "17 2"], true: Float[np.ndarray, "17 2"], area_px: float
) -> Float[np.ndarray, " 17"]:
    """The OKS is their mean over the labelled keypoints."""
    squares = np.sum((ours - true) ** 2, axis=-1)
    return np.exp(-squares / (2 * max(area_px, 1) * (2 * _SIGMAS) ** 2))


def typical_area(box: Box) -> float:
    return _SHARE_OF_BOX * float(area(box))
