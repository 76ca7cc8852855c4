"""One person while they are being followed: where they are heading, and what was seen so far."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from raybody.geometry.boxes import Box, bounding_box, box_around_joints, size_of
from raybody.geometry.skeletons import MIRRORED_KEYPOINTS
from raybody.shape.estimate import ShapeEstimate
from raybody.tracking.appearance import Colours, colour_gap, remembered
from raybody.tracking.best_views import BestViews
from raybody.tracking.glimpses import Glimpses

_ALL = np.ones(17, bool)
_MEMORIES_S, _COASTS_S = (0.2, 3.0), 0.8
# In body sizes: how far keypoints stray from the forecast at once, and with each second unseen.
_STRAY, _STRAY_PER_S = 0.22, 0.8
_STEADY_SHARE, _SURE_KEYPOINT = 0.45, 0.5
_DISTANCE_STRAY, _SLIPPING_SHARE = 0.4, 0.8
_PARTS_BEFORE_JOINING = 256  # an array for each frame would take several times the memory


@dataclass(frozen=True)
class Candidate:
    """Somebody in the present frame."""

    glimpse: Glimpses
    shape: ShapeEstimate
    colours: Colours
    box: Box  # around their mask

    @property
    def keypoints(self) -> Float[np.ndarray, "17 2"]:
        return self.glimpse.keypoints_2d[0]

    @property
    def sureness(self) -> float:
        return float(self.glimpse.sureness[0])

    @property
    def distance_m(self) -> float:
        return float(np.linalg.norm(self.glimpse.keypoints_3d[0].mean(axis=0)))

    @property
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
        self.latest, self.first_s, self.seen_s = first, time_s, time_s
        self.times_found, self.times_missed = 1, 0  # by the finder; the misses are in a row
        self._count, self._usual_sureness, self._distance_m = 1, first.sureness, first.distance_m
        self.views = BestViews()
        self.views.add(time_s, first.glimpse, first.shape)
        self._parts, self._colours, self._velocity = [first.glimpse], first.colours, np.zeros(2)

    def add(self, time_s: float, viewpoint: int, seen: Candidate) -> None:
        elapsed_s = time_s - self.seen_s
        velocity = np.median(seen.keypoints - self.latest.keypoints, axis=0) / elapsed_s
        quickly, slowly = (elapsed_s / (elapsed_s + memory_s) for memory_s in _MEMORIES_S)
        self._velocity += quickly * (velocity - self._velocity)
        self._usual_sureness += slowly * (seen.sureness - self._usual_sureness)
        self._colours = remembered(self._colours, seen.colours)
        self.latest, self.seen_s, self.last_viewpoint = seen, time_s, viewpoint
        share = slowly if self.is_slipping else quickly
        self._distance_m += share * (seen.distance_m - self._distance_m)
        self.views.add(time_s, seen.glimpse, seen.shape)
        self._parts.append(seen.glimpse)
        self._count += 1
        if len(self._parts) > _PARTS_BEFORE_JOINING:
            self.glimpses()

    @property
    def is_steady(self) -> bool:
        """A thing that only looks like a person is seen now and then."""
        span = self.latest.glimpse.frames[0] - self._parts[0].frames[0] + 1
        return self._count > 1 and self._count > _STEADY_SHARE * span

    @property
    def is_slipping(self) -> bool:
        """A sudden doubt often means that the box has drifted off the person."""
        return self.latest.sureness < _SLIPPING_SHARE * self._usual_sureness

    @property
    def camera_moves(self) -> bool:
        return self.first_viewpoint != self.last_viewpoint

    def glimpses(self) -> Glimpses:
        self._parts = [Glimpses.joined(self._parts)]
        return self._parts[0]

    def expected_box(self, time_s: float) -> Box:
        """Around the mask and the sure keypoints, since a mask alone can shrink onto a part."""
        latest = self.latest
        sure = latest.keypoints[latest.glimpse.keypoint_confidence[0] > _SURE_KEYPOINT]
        box = bounding_box(np.vstack([latest.box.reshape(2, 2), sure]))
        return box + np.tile(self._drift(time_s), 2)

    def mismatch(self, time_s: float, seen: Candidate) -> float:
        """In place, size and colours. Each is about 1 where it starts to be someone else's."""
        unseen_s = time_s - self.seen_s
        place = seen.gap_to(self.latest.keypoints + self._drift(time_s)) / (
            _STRAY + _STRAY_PER_S * unseen_s
        )
        # A box that shrinks onto part of a body gives a whole one that is far away.
        size = np.log(seen.distance_m / self._distance_m) / (_DISTANCE_STRAY * (1 + unseen_s))
        return float(np.linalg.norm([place, size, colour_gap(self._colours, seen.colours) / 1.5]))

    def _drift(self, time_s: float) -> Float[np.ndarray, " 2"]:
        return self._velocity * min(time_s - self.seen_s, _COASTS_S)
