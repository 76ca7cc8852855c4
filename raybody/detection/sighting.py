"""The people that the front end saw in a photo, and the way back to the photo's own pixels."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np
from jaxtyping import Float

from raybody.detection.blazepose import Landmarks, expit
from raybody.detection.crops import Pyramid
from raybody.detection.front_end import Detection, FrontEnd
from raybody.geometry.boxes import Box, Boxes
from raybody.geometry.camera import Camera
from raybody.geometry.crops import inverse, resample, scaling
from raybody.geometry.skeletons import MIRRORED_KEYPOINTS
from raybody.io.images import Photo, Pixels


@dataclass(frozen=True)
class Sighting:
    """The pretrained networks are not symmetric. A photo and its mirror image are both shown to
    them the same way round, so that they give the same body."""

    photo: Photo
    shown: Pyramid
    is_flipped: bool
    detections: list[Detection]  # in the pixels that were shown

    @classmethod
    def of(cls, photo: Photo, detect: Callable[[Pyramid], list[Detection]]) -> "Sighting":
        is_flipped = _is_brighter_on_the_left(photo.pixels)
        shown = Pyramid(cv2.flip(photo.pixels, 1) if is_flipped else photo.pixels)
        return cls(photo, shown, is_flipped, detect(shown))

    @classmethod
    def of_boxes(cls, photo: Photo, boxes: Boxes, front_end: FrontEnd) -> "Sighting":
        """The boxes are in the photo's own pixels."""
        empty = cls.of(photo, lambda _: [])
        corners = np.sort(empty._corners_as_shown(boxes.reshape(-1, 2, 2)), axis=1)
        return replace(empty, detections=front_end.people_in(empty.shown, corners.reshape(-1, 4)))

    @property
    def landmarks(self) -> list[Landmarks]:
        return [found.landmarks for found in self.detections]

    @property
    def focal_px(self) -> float:
        return Camera.for_image(*self.photo.size, self.photo.focal_px).focal_px

    @property
    def shown_camera(self) -> Camera:
        width, height = self.photo.size
        centre = (np.array([width / 2 - self.is_flipped, height / 2]) + 0.5) / self._scales - 0.5
        return Camera(self.focal_px / self._scales.mean(), tuple(centre))

    def points_in_photo(
        self, shown: Float[np.ndarray, "*batch 2"]
    ) -> Float[np.ndarray, "*batch 2"]:
        return self._corners_in_photo(shown + 0.5) - 0.5

    def keypoints_as_shown(
        self, given: Float[np.ndarray, "people 17 3"]
    ) -> Float[np.ndarray, "people 17 3"]:
        shown = np.dstack([self._corners_as_shown(given[..., :2] + 0.5) - 0.5, given[..., 2]])
        return shown[:, MIRRORED_KEYPOINTS] if self.is_flipped else shown

    def mask(
        self, person: int, image_from_mask: Float[np.ndarray, "3 3"], width_height: tuple[int, int]
    ) -> Float[np.ndarray, "height width"]:
        """How likely each pixel of any picture is to show this person."""
        landmarks = self.detections[person].landmarks
        origin, diagonal = self._corners_as_shown(np.array([[0, 0], [1, 1]]))
        shown_from_image = scaling(diagonal - origin, origin)
        # BlazePose's maps count from the middles of pixels.
        shown_from_crop = scaling(1, 0.5) @ landmarks.image_from_crop @ scaling(1, -0.5)
        crop_from_mask = inverse(shown_from_crop) @ shown_from_image @ image_from_mask
        return resample(expit(landmarks.mask_logits), crop_from_mask, width_height)

    def box_in_photo(self, shown: Box) -> Box:
        return np.sort(self._corners_in_photo(shown.reshape(2, 2)), axis=0).ravel()

    def _corners_in_photo(self, shown: np.ndarray) -> np.ndarray:
        scaled = shown * self._scales
        return scaled * (-1, 1) + (self.photo.size[0], 0) if self.is_flipped else scaled

    def _corners_as_shown(self, corners: np.ndarray) -> np.ndarray:
        flipped = corners * (-1, 1) + (self.photo.size[0], 0) if self.is_flipped else corners
        return flipped / self._scales

    @property
    def _scales(self) -> Float[np.ndarray, " 2"]:
        return self.photo.size / self.shown.bounds[2:]


def _is_brighter_on_the_left(pixels: Pixels) -> bool:
    rows, half = pixels[:: len(pixels) // 64 + 1], pixels.shape[1] // 2
    return bool(rows[:, :half].sum() > rows[:, pixels.shape[1] - half :].sum())
