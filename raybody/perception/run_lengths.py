"""A person's mask in COCO's run-length encoding, at the photo's full size."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float
from pycocotools import mask as coco_masks

from raybody.geometry.boxes import Box, clipped
from raybody.geometry.crops import scaling
from raybody.records.person import Mask

# How likely each pixel of a picture is to show the person, given its map to the photo and its size.
Likelihood = Callable[[Float[np.ndarray, "3 3"], tuple[int, int]], Float[np.ndarray, "rows cols"]]

_COLUMNS_AT_ONCE = 256  # so that a photo of 200 megapixels needs little memory


def encoded_mask(likelihood: Likelihood, box: Box, photo_size: tuple[int, int]) -> Mask:
    """Nothing outside the box belongs to the person."""
    width, height = photo_size
    left, top, right, bottom = clipped(box, np.array([0, 0, width, height])).round().astype(int)
    edges = [np.empty(0, int)]  # places at which a run ends, counted down one column after another
    for start in range(left, right, _COLUMNS_AT_ONCE) if bottom > top else ():
        size = min(_COLUMNS_AT_ONCE, right - start), bottom - top
        inside = likelihood(scaling(1, np.array([start, top])), size) > 0.5
        columns, rows = np.nonzero(np.diff(inside.T, prepend=False, append=False))
        edges.append((start + columns) * height + top + rows)
    # A run that goes on from the foot of one column to the head of the next has no edge there.
    places, repeats = np.unique(np.concatenate(edges), return_counts=True)
    places = places[(repeats == 1) & (places < width * height)]
    counts = np.diff(places, prepend=0, append=width * height).tolist()
    encoded = coco_masks.frPyObjects({"size": [height, width], "counts": counts}, height, width)
    return {"size": [height, width], "counts": encoded["counts"].decode()}
