"""Boxes of all the people in a photo."""

from dataclasses import dataclass

import cv2
import numpy as np

from raybody.detection.pretrained import DETR
from raybody.geometry.boxes import Box, intersection_over_union
from raybody.io.images import Pixels
from raybody.runtime import Runtime

# How much of a photo DETR sees, at the same cost for every aspect ratio.
CLOSE_LOOK_PIXELS, GLANCE_PIXELS = 384 * 544, 192 * 288
_MAX_SIDE = 1280
# Most of DETR's false people are small, so small boxes need a higher score. Set on COCO train2017.
_SIDES_PX, _MIN_SCORES = (28, 50, 110), (0.97, 0.94, 0.82)
_DOUBTFUL_MIN_SIDE_PX, _DOUBTFUL_MIN_SCORE, _DOUBTFUL_OVERLAP = 45, 0.5, 0.6


@dataclass(frozen=True)
class Candidate:
    box: Box  # in pixels
    score: float
    is_doubtful: bool = False  # a person only if something else confirms it


class PersonDetector:
    def __init__(self, runtime: Runtime) -> None:
        self._network = DETR.load(runtime)

    def __call__(self, image: Pixels, pixels: int = CLOSE_LOOK_PIXELS) -> list[Candidate]:
        """Surest first, and the doubtful ones last."""
        scores, shares = (output[0] for output in self._network(_resized(image, pixels)[None]))
        centres, sizes = shares[:, :2], shares[:, 2:]
        corners = np.hstack([centres - sizes / 2, centres + sizes / 2]).clip(0, 1)
        boxes = corners.astype(np.float64) * np.tile(image.shape[1::-1], 2)
        # Sizes as DETR saw them, so that the photo's resolution does not change who is found.
        sides = np.max(boxes[:, 2:] - boxes[:, :2], axis=1) * np.sqrt(pixels / image[..., 0].size)
        is_believed = (sides >= _SIDES_PX[0]) & (scores >= np.interp(sides, _SIDES_PX, _MIN_SCORES))
        kept: list[int] = []
        for index in sorted(np.flatnonzero(is_believed), key=lambda index: -scores[index]):
            most_overlap = 0.7 if scores[index] > 0.95 else 0.45
            if not np.any(intersection_over_union(boxes[kept], boxes[index]) > most_overlap):
                kept.append(int(index))
        candidates = [Candidate(boxes[index], float(scores[index])) for index in kept]
        is_possible = (sides >= _DOUBTFUL_MIN_SIDE_PX) & (scores >= _DOUBTFUL_MIN_SCORE)
        for index in sorted(np.flatnonzero(is_possible), key=lambda index: -scores[index]):
            if not np.any(intersection_over_union(boxes[kept], boxes[index]) > _DOUBTFUL_OVERLAP):
                kept.append(int(index))
                candidates.append(Candidate(boxes[index], float(scores[index]), is_doubtful=True))
        return candidates


def _resized(image: Pixels, pixels: int) -> Pixels:
    size = np.array(image.shape[1::-1])
    scale = np.sqrt(pixels / size.prod())
    # Whole cells of the backbone: few distinct shapes, for each of which the runtime compiles anew.
    width, height = (np.round(size * scale / 32) * 32).clip(64, _MAX_SIDE).astype(int).tolist()
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    return cv2.resize(image, (width, height), interpolation=method)
