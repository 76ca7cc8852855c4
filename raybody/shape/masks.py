"""Masks that the user brings, which must show one whole person, standing upright."""

import math
import os

import cv2
import numpy as np
from jaxtyping import Bool

from raybody.errors import ImageError
from raybody.io.images import load_image

Mask = Bool[np.ndarray, "height width"]
MaskInput = np.ndarray | str | os.PathLike[str]

_MIN_ROWS, _SPECK_SHARE = 32, 0.01
_MAX_LEAN_DEGREES = 30
# Rows of a mask that is 256 tall. Counted from the bottom, they hold the ankles and the knees.
_ROWS, _HEAD, _CHEST = 256, slice(10, 22), slice(56, 100)
# Set on renders. Those who pose to be measured are above 1.4, and so below 0.7 when turned over.
_MIN_TOP_HEAVINESS = 0.7
# Set on renders, in shares of the height: fronts are 0.25 wide or more, and sides 0.23 or less.
_BELOW_SHOULDERS, _WIDEST_FROM_THE_SIDE = (0.22, 0.30), 0.24
_LONGEST_CONTACTS = 0.08, 0.2, 0.25  # with the top, the bottom and a side
_MAX_GREY_SHARE = 0.1


def is_side_view(person: Mask) -> bool:
    _, y, _, height = cv2.boundingRect(person.astype(np.uint8))
    top, bottom = (y + round(share * height) for share in _BELOW_SHOULDERS)
    return bool(person[top:bottom].sum(axis=1).mean() < _WIDEST_FROM_THE_SIDE * height)


def is_cut_off(person: Mask) -> bool:
    """A tight crop touches the edges too, but only with the crown, the soles and the hands."""
    height = person.any(axis=1).sum()
    sides = max(person[:, 0].sum(), person[:, -1].sum())
    contacts = np.array([person[0].sum(), person[-1].sum(), sides])
    is_tight_crop = person[0].any() and person[-1].any()
    return bool((contacts > is_tight_crop * height * np.array(_LONGEST_CONTACTS)).any())


def checked_mask(mask: MaskInput, number: int) -> Mask:
    """Without specks, which would pass for the crown or the feet."""
    name = f"Mask {number}"
    if isinstance(mask, str | os.PathLike):
        name, mask = str(mask), _read_mask(mask)
    mask = np.asarray(mask)
    if mask.ndim != 2 or mask.dtype.kind not in "biuf" or not mask.size:
        raise ImageError(f"{name} has shape {mask.shape}. Give a list of 2D boolean arrays.")
    marked = (mask > mask.max() / 2).astype(np.uint8)
    if _is_mostly_true_at_edges(marked):
        raise ImageError(f"{name} is mostly True at its edges. Make the person True.")
    _, blobs, statistics, _ = cv2.connectedComponentsWithStats(marked)
    areas = statistics[1:, cv2.CC_STAT_AREA]
    person = np.isin(blobs, 1 + np.flatnonzero(areas > _SPECK_SHARE * areas.max(initial=0)))
    if (lean := _lean_degrees(person)) > _MAX_LEAN_DEGREES:
        raise ImageError(
            f"{name} is sideways or bent over, {lean:.0f} degrees from upright. "
            "Give a standing person, with the head at the top."
        )
    if person.any(axis=1).sum() < _MIN_ROWS:
        raise ImageError(f"{name} shows nobody who is {_MIN_ROWS} pixels tall or more.")
    if _top_heaviness(person) < _MIN_TOP_HEAVINESS:
        raise ImageError(
            f"{name} looks upside down or cut off. Give a standing person, with the head at the "
            "top, the hands below it and the ankles in sight."
        )
    return person


def _read_mask(path: str | os.PathLike[str]) -> Mask:
    """White on black, or the reverse."""
    try:
        grey = load_image(path).max(axis=2)
    except ImageError as error:
        raise ImageError(f"{path}: {error}") from error
    shades = (grey - grey.min()) / max(np.ptp(grey), 1)
    if np.mean(abs(shades - 0.5) < 0.35) > _MAX_GREY_SHARE:
        raise ImageError(f"{path} is not a mask in two shades. Give it as a photo.")
    return (shades > 0.5) ^ _is_mostly_true_at_edges(shades > 0.5)


def _is_mostly_true_at_edges(mask: np.ndarray) -> bool:
    return bool(np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]]).mean() > 0.5)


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
