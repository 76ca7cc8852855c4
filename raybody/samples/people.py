"""What the person network trains on: crops by boxes as rough as the finder's, in a hard world."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np
from jaxtyping import Float

from raybody.datasets.clips import OnFault
from raybody.geometry.boxes import Box, bounding_box, centre_of, contains, size_of
from raybody.geometry.crops import BEYOND_PHOTO, inverse, scaling, transform
from raybody.geometry.skeletons import LIMB_KEYPOINTS
from raybody.perception.framing import CROP_SIZE, HEIGHT, WIDTH, State, frame_box
from raybody.samples.augmentation import as_found, blob, covered, warped, with_state
from raybody.samples.sources import Source
from raybody.samples.stream import Samples, stacked
from raybody.samples.truth import Frame, TruePerson

_CROPS_PER_FRAME = 2  # decoding costs as much as cropping
# The chance of each change.
_TURNED = 0.55
_CUT = 0.27
_COUNTER = 0.35  # of a cut from below
_IN_FRONT, _BEHIND = 0.2, 0.15  # somebody else
_BLOB = 0.3
_COARSE = 0.1
_FAR = 1e6
_ANGLES = np.linspace(0, 2 * np.pi, 32, endpoint=False)
_CIRCLE = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)
_ROUNDED_SQUARE = np.sign(_CIRCLE) * abs(_CIRCLE) ** 0.75


@dataclass(frozen=True)
class PersonSamples:
    source: Source
    seed: int

    @property
    def block_size(self) -> float:
        return _CROPS_PER_FRAME * self.source.block_size

    def __call__(self, block: int, on_fault: OnFault) -> Iterator[Samples]:
        rng, rows = np.random.default_rng([self.seed, block]), []
        earlier = deque[Frame](maxlen=16)  # to cut neighbours and obstacles from
        for frame in self.source.frames((self.seed,), block, on_fault):
            crops = [_roughly_cropped(frame, earlier, rng) for _ in range(_CROPS_PER_FRAME)]
            rows += [_row(_crowded(crop, earlier, rng), fills) for crop, fills in crops]
            earlier.append(crops[0][0])
        if rows:
            yield stacked(rows)


def plain_crops(frames: Iterable[Frame]) -> Samples:
    """By their true boxes, as they are."""
    rows = []
    for frame in frames:
        assert frame.subject is not None
        image_from_crop, fills = frame_box(frame.subject.box)
        rows.append(_row(warped(frame, image_from_crop, CROP_SIZE), fills))
    return stacked(rows)


def _row(crop: Frame, fills: Float[np.ndarray, " 2"]) -> Samples:
    person = crop.subject
    assert person is not None
    return {
        "inputs": crop.image,
        "measures": fills,
        "points": person.points.astype(np.float32),
        "states": person.states,
        "depths_m": person.depths_m.astype(np.float32),
        "is_body": np.array(person.is_body, np.float32),
        "bmi": np.array(person.bmi, np.float32),
        "mask": np.zeros((HEIGHT, WIDTH), np.uint8) if person.mask is None else person.mask,
        "has_mask": np.array(person.mask is not None),
    }


def _roughly_cropped(
    frame: Frame, earlier: deque[Frame], rng: np.random.Generator
) -> tuple[Frame, Float[np.ndarray, " 2"]]:
    """Turned, mirrored, and perhaps cut off by the photo's edge or by a counter."""
    person = frame.subject
    assert person is not None
    angle = np.radians(rng.normal(0, 22)) if rng.random() < _TURNED else 0.0
    cos, sin, mirror = np.cos(angle), np.sin(angle), rng.choice((-1, 1))
    turned_from_image = np.array([[mirror * cos, -sin, 0], [mirror * sin, cos, 0], [0, 0, 1]])
    outline = transform(turned_from_image, _outline(person))
    whole = bounding_box(outline)
    window, is_counter = _window(whole, person, rng)
    seen = outline[contains(window, outline)]
    box = bounding_box(seen.clip(window[:2], window[2:])) if len(seen) > 2 else whole
    box = np.where(abs(window) < _FAR, window, box)
    roughness = rng.choice((0.02, 0.05, 0.09), p=(0.35, 0.45, 0.2))
    turned_from_crop, fills = frame_box(as_found(box, rng, roughness))
    crop = warped(frame, inverse(turned_from_image) @ turned_from_crop, CROP_SIZE)
    if (abs(window) < _FAR).any():
        window = transform(inverse(turned_from_crop), window.reshape(2, 2)).ravel()
        obstacle = earlier[rng.integers(len(earlier))].image if is_counter and earlier else None
        crop = _cut(crop, window, obstacle, rng)
    return crop, fills


def _outline(person: TruePerson) -> Float[np.ndarray, "points 2"]:
    """Points whose box is the person's, however they are turned."""
    if person.mask is not None:
        inside = _binary(person.mask)
        contours, _ = cv2.findContours(inside, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        if sum(map(len, contours)) > 8:
            outline = np.concatenate(contours)[:, 0] + 0.5
            own = bounding_box(outline)
            shares = (outline - own[:2]) / (size_of(own) + 1e-6)
            return shares * size_of(person.box) + person.box[:2]
    return centre_of(person.box) + _ROUNDED_SQUARE * size_of(person.box) / 2


def _window(whole: Box, person: TruePerson, rng: np.random.Generator) -> tuple[Box, bool]:
    """What is left in view, and whether a counter takes the rest. Only whole people are cut."""
    window = np.array([-_FAR, -_FAR, _FAR, _FAR])
    width, height = size_of(whole)
    placed = np.isfinite(person.points[LIMB_KEYPOINTS, 0]).sum()
    if rng.random() > _CUT or not (placed >= 8 or height > 2 * width):
        return window, False
    side = rng.choice(4, p=(0.08, 0.08, 0.08, 0.76))
    is_from_below = side == 3
    is_tall = height > 1.3 * width
    kept = rng.uniform(0.3, 0.9) if is_from_below and is_tall else rng.uniform(0.65, 0.95)
    opposite = whole[(side + 2) % 4]
    window[side] = opposite + kept * (whole[side] - opposite)
    return window, is_from_below and rng.random() < _COUNTER


def _cut(crop: Frame, window: Box, obstacle: np.ndarray | None, rng: np.random.Generator) -> Frame:
    assert crop.subject is not None
    is_lost = np.isfinite(crop.subject.points[:, 0]) & ~contains(window, crop.subject.points)
    left, top, right, bottom = window.clip(0, HEIGHT).round().astype(int)
    cover = np.ones((HEIGHT, WIDTH), np.uint8)
    cover[top:bottom, left:right] = 0
    if obstacle is None:
        pixels, state = np.full_like(crop.image, BEYOND_PHOTO), State.OUTSIDE
    else:
        pixels, state = _texture(obstacle, rng), State.HIDDEN
    is_lost &= ~crop.subject.states[:, State.OUTSIDE]
    crop = covered(crop, cover, pixels)
    assert crop.subject is not None
    person = with_state(crop.subject, is_lost, state)
    joints_left = (np.isfinite(person.points[:, 0]) & ~is_lost)[LIMB_KEYPOINTS].sum()
    is_body = person.is_body if joints_left >= 4 else np.nan
    return replace(crop, subject=replace(person, is_body=is_body))


def _crowded(crop: Frame, earlier: deque[Frame], rng: np.random.Generator) -> Frame:
    """With somebody else in front or behind, something in the way, or few pixels."""
    person = crop.subject
    assert person is not None
    other = earlier[rng.integers(len(earlier))] if earlier else None
    if other and other.subject and person.is_body != 0:
        draw = rng.random()
        if other.subject.mask is not None and draw < _IN_FRONT + _BEHIND:
            pixels, cover = _beside(other.image, other.subject.mask, rng)
            if draw < _IN_FRONT:
                crop = covered(crop, cover, pixels)
            elif person.mask is not None:
                cover = cover & (person.mask < 64) & (crop.image[..., 1] != BEYOND_PHOTO)
                crop = replace(crop, image=cv2.copyTo(pixels, cover, crop.image.copy()))
        elif rng.random() < _BLOB:
            centre = rng.uniform((0.15, 0.2), (0.85, 0.95)) * CROP_SIZE
            cover = blob(rng, centre, rng.uniform(14, 40), crop.image.shape)
            crop = covered(crop, cover, _texture(other.image, rng))
    if rng.random() < _COARSE:
        shrink = rng.uniform(0.3, 0.7)
        small = cv2.resize(crop.image, None, fx=shrink, fy=shrink)
        crop = replace(crop, image=cv2.resize(small, CROP_SIZE))
    return crop


def _beside(
    pixels: np.ndarray, mask: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Far enough from the middle that the box still tells whose crop it is."""
    scale = rng.uniform(0.7, 1.3)
    offset = rng.uniform((0.22, -0.05), (0.5, 0.35)) * np.array([rng.choice((-1, 1)), 1])
    moving = scaling(scale, ((1 - scale) / 2 + offset) * CROP_SIZE)[:2]
    cover = _binary(cv2.warpAffine(mask, moving, CROP_SIZE))
    return cv2.warpAffine(pixels, moving, CROP_SIZE), cover


def _binary(mask: np.ndarray) -> np.ndarray:
    """0 or 1, as OpenCV takes a mask."""
    return (mask > 127).view(np.uint8)


def _texture(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A patch of a crop, so enlarged that nobody can be made out in it."""
    top, left = rng.integers((HEIGHT - 48, WIDTH - 36))
    return cv2.resize(pixels[top : top + 48, left : left + 36], CROP_SIZE)
