"""Widths read off a mask: along the body's height, and across each limb."""

import cv2
import numpy as np
from jaxtyping import Float

from raybody.geometry.rotations import unit
from raybody.geometry.skeletons import HIP_KEYPOINTS, KEYPOINT_BONES, SHOULDER_KEYPOINTS

Mask = Float[np.ndarray, "height width"]  # from 0 to 1

LEVELS = 64
PROFILE_SIZE = 4 * LEVELS
# Where limbs are measured: from one keypoint, towards another, and how far along.
_CUTS = (
    *((17, 18, share) for share in (-0.25, -0.1, 0.05, 0.2, 0.35, 0.5, 0.65, 0.8, 0.95, 1.1, 1.25)),
    *((hip, hip + 2, share) for hip in (11, 12) for share in (0.3, 0.55, 0.85)),
    *((knee, knee + 2, share) for knee in (13, 14) for share in (0.35, 0.8)),
    *((shoulder, shoulder + 2, share) for shoulder in (5, 6) for share in (0.45, 0.8)),
    *((elbow, elbow + 2, share) for elbow in (7, 8) for share in (0.3, 0.8)),
)
WIDTHS = 2 * len(_CUTS)
LIMB_SIZE = WIDTHS + len(KEYPOINT_BONES)
_STARTS, _ENDS, _SHARES = (np.array(column) for column in zip(*_CUTS, strict=True))
_REACH = 56  # pixels


def height_profile(mask: Mask) -> Float[np.ndarray, " profile"]:
    """For each level of a mask that fills its picture's height, in shares of that height:
    the unbroken width at the body's middle, the covered width, and both outer edges."""
    height, width = mask.shape
    trunk = mask[height // 5 : height // 2].sum(axis=0) ** 2 + 1e-9
    middle = int(np.clip(round(trunk @ np.arange(width) / trunk.sum()), 1, width - 1))
    halves = mask[:, middle - 1 :: -1], mask[:, middle:]
    unbroken = sum(np.minimum.accumulate(half, axis=1).sum(axis=1) for half in halves)
    left, right = (np.maximum.accumulate(half[:, ::-1], axis=1).sum(axis=1) for half in halves)
    rows = np.stack([unbroken, mask.sum(axis=1), left, right], axis=1).astype(np.float32)
    return cv2.resize(rows, (4, LEVELS), interpolation=cv2.INTER_AREA).T.ravel() / height


def limb_widths(mask: Mask, keypoints: Float[np.ndarray, "17 2"]) -> Float[np.ndarray, " limb"]:
    """How far the mask reaches to each side of the bones, then their lengths, in pixels."""
    middles = [keypoints[pair].mean(axis=0) for pair in (SHOULDER_KEYPOINTS, HIP_KEYPOINTS)]
    points = np.vstack([keypoints, middles]).clip(-1e4, 1e4)
    along = points[_ENDS] - points[_STARTS]
    centres = points[_STARTS] + _SHARES[:, None] * along
    steps = np.multiply.outer((1, -1), np.arange(_REACH) + 0.5)[..., None]
    places = centres[:, None, None] + steps * (unit(along)[:, ::-1] * (1, -1))[:, None, None]
    x, y = np.moveaxis(places.reshape(-1, _REACH, 2).astype(np.float32), -1, 0)
    lines = cv2.remap(mask.astype(np.float32), x, y, cv2.INTER_LINEAR)
    lengths = np.linalg.norm(np.diff(points[np.array(KEYPOINT_BONES)], axis=1)[:, 0], axis=-1)
    return np.concatenate([np.minimum.accumulate(lines, axis=1).sum(axis=1), lengths.clip(0, 150)])


def profile_of_mask(mask: np.ndarray) -> Float[np.ndarray, " profile"]:
    """Of a whole person's boolean mask, which must not be empty."""
    x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
    rows = 4 * LEVELS
    size = max(round(width * rows / height), 2), rows
    fitted = cv2.resize(
        mask[y : y + height, x : x + width].astype(np.float32), size, interpolation=cv2.INTER_AREA
    )
    return height_profile(fitted) * (width * rows / height / size[0])
