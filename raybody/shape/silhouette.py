"""The shape network's input: a person's mask and skeleton, upright and at a standard size."""

import cv2
import numpy as np
from jaxtyping import UInt8
from scipy.special import expit

from raybody.detection.blazepose import Landmarks
from raybody.geometry.crops import Pyramid, box_mask, resample, transform
from raybody.geometry.skeletons import KEYPOINT_BONES

HEIGHT, WIDTH = 128, 96
Silhouette = UInt8[np.ndarray, "2 128 96"]

_CROP_SIZE = 144  # of which the silhouette is the middle: crops have wide margins
_OUTSIDE_PHOTO = 64


def draw_silhouette(photo: Pyramid, landmarks: Landmarks) -> Silhouette:
    """Channel 0 is the mask. Channel 1 has the bones, and grey where the photo ends."""
    image_from_input = landmarks.aligned_crop.image_from_crop(_CROP_SIZE) @ np.array(
        [[1, 0, (_CROP_SIZE - WIDTH) / 2], [0, 1, (_CROP_SIZE - HEIGHT) / 2], [0, 0, 1]]
    )
    crop_from_input = np.linalg.pinv(landmarks.image_from_crop) @ image_from_input
    mask = 255 * resample(expit(landmarks.mask_logits), crop_from_input, (WIDTH, HEIGHT))
    bones = np.zeros((HEIGHT, WIDTH), np.uint8)
    points = transform(np.linalg.pinv(image_from_input), landmarks.keypoints)
    sixteenths = np.round(16 * points).clip(-1e5, 1e5).astype(int).tolist()
    for start, end in KEYPOINT_BONES:
        brightness = 255 * min(landmarks.confidence[start], landmarks.confidence[end])
        cv2.line(bones, sixteenths[start], sixteenths[end], (brightness,), 1, cv2.LINE_AA, shift=4)
    inside = box_mask(photo.bounds, image_from_input, (WIDTH, HEIGHT))
    return np.stack([(mask * inside).astype(np.uint8), np.where(inside, bones, _OUTSIDE_PHOTO)])
