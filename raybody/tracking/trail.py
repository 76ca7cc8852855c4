"""One person while they are being followed: where they are heading, and what was seen so far."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float

from raybody.geometry.boxes import Box, bounding_box, box_around_joints, size_of
from raybody.geometry.skeletons import MIRRORED_KEYPOINTS
from raybody.tracking.appearance import Colours, colour_gap, remembered
from raybody.tracking.best_views import BestViews
from raybody.tracking.glimpses import Glimpses
from raybody.tracking.stages import LaterShape

_ALL = np.ones(17, bool)
_MEMORIES_S, _COASTS_S = (0.2, 3.0), 0.8
# In body sizes: how far keypoints stray from the forecast at once, and with each second unseen.
_STRAY, _STRAY_PER_S = 0.22, 0.8
_STEADY_SHARE, _SURE_KEYPOINT = 0.45, 0.5
_SIZE_STRAY, _SLIPPING_SHARE = 0.4, 0.8
_PARTS_BEFORE_JOINING = 256  # an array for each frame would take several times the memory


@dataclass(frozen=True)
class Candidate:
    """Somebody in the present frame."""

    glimpse: Glimpses
    shape: LaterShape
    colours: Colours

    @property
    def keypoints(self) -> Float[np.ndarray, "17 2"]:
        return self.glimpse.keypoints[0]

    @cached_property
    def sureness(self) -> float:
        return float(self.glimpse.sureness[0])

    @property
    def pixels_per_m(self) -> float:
        return float(self.glimpse.pixels_per_m[0])

    @cached_property
    def size_px(self) -> float:
        return float(size_of(box_around_joints(self.keypoints, _ALL)).max())

    def gap_to(self, keypoints: Float[np.ndarray, "17 2"]) -> float:
        """In body sizes, whichever side was taken for the left."""
        weights = self.glimpse.keypoint_confidence[0] + 0.01
        gaps = np.linalg.norm([keypoints, keypoints[MIRRORED_KEYPOINTS]] - self.keypoints, axis=-1)
        return float(weights @ gaps.min(axis=0) / weights.sum() / self.size_px)


class Trail:
    def __init__(self, time_s: float, viewpoint: int, first: Candidate) -> None:
        self.first_viewpoint = self.last_viewpoint = viewpoint
        self._latest, self.first_s, self.seen_s = first.glimpse, time_s, time_s
        self.times_found, self.times_missed = 1, 0  # by the finder; the misses are in a row
        self._count, self._pixels_per_m = 1, first.pixels_per_m
        self._usual_sureness = first.sureness
        self.views = BestViews()
        self.views.add(time_s, first.glimpse, first.shape)
        self._joined, self._parts = list[Glimpses](), [first.glimpse]
        self._first_frame = int(first.glimpse.frames[0])
        self._colours, self._velocity = first.colours, np.zeros(2)

    def add(self, time_s: float, viewpoint: int, seen: Candidate) -> None:
        elapsed_s = time_s - self.seen_s
        velocity = np.median(seen.keypoints - self._latest.keypoints[0], axis=0) / elapsed_s
        quickly, slowly = (elapsed_s / (elapsed_s + memory_s) for memory_s in _MEMORIES_S)
        self._velocity += quickly * (velocity - self._velocity)
        self._usual_sureness += slowly * (seen.sureness - self._usual_sureness)
        self._colours = remembered(self._colours, seen.colours)
        self._latest, self.seen_s, self.last_viewpoint = seen.glimpse, time_s, viewpoint
        share = slowly if self.is_slipping else quickly
        self._pixels_per_m += share * (seen.pixels_per_m - self._pixels_per_m)
        self.views.add(time_s, seen.glimpse, seen.shape)
        self._parts.append(seen.glimpse)
        self._count += 1
        if len(self._parts) > _PARTS_BEFORE_JOINING:
            self._joined.append(Glimpses.joined(self._parts))
            self._parts = []

    @property
    def is_steady(self) -> bool:
        """A thing that only looks like a person is seen now and then."""
        span = self._latest.frames[0] - self._first_frame + 1
        return self._count > 1 and self._count > _STEADY_SHARE * span

    @property
    def is_slipping(self) -> bool:
        """A sudden doubt often means that the box has drifted off the person."""
        return bool(self._latest.sureness[0] < _SLIPPING_SHARE * self._usual_sureness)

    @property
    def camera_moves(self) -> bool:
        return self.first_viewpoint != self.last_viewpoint

    def glimpses(self) -> Glimpses:
        self._joined, self._parts = [Glimpses.joined(self._joined + self._parts)], []
        return self._joined[0]

    def expected_box(self, time_s: float) -> Box:
        """Around the mask and the sure keypoints, since a mask alone can shrink onto a part."""
        latest = self._latest
        sure = latest.keypoints[latest.keypoint_confidence > _SURE_KEYPOINT]
        box = bounding_box(np.vstack([latest.box.reshape(2, 2), sure]))
        return box + np.tile(self._drift(time_s), 2)

    def mismatch(self, time_s: float, seen: Candidate) -> float:
        """In place, size and colours. Each is about 1 where it starts to be someone else's."""
        unseen_s = time_s - self.seen_s
        place = seen.gap_to(self._latest.keypoints[0] + self._drift(time_s)) / (
            _STRAY + _STRAY_PER_S * unseen_s
        )
        # A box that shrinks onto part of a body gives a whole one that is far away.
        size = np.log(seen.pixels_per_m / self._pixels_per_m) / (_SIZE_STRAY * (1 + unseen_s))
        return float(np.linalg.norm([place, size, colour_gap(self._colours, seen.colours) / 1.5]))

    def _drift(self, time_s: float) -> Float[np.ndarray, " 2"]:
        return self._velocity * min(time_s - self.seen_s, _COASTS_S)
