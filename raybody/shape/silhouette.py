"""The default network's inputs: a picture of a person's mask and skeleton, and their widths."""

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from raybody.geometry.crops import box_mask, inverse, scaling, transform
from raybody.geometry.skeletons import KEYPOINT_BONES, KEYPOINTS
from raybody.perception.sighting import Sighting
from raybody.shape.upright import image_from_upright, upright_mask
from raybody.shape.widths import LIMB_SIZE, limb_widths

HEIGHT, WIDTH = 128, 96
MEASURES = LIMB_SIZE + 5 * 17

_OUTSIDE_PHOTO = 64


def silhouette_inputs(
    person: Sighting,
) -> tuple[UInt8[np.ndarray, "2 128 96"], Float[np.ndarray, " measures"]]:
    """Channel 0 is the mask. Channel 1 has the bones, and grey where the photo ends."""
    image_from_input, fine_mask, points = _framed(person)
    confidence = person.confidence[KEYPOINTS]
    bones = np.zeros((HEIGHT, WIDTH), np.uint8)
    sixteenths = np.round(16 * (points - 0.5)).clip(-1e5, 1e5).astype(int).tolist()
    for start, end in KEYPOINT_BONES:
        brightness = 255 * min(confidence[start], confidence[end])
        cv2.line(bones, sixteenths[start], sixteenths[end], (brightness,), 1, cv2.LINE_AA, shift=4)
    inside = box_mask(person.photo.bounds, image_from_input, (WIDTH, HEIGHT))
    mask = 255 * cv2.resize(fine_mask, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)
    picture = np.stack([mask.astype(np.uint8), np.where(inside, bones, _OUTSIDE_PHOTO)])
    measures = [
        _widths(fine_mask, points),
        (points / (WIDTH, HEIGHT)).clip(-1, 2).ravel(),
        confidence,
        person.is_in_photo[KEYPOINTS],
        abs(person.depths_m[KEYPOINTS]),
    ]
    return picture, np.concatenate(measures, dtype=np.float32)


def widths_of(person: Sighting) -> Float[np.ndarray, " limb"]:
    """The first of the measures."""
    _, fine_mask, points = _framed(person)
    return _widths(fine_mask, points)


def _framed(person: Sighting) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The input's map to the photo, the mask at twice its size, and the keypoints in it."""
    image_from_input = image_from_upright(person, HEIGHT, WIDTH)
    fine_mask = upright_mask(person, image_from_input @ scaling(0.5), 2 * HEIGHT, 2 * WIDTH)
    points = transform(inverse(image_from_input), person.points[KEYPOINTS])
    return image_from_input, fine_mask, points


def _widths(fine_mask: np.ndarray, points: np.ndarray) -> Float[np.ndarray, " limb"]:
    return limb_widths(fine_mask, 2 * points - 0.5) / 20
