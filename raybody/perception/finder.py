"""The first stage: photos to boxes."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from jaxtyping import Float

from raybody.geometry.boxes import area, clipped, intersection_over_union, size_of
from raybody.geometry.crops import BEYOND_PHOTO, Pyramid
from raybody.io.images import Pixels
from raybody.perception.framing import FINDER_STRIDE, expit

GLANCE_PIXELS, LOOK_PIXELS = 128 * 192, 288 * 384
LEAST_SCORE = 0.2
_SIDE_MULTIPLE, _LONGEST_SIDE = 32, 4096
_USUAL_ASPECTS, _NEAR_ASPECT = (16 / 9, 7 / 5, 1, 5 / 7, 9 / 16), 0.17
_MOST_ENLARGEMENT, _CLEAR_PX = 3, 200
_SAME_BOX_IOU, _VOTING_IOU = 0.65, 0.75
_VOTES_AT_ONCE = 32  # boxes; all of a crowd's would take much memory


@dataclass(frozen=True)
class Boxes:
    """Of one photo, surest first."""

    corners: Float[np.ndarray, "boxes 4"]
    scores: Float[np.ndarray, " boxes"]

    def where(self, rows: np.ndarray | slice) -> "Boxes":
        return Boxes(self.corners[rows], self.scores[rows])


def find_boxes(
    network: Callable[..., Any], photos: Sequence[Pyramid], pixels: float
) -> list[Boxes]:
    """Each photo is shown with about this many pixels, and those of one shape in one batch."""
    shown = [_shown(photo, pixels) for photo in photos]
    by_shape, found = defaultdict(list), {}
    for number, (picture, _) in enumerate(shown):
        by_shape[picture.shape].append(number)
    for numbers in by_shape.values():
        logits, reaches = network(np.stack([shown[number][0] for number in numbers]))
        for row, number in enumerate(numbers):
            boxes = _boxes_of(logits[row], reaches[row])
            corners = clipped(boxes.corners * np.tile(shown[number][1], 2), photos[number].bounds)
            found[number] = Boxes(corners, boxes.scores).where(size_of(corners).min(axis=1) > 1)
    return [found[number] for number in range(len(photos))]


def clearness(boxes: Float[np.ndarray, "*batch 4"]) -> Float[np.ndarray, "*batch"]:
    """Up to 1, for a box so large that more pixels would not help the networks."""
    return (size_of(boxes).max(axis=-1) / _CLEAR_PX).clip(1e-3, 1)


def merged(first: Boxes, second: Boxes) -> Boxes:
    return _distinct(
        np.concatenate([first.corners, second.corners]),
        np.concatenate([first.scores, second.scores]),
    )


def scale_at(photo: Pyramid, pixels: float) -> float:
    """How many of the finder's pixels one of the photo's spans."""
    fitting = np.sqrt(pixels / area(photo.bounds))
    return float(min(fitting, _MOST_ENLARGEMENT, _LONGEST_SIDE / photo.bounds.max()))


def _canvas(pixels: float, aspect: float) -> tuple[int, int]:
    """Its width and height. Most photos share a few, for which the network is compiled."""
    nearest = min(_USUAL_ASPECTS, key=lambda usual: abs(math.log(usual / aspect)))
    if abs(math.log(nearest / aspect)) < _NEAR_ASPECT:
        aspect = nearest
    width, height = (math.sqrt(pixels * ratio) / _SIDE_MULTIPLE for ratio in (aspect, 1 / aspect))
    return _SIDE_MULTIPLE * max(round(width), 1), _SIDE_MULTIPLE * max(round(height), 1)


# Of the finder's input, for photos of a camera's proportions.
USUAL_SHAPES = {
    (1, *_canvas(pixels, aspect)[::-1], 3)
    for pixels in (GLANCE_PIXELS, LOOK_PIXELS)
    for aspect in _USUAL_ASPECTS
}


def _shown(photo: Pyramid, pixels: float) -> tuple[Pixels, Float[np.ndarray, " 2"]]:
    """The picture, and how many of the photo's pixels one of its own spans."""
    wanted = photo.bounds[2:] * scale_at(photo, pixels)
    canvas = np.array(_canvas(wanted.prod(), wanted[0] / wanted[1]))
    is_strip = min(wanted) < _SIDE_MULTIPLE  # which keeps its scale
    size = np.minimum(wanted, canvas) if is_strip else np.round(wanted * (canvas / wanted).min())
    width, height = np.maximum(size, 1).astype(int).tolist()
    picture = np.full((canvas[1], canvas[0], 3), BEYOND_PHOTO, np.uint8)
    cv2.resize(photo.at_least(width), (width, height), picture[:height, :width])
    return picture, photo.bounds[2:] / (width, height)


def _boxes_of(
    logits: Float[np.ndarray, "rows columns"], reaches: Float[np.ndarray, "rows columns 4"]
) -> Boxes:
    scores = expit(logits)
    rows, columns = np.nonzero(scores > LEAST_SCORE)
    cells, reach = FINDER_STRIDE * (np.column_stack([columns, rows]) + 0.5), reaches[rows, columns]
    return _distinct(np.hstack([cells - reach[:, :2], cells + reach[:, 2:]]), scores[rows, columns])


def _distinct(corners: Float[np.ndarray, "boxes 4"], scores: Float[np.ndarray, " boxes"]) -> Boxes:
    """Non-maximum suppression, in which the boxes that nearly agree are averaged."""
    if not len(scores):
        return Boxes(corners, scores)
    rectangles = np.hstack([corners[:, :2], size_of(corners)])
    kept = np.array(cv2.dnn.NMSBoxes(rectangles.tolist(), scores.tolist(), 0, _SAME_BOX_IOU), int)
    means = []
    for some in np.array_split(kept, math.ceil(len(kept) / _VOTES_AT_ONCE)):
        votes = scores * (intersection_over_union(corners[some, None], corners) > _VOTING_IOU)
        means.append(votes @ corners / votes.sum(axis=1, keepdims=True))
    return Boxes(np.vstack(means), scores[kept])
