"""Changes to a frame that move its subject's labels with its pixels."""

from dataclasses import replace

import cv2
import numpy as np
from jaxtyping import Bool, Float, UInt8

from raybody.geometry.boxes import (
    Box,
    bounding_box,
    box_around,
    box_of_mask,
    centre_of,
    contains,
    size_of,
)
from raybody.geometry.crops import Pyramid, inverse, resample, transform
from raybody.geometry.skeletons import HIP_KEYPOINTS, MIRRORED_POINTS, SHOULDER_KEYPOINTS
from raybody.io.images import Pixels
from raybody.perception.framing import State
from raybody.samples.truth import ONLY, Frame, TruePerson


def warped(
    frame: Frame, image_from_new: Float[np.ndarray, "3 3"], width_height: tuple[int, int]
) -> Frame:
    """A mirroring swaps the names of left and right. The box is that around the old one."""
    person, new_from_image = _subject(frame), inverse(image_from_new)
    (a, b), (c, d) = image_from_new[:2, :2].tolist()
    order = MIRRORED_POINTS if a * d < b * c else slice(None)
    corners = transform(new_from_image, person.box[[[0, 1], [2, 1], [2, 3], [0, 3]]])
    mask = person.mask
    moved = replace(
        person,
        box=bounding_box(corners),
        points=transform(new_from_image, person.points[order]),
        states=person.states[order],
        depths_m=person.depths_m[order],
        mask=mask if mask is None else resample(mask, image_from_new, width_height),
    )
    return Frame(Pyramid(frame.image).crop(image_from_new, width_height), moved, frame.label)


def covered(frame: Frame, cover: UInt8[np.ndarray, "height width"], pixels: Pixels) -> Frame:
    """With `pixels` in front, where `cover` is not zero."""
    person = _subject(frame)
    is_behind = contains(frame.bounds - (0, 0, 1e-6, 1e-6), person.points)
    x, y = person.points[is_behind].astype(int).T
    is_behind[is_behind] = cover[y, x] > 0
    person = with_state(person, is_behind & ~person.states[:, State.OUTSIDE], State.HIDDEN)
    mask = None if person.mask is None else np.where(cover, 0, person.mask)
    image = cv2.copyTo(pixels, cover, frame.image.copy())
    return replace(frame, image=image, subject=replace(person, mask=mask))


def with_state(person: TruePerson, points: Bool[np.ndarray, " 23"], state: State) -> TruePerson:
    """A point whose place is not known may have gone the same way."""
    states = np.where(points[:, None], ONLY[state], person.states)
    states[np.isnan(person.points[:, 0]), state] = True
    return replace(person, states=states)


def obstructed(frame: Frame, rng: np.random.Generator) -> Frame:
    """A whole person, sometimes partly hidden or cut off below."""
    points, (height, width) = _subject(frame).points, frame.image.shape[:2]
    if rng.random() < 0.12:
        centre = rng.choice(points[HIP_KEYPOINTS.start :])
        cover = blob(rng, centre, height * rng.uniform(0.06, 0.18), frame.image.shape)
        corner = frame.image[: height // 5, : width // 5]
        frame = covered(frame, cover, cv2.resize(corner, (width, height)))
    if rng.random() < 0.22:
        shoulders, lowest = points[SHOULDER_KEYPOINTS, 1].mean(), points[:, 1].max()
        end = int(shoulders + rng.uniform(0.1, 0.95) * (lowest - shoulders)) + 1
        person = with_state(_subject(frame), points[:, 1] > end, State.OUTSIDE)
        mask = None if person.mask is None else person.mask[:end]
        box = person.box if mask is None or not mask.any() else box_of_mask(mask > 127)
        frame = replace(frame, image=frame.image[:end], subject=replace(person, mask=mask, box=box))
    return frame


def as_found(box: Box, rng: np.random.Generator, roughness: float) -> Box:
    """As a finder might give it. `roughness` is in shares of its size."""
    size = size_of(box)
    centre = centre_of(box) + 0.8 * roughness * rng.normal(size=2) * (0.7 * size + 0.3 * size.max())
    return box_around(centre, size * np.exp(roughness * (rng.normal(size=2) + rng.normal(0.3))))


def blob(
    rng: np.random.Generator, centre: Float[np.ndarray, " 2"], radius: float, shape: tuple[int, ...]
) -> UInt8[np.ndarray, "height width"]:
    """An ellipse or a tilted rectangle, to hide things behind."""
    cover = np.zeros(shape[:2], np.uint8)
    tilted = centre.tolist(), (2 * radius * rng.uniform(0.3, 1.2, 2)).tolist(), rng.uniform(0, 180)
    if rng.random() < 0.5:
        return cv2.ellipse(cover, tilted, (1,), cv2.FILLED)
    return cv2.fillConvexPoly(cover, cv2.boxPoints(tilted).astype(np.int32), (1,))


def _subject(frame: Frame) -> TruePerson:
    assert frame.subject is not None
    return frame.subject
