"""The default network's inputs: a picture of a person's mask and skeleton, and their widths."""

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from raybody.detection.blazepose import Landmarks, expit
from raybody.detection.crops import Pyramid, box_mask, resample
from raybody.geometry.boxes import contains
from raybody.geometry.crops import inverse, transform
from raybody.geometry.skeletons import KEYPOINT_BONES
from raybody.shape.widths import LIMB_SIZE, limb_widths

HEIGHT, WIDTH = 128, 96
MEASURES = LIMB_SIZE + 5 * 17

_CROP_SIZE = 144  # of which the silhouette is the middle: crops have wide margins
_OUTSIDE_PHOTO = 64


def image_from_upright(landmarks: Landmarks, height: int, width: int) -> Float[np.ndarray, "3 3"]:
    """The affine map to the photo from a picture that the upright person nearly fills."""
    size = round(_CROP_SIZE * height / HEIGHT)
    middle = np.array([[1, 0, (size - width) / 2], [0, 1, (size - height) / 2], [0, 0, 1]])
    return landmarks.aligned_crop.image_from_crop(size) @ middle


def upright_mask(
    photo: Pyramid, landmarks: Landmarks, height: int, width: int
) -> Float[np.ndarray, "height width"]:
    image_from_mask = image_from_upright(landmarks, height, width)
    crop_from_mask = inverse(landmarks.image_from_crop) @ image_from_mask
    mask = resample(expit(landmarks.mask_logits), crop_from_mask, (width, height))
    return mask * box_mask(photo.bounds, image_from_mask, (width, height))


def silhouette_inputs(
    photo: Pyramid, landmarks: Landmarks
) -> tuple[UInt8[np.ndarray, "2 128 96"], Float[np.ndarray, " measures"]]:
    """Channel 0 is the mask. Channel 1 has the bones, and grey where the photo ends."""
    image_from_input = image_from_upright(landmarks, HEIGHT, WIDTH)
    fine_mask = upright_mask(photo, landmarks, 2 * HEIGHT, 2 * WIDTH)
    points = transform(inverse(image_from_input), landmarks.keypoints)
    bones = np.zeros((HEIGHT, WIDTH), np.uint8)
    sixteenths = np.round(16 * points).clip(-1e5, 1e5).astype(int).tolist()
    for start, end in KEYPOINT_BONES:
        brightness = 255 * min(landmarks.confidence[start], landmarks.confidence[end])
        cv2.line(bones, sixteenths[start], sixteenths[end], (brightness,), 1, cv2.LINE_AA, shift=4)
    inside = box_mask(photo.bounds, image_from_input, (WIDTH, HEIGHT))
    mask = 255 * cv2.resize(fine_mask, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)
    picture = np.stack([mask.astype(np.uint8), np.where(inside, bones, _OUTSIDE_PHOTO)])
    measures = [
        limb_widths(fine_mask, 2 * points) / 20,
        (points / (WIDTH, HEIGHT)).clip(-1, 2).ravel(),
        landmarks.confidence,
        contains(photo.bounds, landmarks.keypoints),
        abs(landmarks.depth_m),
    ]
    return picture, np.concatenate(measures, dtype=np.float32)
