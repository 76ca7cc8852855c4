"""Boxes that the user brings, in place of the finder's."""

import numpy as np
from jaxtyping import Bool, Float
from numpy.typing import ArrayLike

from raybody.errors import RaybodyError
from raybody.geometry.boxes import clipped, size_of

MAX_BOXES = 10_000
_SMALLEST_PX = 4
_FORM = "Give (boxes, 4): x1, y1, x2, y2 in the upright photo's pixels."


def checked_boxes(
    boxes: ArrayLike, photo_size: tuple[int, int]
) -> tuple[Float[np.ndarray, "boxes 4"], Bool[np.ndarray, " boxes"]]:
    """Cut to the photo, and whether each is large enough to hold a body."""
    try:
        given = np.asarray(boxes, np.float64)
    except (TypeError, ValueError) as error:
        raise RaybodyError(f"The boxes are not a table of numbers. {_FORM}") from error
    if given.size and given.shape[1:] != (4,):
        raise RaybodyError(f"The boxes have shape {given.shape}. {_FORM}")
    given = given.reshape(-1, 4)
    if len(given) > MAX_BOXES:
        raise RaybodyError(f"There are {len(given)} boxes. Give at most {MAX_BOXES} for a photo.")
    faults = {
        "is not four numbers": ~np.isfinite(given).all(axis=1),
        "ends before it starts": (size_of(np.nan_to_num(given)) < 0).any(axis=1),
        "lies outside the photo of {} x {} pixels".format(*photo_size): (
            (given[:, :2] >= photo_size) | (given[:, 2:] < 0)
        ).any(axis=1),
    }
    for fault, is_faulty in faults.items():
        for number in np.flatnonzero(is_faulty):
            raise RaybodyError(f"Box {number}, {given[number].tolist()}, {fault}. {_FORM}")
    corners = clipped(given, np.array([0, 0, *photo_size]))
    return corners, size_of(corners).min(axis=1) >= _SMALLEST_PX
