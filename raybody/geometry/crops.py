"""Affine maps between pictures, whose pixels' corners lie at whole numbers."""

import cv2
import numpy as np
from jaxtyping import Float, UInt8

BEYOND_PHOTO = 118


def transform(
    affine: Float[np.ndarray, "3 3"], points: Float[np.ndarray, "*batch 2"]
) -> Float[np.ndarray, "*batch 2"]:
    return points @ affine[:2, :2].T + affine[:2, 2]


def inverse(affine: Float[np.ndarray, "3 3"]) -> Float[np.ndarray, "3 3"]:
    """That of a crop with no size maps everything to the origin."""
    return np.concatenate([cv2.invertAffineTransform(affine[:2]), affine[2:]])


def scaling(
    scale: float | Float[np.ndarray, " 2"], shift: float | Float[np.ndarray, " 2"] = 0.0
) -> Float[np.ndarray, "3 3"]:
    """The affine map that scales, and then shifts."""
    affine = np.eye(3)
    affine[[0, 1], [0, 1]], affine[:2, 2] = scale, shift
    return affine


def _between_centres(affine: Float[np.ndarray, "3 3"]) -> Float[np.ndarray, "3 3"]:
    """For OpenCV, whose pixels have their middles, and not their corners, at whole numbers."""
    return scaling(1, -0.5) @ affine @ scaling(1, 0.5)


def resample(
    source: np.ndarray,
    source_from_target: Float[np.ndarray, "3 3"],
    width_height: tuple[int, int],
    beyond: int = 0,
) -> np.ndarray:
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(
        source,
        _between_centres(source_from_target)[:2],
        width_height,
        flags=flags,
        borderValue=(beyond,) * 3,
    )


def box_mask(
    box: Float[np.ndarray, " 4"],
    image_from_crop: Float[np.ndarray, "3 3"],
    width_height: tuple[int, int],
) -> UInt8[np.ndarray, "height width"]:
    """One for the crop's pixels that lie in a box of the photo, and zero for the others."""
    dot_from_crop = (image_from_crop @ scaling(1, 0.5))[:2]
    dot_from_crop[:, 2] -= (box[:2] + box[2:]) / 2
    dot_from_crop /= (box[2:] - box[:2])[:, None]
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(np.ones((1, 1), np.uint8), dot_from_crop, width_height, flags=flags)


class Pyramid:
    """A photo with its halvings, made on demand, so that crops of large people do not alias."""

    def __init__(self, image: np.ndarray, size: tuple[int, int] | None = None) -> None:
        """Positions are those of a photo of `size`, of which `image` may be a smaller copy."""
        self.image = image
        self.bounds = np.array([0.0, 0.0, *(size or image.shape[1::-1])])
        self._levels = [image]

    def at_least(self, width: float) -> np.ndarray:
        """The smallest halving that is this wide, or else the image."""
        return self._levels[self._level_for(self.image.shape[1] / width)]

    def crop(
        self,
        image_from_crop: Float[np.ndarray, "3 3"],
        width_height: tuple[int, int],
        beyond: int = BEYOND_PHOTO,
    ) -> UInt8[np.ndarray, "height width 3"]:
        first_from_crop = scaling(self.image.shape[1::-1] / self.bounds[2:]) @ image_from_crop
        level = self._level_for(np.hypot(*first_from_crop[:2, 0]))
        level_from_crop = scaling(0.5**level) @ first_from_crop
        return resample(self._levels[level], level_from_crop, width_height, beyond)

    def _level_for(self, shrink: float) -> int:
        level = int(np.log2(np.clip(shrink, 1, min(self.image.shape[:2]))))
        while len(self._levels) <= level:
            self._levels.append(cv2.resize(self._levels[-1], None, fx=0.5, fy=0.5))
        return level
