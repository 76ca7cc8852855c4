"""Boxes of all the people in a photo."""

import cv2
import numpy as np
from jaxtyping import Float

from raybody.detection.pretrained import DETR
from raybody.geometry.boxes import intersection_over_union
from raybody.images import Pixels
from raybody.runtime import Runtime

_PIXELS = 384 * 544  # the same cost for every aspect ratio
_MAX_SIDE = 1280
_DUPLICATE_IOU = 0.7


class PersonDetector:
    def __init__(self, runtime: Runtime) -> None:
        self._network = DETR.load(runtime)

    def __call__(
        self, image: Pixels, min_score: float
    ) -> tuple[Float[np.ndarray, "people 4"], Float[np.ndarray, " people"]]:
        """Boxes in pixels and their scores, surest first."""
        scores, shares = (output[0] for output in self._network(resize_for_detr(image)[None]))
        centres, sizes = shares[:, :2], shares[:, 2:]
        corners = np.hstack([centres - sizes / 2, centres + sizes / 2]).clip(0, 1)
        boxes = corners.astype(np.float64) * np.tile(image.shape[1::-1], 2)
        kept: list[int] = []
        for index in np.argsort(-scores)[: np.sum(scores >= min_score)]:
            if not np.any(intersection_over_union(boxes[kept], boxes[index]) > _DUPLICATE_IOU):
                kept.append(index)
        return boxes[kept], scores[kept]


def resize_for_detr(image: Pixels) -> Pixels:
    size = np.array(image.shape[1::-1])
    scale = np.sqrt(_PIXELS / size.prod())
    # Whole cells of the backbone: few distinct shapes, for each of which the runtime compiles anew.
    width, height = (np.round(size * scale / 32) * 32).clip(64, _MAX_SIDE).astype(int).tolist()
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    return cv2.resize(image, (width, height), interpolation=method)
