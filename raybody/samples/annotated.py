"""Frames drawn from annotated photos: their people, what is not people, and whole scenes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np
from jaxtyping import Float, Int

from raybody.datasets.annotations import (
    HIDDEN,
    UNLABELLED,
    AnnotatedPerson,
    AnnotatedPhoto,
    AnnotatedPhotos,
)
from raybody.datasets.clips import OnFault, skipping_faults_of_file
from raybody.datasets.decoding import decode_mask, decode_photo
from raybody.geometry.boxes import (
    Box,
    area,
    box_around,
    box_of_mask,
    clipped,
    contains,
    intersection_over_union,
    shared_area,
    size_of,
)
from raybody.geometry.skeletons import FACE_KEYPOINTS, KEYPOINTS, LIMB_KEYPOINTS
from raybody.io.storage import Folder
from raybody.perception.framing import State
from raybody.samples.truth import ONLY, Frame, TruePerson

Draw = Callable[[Folder, AnnotatedPhoto, int, np.random.Generator], Frame | None]

_SMALLEST_PERSON_PX, _CLEAR_PERSON_PX = 56, 240
_LIMB_JOINTS_OF_A_BODY = 4
_ENDS = [0, 9, 10, 15, 16]  # the nose, wrists and ankles


@dataclass(frozen=True)
class PhotoSampler:
    """Draws entries at random, each a photo and the number of something in it."""

    photos: AnnotatedPhotos
    entries: Int[np.ndarray, "entries 2"]
    cumulative_weights: Float[np.ndarray, " entries"]
    draw: Draw
    block_size: int = 96

    @classmethod
    def of(
        cls, photos: AnnotatedPhotos, weigh: Callable[[AnnotatedPhoto], list[float]], draw: Draw
    ) -> Self:
        rows = [
            (index, number, weight)
            for index, photo in enumerate(photos)
            for number, weight in enumerate(weigh(photo))
            if weight
        ]
        table = np.reshape(rows, (-1, 3))
        return cls(photos, table[:, :2].astype(int), table[:, 2].cumsum(), draw)

    @property
    def weight(self) -> float:
        """How much it has to teach."""
        return float(self.cumulative_weights.max(initial=0))

    def frames(self, seed: tuple[int, ...], block: int, on_fault: OnFault) -> Iterator[Frame]:
        rng = np.random.default_rng([*seed, block])
        rows = np.searchsorted(self.cumulative_weights, self.weight * rng.random(self.block_size))
        return self.frames_at(rows, rng, on_fault)

    def frames_at(
        self, rows: Int[np.ndarray, " n"], rng: np.random.Generator, on_fault: OnFault
    ) -> Iterator[Frame]:
        for index, number in self.entries[rows].tolist():
            photo = self.photos[index]
            with skipping_faults_of_file(self.photos.folder, photo.name, on_fault):
                if frame := self.draw(self.photos.folder, photo, number, rng):
                    yield frame


def people_of(photos: AnnotatedPhotos, unlabelled_too: bool = False) -> PhotoSampler:
    """A teacher can label people who have only a box."""

    def weigh(person: AnnotatedPerson) -> float:
        size = size_of(np.array(person.box)).max()
        if size < _SMALLEST_PERSON_PX or not (person.keypoints or person.mask or unlabelled_too):
            return 0
        joints = np.count_nonzero(_flags(person)[LIMB_KEYPOINTS])
        return (0.3 + 0.06 * joints) * min(size / _CLEAR_PERSON_PX, 1) ** 0.8

    return PhotoSampler.of(photos, lambda photo: [weigh(one) for one in photo.people], _person)


def others_of(photos: AnnotatedPhotos) -> PhotoSampler:
    """Things, animals, bare background, and a face, hand or foot on its own."""
    return PhotoSampler.of(photos, lambda photo: [1 + 2 * bool(photo.not_people)], _other)


def scenes_of(photos: AnnotatedPhotos) -> PhotoSampler:
    def weigh(photo: AnnotatedPhoto) -> list[float]:
        return [(0.5 + len(photo.people) ** 0.5) * (1 if photo.lists_everyone else 0.2)]

    return PhotoSampler.of(photos, weigh, _scene)


def scene_in(folder: Folder, photo: AnnotatedPhoto) -> tuple[Frame, float]:
    """And how many of its pixels one unit of the labels spans. A squashed copy is stretched."""
    pixels, labelled_size = decode_photo(folder, photo)
    scales = np.divide(pixels.shape[1::-1], labelled_size)
    scale = float(scales.max())
    if scale > 1.02 * scales.min():
        size = np.multiply(labelled_size, scale).round().astype(int).tolist()
        pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_CUBIC)
    people, unsure = (
        scale * np.reshape(boxes, (-1, 4))
        for boxes in ([person.box for person in photo.people], photo.unsure)
    )
    frame = Frame(pixels, people=people, unsure=unsure)
    return frame if photo.lists_everyone else replace(frame, unsure=frame.bounds[None]), scale


def true_person(
    folder: Folder, photo: AnnotatedPhoto, person: AnnotatedPerson, scene: Frame, scale: float
) -> TruePerson:
    truth = TruePerson(clipped(scale * np.array(person.box), scene.bounds))
    if (mask := decode_mask(folder, photo, person)) is not None:
        mask = cv2.resize(mask, scene.image.shape[1::-1])
        own_box = box_of_mask(mask > 127)
        # A box that was guessed from joints is better read off the mask.
        fits = not person.tells_face and intersection_over_union(own_box, truth.box) > 0.5
        truth = replace(truth, mask=mask, box=own_box if fits else truth.box)
    if person.keypoints is None:
        width, height = size_of(truth.box)
        return replace(truth, is_body=1 if height > 1.5 * width else np.nan)

    flags, points, states = _flags(person), truth.points[KEYPOINTS], truth.states[KEYPOINTS]
    is_placed = flags != UNLABELLED
    points[is_placed] = scale * (np.reshape(person.keypoints, (-1, 3))[is_placed, :2] + 0.5)
    states[:] = ONLY[State.VISIBLE] if person.tells_hidden else ~ONLY[State.OUTSIDE]
    states[flags == HIDDEN] = ONLY[State.HIDDEN]
    states[~is_placed] = ~ONLY[State.VISIBLE]
    states[is_placed & ~contains(scene.bounds, points)] = ONLY[State.OUTSIDE]
    if not person.tells_face:
        states[FACE_KEYPOINTS] = True
    joints = is_placed[LIMB_KEYPOINTS].sum()
    is_body = 1 if joints >= _LIMB_JOINTS_OF_A_BODY else 0 if joints < 2 else np.nan
    return replace(truth, is_body=is_body)


def _flags(person: AnnotatedPerson) -> Int[np.ndarray, " 17"]:
    return np.array(person.keypoints[2::3] if person.keypoints else [UNLABELLED] * 17, int)


def _scene(folder: Folder, photo: AnnotatedPhoto, number: int, rng: np.random.Generator) -> Frame:
    scene, scale = scene_in(folder, photo)
    if photo.people and not photo.people[0].tells_face:
        boxes = [true_person(folder, photo, one, scene, scale).box for one in photo.people]
        return replace(scene, people=np.array(boxes))
    return scene


def _person(folder: Folder, photo: AnnotatedPhoto, number: int, rng: np.random.Generator) -> Frame:
    scene, scale = scene_in(folder, photo)
    return replace(scene, subject=true_person(folder, photo, photo.people[number], scene, scale))


def _other(
    folder: Folder, photo: AnnotatedPhoto, number: int, rng: np.random.Generator
) -> Frame | None:
    scene, scale = scene_in(folder, photo)
    things = scale * np.reshape(photo.not_people, (-1, 4))
    if len(things) and rng.random() < 0.75:
        box = rng.choice(things)
    elif any(person.keypoints for person in photo.people):
        return _fragment(scene, photo, scale, rng)
    else:
        size = scene.bounds[2:].min() * rng.uniform((0.1, 0.2), (0.5, 0.9))
        box = box_around(rng.uniform(0, scene.bounds[2:]), size)
    box, people = clipped(box, scene.bounds), np.vstack([scene.people, scene.unsure])
    is_clear = photo.lists_everyone and (shared_area(people, box) < 0.25 * area(people)).all()
    return _not_a_body(scene, box) if is_clear else None


def _fragment(
    scene: Frame, photo: AnnotatedPhoto, scale: float, rng: np.random.Generator
) -> Frame | None:
    largest = max(photo.people, key=lambda one: bool(one.keypoints) * area(np.array(one.box)))
    keypoints = np.reshape(largest.keypoints or [], (-1, 3))
    points, is_placed = scale * keypoints[:, :2], keypoints[:, 2] != UNLABELLED
    if not is_placed[end := rng.choice(_ENDS)]:
        return None
    size = np.ptp(points[is_placed], axis=0).max() * rng.uniform(0.13, 0.28, 2)
    box = clipped(box_around(points[end], size), scene.bounds)
    joints = (contains(box, points) & is_placed)[LIMB_KEYPOINTS].sum()
    return _not_a_body(scene, box) if joints < 2 else None


def _not_a_body(scene: Frame, box: Box) -> Frame | None:
    is_large_enough = size_of(box).min() > 16
    return replace(scene, subject=TruePerson(box, is_body=0)) if is_large_enough else None
