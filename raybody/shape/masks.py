"""Masks that the user brings, which must show one whole person, standing upright."""

import math

import cv2
import numpy as np
from jaxtyping import Bool

from raybody.errors import ImageError

Mask = Bool[np.ndarray, "height width"]

_MIN_ROWS, _SPECK_SHARE = 32, 0.01
_MAX_LEAN_DEGREES = 30
# Rows of a mask that is 256 tall. Counted from the bottom, they hold the ankles and the knees.
_ROWS, _HEAD, _CHEST = 256, slice(10, 22), slice(56, 100)
# Set on renders. Those who pose to be measured are above 1.4, and so below 0.7 when turned over.
_MIN_TOP_HEAVINESS = 0.7


def checked_mask(mask: np.ndarray, number: int) -> Mask:
    """Without specks, which would pass for the crown or the feet."""
    mask = np.asarray(mask)
    if mask.ndim != 2 or mask.dtype.kind not in "biuf" or not mask.size:
        raise ImageError(f"Mask {number} has shape {mask.shape}. Give a list of 2D boolean arrays.")
    marked = (mask > mask.max() / 2).astype(np.uint8)
    border = np.concatenate([marked[0], marked[-1], marked[:, 0], marked[:, -1]])
    if border.mean() > 0.5:
        raise ImageError(f"Mask {number} is mostly True at its edges. Make the person True.")
    _, blobs, statistics, _ = cv2.connectedComponentsWithStats(marked)
    areas = statistics[1:, cv2.CC_STAT_AREA]
    person = np.isin(blobs, 1 + np.flatnonzero(areas > _SPECK_SHARE * areas.max(initial=0)))
    if (lean := _lean_degrees(person)) > _MAX_LEAN_DEGREES:
        raise ImageError(
            f"Mask {number} is sideways or bent over, {lean:.0f} degrees from upright. "
            "Give a standing person, with the head at the top."
        )
    if person.any(axis=1).sum() < _MIN_ROWS:
        raise ImageError(f"Mask {number} shows nobody who is {_MIN_ROWS} pixels tall or more.")
    if _top_heaviness(person) < _MIN_TOP_HEAVINESS:
        raise ImageError(
            f"Mask {number} looks upside down. Give a standing person, with the head at the top, "
            "the hands below it and the ankles in sight."
        )
    return person


def _lean_degrees(person: Mask) -> float:
    """Of the long axis, which stays vertical when the arms are stretched out."""
    moments = cv2.moments(person.astype(np.uint8))
    return abs(math.degrees(math.atan2(2 * moments["mu11"], moments["mu02"] - moments["mu20"]))) / 2


def _top_heaviness(person: Mask) -> float:
    """The head's thickness over the ankles', times the chest's over the knees'."""
    x, y, width, height = cv2.boundingRect(person.astype(np.uint8))
    cropped = person[y : y + height, x : x + width].astype(np.float32)
    size = max(round(width * _ROWS / height), 2), _ROWS
    fitted = cv2.resize(cropped, size, interpolation=cv2.INTER_AREA) > 0.5
    to_outline = cv2.distanceTransform(np.pad(fitted, 1).astype(np.uint8), cv2.DIST_L2, 5)
    thickness = to_outline[1:-1].max(axis=1) + 1e-3
    return math.prod(
        thickness[rows].mean() / thickness[::-1][rows].mean() for rows in (_HEAD, _CHEST)
    )
