"""Finds the people in a photo, each with 2D keypoints and a mask."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float

from raybody.detection.blazepose import CropProposer, LandmarkFinder, Landmarks
from raybody.detection.crops import Crop, Pyramid
from raybody.detection.detr import CLOSE_LOOK_PIXELS, GLANCE_PIXELS, Candidate, PersonDetector
from raybody.geometry.boxes import Box, Boxes, area, clipped, intersection_over_union
from raybody.runtime import Runtime
from raybody.runtime.loading import loaded_property

_OUTWARDS = np.array([-1, -1, 1, 1])
# Set on COCO train2017, where more attempts gain nothing.
_SURE_QUALITY, _HOPELESS_QUALITY, _CLEARLY_WORSE, _TINY_PX = 1.1, 0.9, 0.15, 75
_CONFIRMING_PEAK, _SURE_PEAK = 0.55, 0.5
_FAINT_SCORE, _CLEAR_SCORE = 0.25, 0.5  # of BlazePose's detector
_MASK_FIT_WEIGHT = 0.6
_LARGE_SHARE = 0.04  # of the photo's area
_SAME_PERSON_DISTANCE = 0.06


@dataclass(frozen=True)
class Detection:
    box: Box
    score: float
    landmarks: Landmarks


class FrontEnd:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    # Each is loaded on first use: `main_person` seldom needs DETR, and lifting needs none.
    @loaded_property
    def _propose(self) -> CropProposer:
        return CropProposer(self._runtime)

    @loaded_property
    def find_landmarks(self) -> LandmarkFinder:
        return LandmarkFinder(self._runtime)

    @loaded_property
    def person_detector(self) -> PersonDetector:
        return PersonDetector(self._runtime)

    def load_all(self) -> None:
        _ = self._propose, self.find_landmarks, self.person_detector

    def everyone(self, photo: Pyramid) -> list[Detection]:
        """Largest first."""
        people: list[Detection] = []
        for candidate in self.person_detector(photo.image):
            person = self._person_in(photo, candidate)
            if candidate.is_doubtful and person.landmarks.confidence.mean() < _CONFIRMING_PEAK:
                continue
            if not any(_is_same_person(person, other) for other in people):
                people.append(person)
        return sorted(people, key=lambda person: -area(person.box))

    def main_person(self, photo: Pyramid) -> list[Detection]:
        """The largest person that BlazePose's detector finds, or else the largest of DETR's."""
        proposals = self._propose(photo, photo.bounds, _FAINT_SCORE)
        for crop, score in sorted(proposals, key=lambda one: (one[1] < _CLEAR_SCORE, -one[0].side)):
            if person := self._person_at(photo, crop, is_clear=score >= _CLEAR_SCORE):
                return [person]
        # A glance takes a quarter of the time, but its boxes of small people are poor.
        for pixels, least_share in ((GLANCE_PIXELS, _LARGE_SHARE), (CLOSE_LOOK_PIXELS, 0)):
            found = [
                one for one in self.person_detector(photo.image, pixels) if not one.is_doubtful
            ]
            largest = max(found, key=lambda one: area(one.box), default=None)
            if largest and area(largest.box) > least_share * area(photo.bounds):
                return [self._person_in(photo, largest)]
        return []

    def people_in(self, photo: Pyramid, boxes: Boxes) -> list[Detection]:
        """One for each box, in order, whatever it holds. The score is BlazePose's."""
        people = [self._person_in(photo, Candidate(box, 1.0)) for box in boxes]
        return [replace(person, score=person.landmarks.presence) for person in people]

    def _person_at(self, photo: Pyramid, crop: Crop, is_clear: bool) -> Detection | None:
        landmarks = self.find_landmarks(photo, crop)
        if landmarks.presence < 0.5:
            return None
        if landmarks.confidence.mean() < _SURE_PEAK:
            both = [landmarks, self.find_landmarks(photo, landmarks.aligned_crop)]
            landmarks = _merged(both, [one.confidence.mean() for one in both])
        box = clipped(landmarks.mask_box, photo.bounds)
        is_believed = is_clear or landmarks.confidence.mean() > _CONFIRMING_PEAK
        return Detection(box, landmarks.presence, landmarks) if is_believed and area(box) else None

    def _person_in(self, photo: Pyramid, candidate: Candidate) -> Detection:
        """Tries crops until one is sure, and its mask fills the box and not a neighbour's."""
        attempts, qualities, box = list[Landmarks](), list[float](), candidate.box
        is_tiny = np.max(box[2:] - box[:2]) < _TINY_PX
        for crop, focus in self._crops(photo, box, attempts, qualities):
            attempts.append(landmarks := self.find_landmarks(photo, crop, focus))
            fit = intersection_over_union(clipped(landmarks.mask_box, photo.bounds), box)
            qualities.append(landmarks.confidence.mean() + _MASK_FIT_WEIGHT * fit)
            is_hopeless = candidate.is_doubtful and max(qualities) < _HOPELESS_QUALITY
            if is_hopeless or is_tiny or (attempts[1:] and max(qualities) > _SURE_QUALITY):
                break
        return Detection(box, candidate.score, _merged(attempts, qualities))

    def _crops(
        self, photo: Pyramid, box: Box, attempts: list[Landmarks], qualities: list[float]
    ) -> Iterator[tuple[Crop, Box | None]]:
        """Each follows from the attempts so far, which the caller adds to."""
        centre, radius = (box[:2] + box[2:]) / 2, np.max(box[2:] - box[:2]) / 2
        # Greying out the surroundings keeps BlazePose off the neighbours. Where the photo cuts
        # the person off, it expects that edge smeared outwards instead.
        is_cut_off = _OUTWARDS * (box - photo.bounds) > -0.085 * radius
        focus = box + _OUTWARDS * radius * np.where(is_cut_off, 9, 0.085)
        yield Crop(centre, centre - (0, radius)), focus
        yield attempts[-1].aligned_crop, focus
        region = np.concatenate([centre - 1.15 * radius, centre + 1.15 * radius])
        for crop, _ in self._propose(photo, region, 0.3, focus)[:1]:
            yield crop, focus
            if qualities[-1] > max(qualities) - _CLEARLY_WORSE:
                yield attempts[-1].aligned_crop, focus
        yield replace(attempts[np.argmax(qualities)].aligned_crop, mirrored=True), None


def _merged(attempts: list[Landmarks], qualities: list[float]) -> Landmarks:
    """The best attempt, with each keypoint moved to where the good attempts agree."""
    best = attempts[np.argmax(qualities)]
    if len(attempts) == 1:
        return best
    points: Float[np.ndarray, "17 attempts 2"] = np.stack([a.keypoints for a in attempts], axis=1)
    peaks = np.stack([a.confidence for a in attempts], axis=1)
    votes = np.exp(np.subtract(qualities, max(qualities)) / 0.12) * (peaks + 1e-6)
    gaps = np.linalg.norm(points[:, :, None] - points[:, None], axis=-1)
    reach = 0.08 * np.sqrt(area(best.mask_box)) + 1
    support = np.exp(-0.5 * (gaps / reach) ** 2) * votes[:, None]
    shares = support[np.arange(len(points)), support.sum(axis=-1).argmax(axis=-1)]
    shares /= shares.sum(axis=-1, keepdims=True)
    return replace(
        best,
        keypoints=np.einsum("ka,kac->kc", shares, points),
        confidence=(shares * peaks).sum(axis=-1),
        depth_m=np.einsum("ka,ak->k", shares, [a.depth_m for a in attempts]),
    )


def _is_same_person(first: Detection, second: Detection) -> bool:
    gaps = np.linalg.norm(first.landmarks.keypoints - second.landmarks.keypoints, axis=1)
    return bool(np.median(gaps) < _SAME_PERSON_DISTANCE * np.sqrt(area(first.box)))
