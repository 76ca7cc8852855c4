"""What each shape architecture is shown of a person."""

from collections.abc import Callable

import numpy as np
from jaxtyping import UInt8

from raybody.geometry.boxes import bounding_box, centre_of, size_of
from raybody.geometry.crops import scaling
from raybody.geometry.skeletons import LIMB_KEYPOINTS
from raybody.perception.sighting import Sighting
from raybody.runtime import Runtime
from raybody.shape.image_features import dinov2_on, image_features
from raybody.shape.silhouette import silhouette_inputs

PHOTO_SIZE = 224
_MARGIN = 1.65  # from the shoulders and ankles, to the head and feet with room to shift


def photo_inputs(person: Sighting) -> tuple[UInt8[np.ndarray, "3 224 224"]]:
    """Framed by the limb keypoints, which every data set has."""
    box = bounding_box(person.points[LIMB_KEYPOINTS])
    side = _MARGIN * max(size_of(box).max(), 8)
    image_from_crop = scaling(side / PHOTO_SIZE, centre_of(box) - side * np.array([0.5, 0.54]))
    pixels = person.photo.crop(image_from_crop, (PHOTO_SIZE, PHOTO_SIZE), beyond=0)
    return (pixels.transpose(2, 0, 1),)


SHAPE_INPUTS: dict[str, Callable[[Sighting], tuple[np.ndarray, ...]]] = {
    "silhouette-cnn": silhouette_inputs,
    "resnet50": photo_inputs,
    "dinov2-linear": lambda person: (image_features(dinov2_on(Runtime(threads=1)), person),),
}
