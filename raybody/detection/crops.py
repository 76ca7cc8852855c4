"""Square, rotated crops, as BlazePose takes them. Pixels' middles lie at whole numbers."""

from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Float, UInt8

_MARGIN = 1.25


@dataclass(frozen=True)
class Crop:
    """BlazePose's framing: centred on the hips, and turned so that `top` is straight above them.

    `top` lies on the circle that holds the whole body. Both are in the photo's pixels.
    """

    centre: Float[np.ndarray, " 2"]
    top: Float[np.ndarray, " 2"]
    mirrored: bool = False

    @property
    def side(self) -> float:
        return 2 * _MARGIN * float(np.linalg.norm(self.top - self.centre))

    def image_from_crop(self, size: int) -> Float[np.ndarray, "3 3"]:
        """The affine map from the pixels of a crop of `size` to the photo's."""
        down_x, down_y = ((self.centre - self.top) * (2 * _MARGIN / size)).tolist()
        right_x, right_y = (-down_y, down_x) if self.mirrored else (down_y, -down_x)
        affine = np.array([[right_x, down_x, 0], [right_y, down_y, 0], [0, 0, 1]])
        affine[:2, 2] = self.centre - (size / 2 * (right_x + down_x), size / 2 * (right_y + down_y))
        return affine


def resample(
    source: np.ndarray,
    source_from_target: Float[np.ndarray, "3 3"],
    width_height: tuple[int, int],
    border: int = cv2.BORDER_CONSTANT,
) -> np.ndarray:
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(
        source, source_from_target[:2], width_height, flags=flags, borderMode=border
    )


def box_mask(
    box: Float[np.ndarray, " 4"],
    image_from_crop: Float[np.ndarray, "3 3"],
    width_height: tuple[int, int],
) -> UInt8[np.ndarray, "height width"]:
    """One for the crop's pixels that lie in a box of the photo, and zero for the others."""
    dot_from_crop = image_from_crop[:2].copy()
    dot_from_crop[:, 2] -= (box[:2] + box[2:]) / 2
    dot_from_crop /= (box[2:] - box[:2])[:, None]
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(np.ones((1, 1), np.uint8), dot_from_crop, width_height, flags=flags)


class Pyramid:
    """A photo with its halvings, made on demand, so that crops of large people do not alias."""

    def __init__(self, image: np.ndarray) -> None:
        self.image = image
        self.bounds = np.array([0.0, 0.0, image.shape[1], image.shape[0]])
        self._levels = [image]

    def sample(
        self,
        image_from_crop: Float[np.ndarray, "3 3"],
        size: int,
        border: int,
        focus: Float[np.ndarray, " 4"] | None = None,
    ) -> np.ndarray:
        """Everything outside the box `focus` turns grey."""
        pixels = resample(*self._level_for(image_from_crop), (size, size), border)
        if focus is None:
            return pixels
        inside = cv2.blur(255 * box_mask(focus, image_from_crop, (size, size)), (7, 7))
        inside = cv2.cvtColor(inside, cv2.COLOR_GRAY2RGB)
        return cv2.addWeighted(
            cv2.multiply(pixels, inside, scale=1 / 255), 1, inside, -128 / 255, 128
        )

    def _level_for(self, image_from_crop: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shrink = np.linalg.norm(image_from_crop[:2, 0])
        level = int(np.log2(max(float(shrink), 1.0)))
        while len(self._levels) <= level:
            self._levels.append(cv2.pyrDown(self._levels[-1]))
        return self._levels[level], np.diag([0.5**level, 0.5**level, 1]) @ image_from_crop
