"""How the person network is shown a box. Training and prediction share this."""

from enum import IntEnum

import numpy as np
from jaxtyping import Float

from raybody.geometry.boxes import Box, centre_of, size_of
from raybody.geometry.crops import scaling
from raybody.geometry.skeletons import POINT_NAMES

WIDTH, HEIGHT = CROP_SIZE = 144, 192
HEATMAP_STRIDE, FINDER_STRIDE = 4, 8
POINTS = len(POINT_NAMES)
_MARGIN = 1.16


class State(IntEnum):
    VISIBLE = 0
    HIDDEN = 1
    OUTSIDE = 2  # the photo


def frame_box(box: Box) -> tuple[Float[np.ndarray, "3 3"], Float[np.ndarray, " 2"]]:
    """`image_from_crop`, and the shares of the crop's width and height that the box fills."""
    size = np.maximum(size_of(box), 1)
    scale = _MARGIN * np.max(size / CROP_SIZE)
    span = scale * np.array(CROP_SIZE)
    return scaling(scale, centre_of(box) - span / 2), (size / span).astype(np.float32)


def expit(logits: np.ndarray | float) -> np.ndarray:
    """As scipy's, which would take a quarter of the start-up to import."""
    return 0.5 + 0.5 * np.tanh(logits / 2)
