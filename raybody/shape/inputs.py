"""What each shape architecture is shown of a person."""

from collections.abc import Callable

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from raybody.detection.blazepose import Landmarks
from raybody.detection.crops import Pyramid
from raybody.geometry.boxes import bounding_box
from raybody.geometry.skeletons import LIMB_KEYPOINTS
from raybody.shape.silhouette import silhouette_inputs

PHOTO_SIZE = 224
_MARGIN = 1.65  # from the shoulders and ankles, to the head and feet with room to shift


def crop_photo(
    photo: Pyramid, limb_keypoints: Float[np.ndarray, "points 2"], shift: np.ndarray | float = 0.0
) -> UInt8[np.ndarray, "3 224 224"]:
    """Framed by limb keypoints, which every data set has. `shift` is in shares of the side."""
    box = bounding_box(limb_keypoints)
    side = _MARGIN * max(np.max(box[2:] - box[:2]), 8)
    x, y = (box[:2] + box[2:]) / 2 + side * (np.array([-0.5, -0.54]) + shift)
    scale = side / PHOTO_SIZE
    image_from_crop = np.array([[scale, 0, x], [0, scale, y], [0, 0, 1]])
    return photo.sample(image_from_crop, PHOTO_SIZE, cv2.BORDER_CONSTANT).transpose(2, 0, 1)


SHAPE_INPUTS: dict[str, Callable[[Pyramid, Landmarks], tuple[np.ndarray, ...]]] = {
    "silhouette-cnn": silhouette_inputs,
    "resnet50": lambda photo, landmarks: (crop_photo(photo, landmarks.keypoints[LIMB_KEYPOINTS]),),
}
