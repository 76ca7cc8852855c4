"""Follows people from frame to frame, and runs the finder only when it may have news."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from raybody.geometry.boxes import Box, Boxes, bounding_box, clipped, size_of
from raybody.io.videos import TimedFrame
from raybody.tracking.appearance import colours_of
from raybody.tracking.scene import Scene
from raybody.tracking.stages import Stages
from raybody.tracking.trail import Candidate, Trail

_LONGEST_GAP_S, _PROBED_FOR_S = 2.0, 0.5
# Between searches. A change in the picture is looked into sooner while nobody is in it.
_WHEN_LOST_S, _WHEN_EMPTY_S, _WHEN_CHANGED_S, _WHEN_CALM_S = 0.29, 0.29, 0.49, 2.99
_LEAST_SCORE, _LEAST_SURENESS = 0.5, 0.35
_SMALLEST_PX = 8
_SAME_PERSON = 0.06  # in body sizes
_WORST_MATCH = 1.4


class Follower:
    def __init__(self, stages: Stages) -> None:
        self.trails: list[Trail] = []  # all, in the order of their starts
        self._stages, self._scene = stages, Scene()
        self._active: list[Trail] = []
        self._searched_s = self._previous_s = -np.inf

    def add(self, frame: TimedFrame) -> None:
        time_s = frame.time_s
        if self._scene.is_cut_to(frame.photo):
            self._active, self._searched_s = [], -np.inf
        self._active = [trail for trail in self._active if self._is_still_about(trail)]
        boxes = np.reshape([_box_in(frame, trail) for trail in self._active], (-1, 4))
        is_search_due = self._is_search_due(time_s, boxes)
        found = self._search(frame) if is_search_due else []
        # The finder's boxes are the better ones, but it misses people who are blurred or bent.
        matched = _matches(self._active, found, time_s)
        probed = self._probe(frame, [trail for trail in self._active if trail not in matched])
        candidates = _distinct(found, probed)
        matches = _matches(self._active, candidates, time_s)

        seen = [bounding_box(one.keypoints) for one in candidates]
        self._scene.check_camera(time_s, np.vstack([boxes, *seen]))
        for trail, number in matches.items():
            trail.add(time_s, self._scene.viewpoint, candidates[number])
        if is_search_due:
            self._count_findings(
                {trail for trail, number in matches.items() if number < len(found)}
            )
        for number in sorted(set(range(len(found))) - set(matches.values())):
            self._active.append(trail := Trail(time_s, self._scene.viewpoint, found[number]))
            self.trails.append(trail)
        self._previous_s = time_s

    def _is_still_about(self, trail: Trail) -> bool:
        """One whom the finder keeps missing was a mistake, which following would only repeat."""
        is_mistake = trail.times_missed > trail.times_found + 2
        return self._previous_s - trail.seen_s < _LONGEST_GAP_S and not is_mistake

    def _is_search_due(self, time_s: float, boxes: Boxes) -> bool:
        waited_s = time_s - self._searched_s
        is_anyone_lost = any(
            trail.is_steady and (trail.seen_s < self._previous_s or trail.is_slipping)
            for trail in self._active
        )
        if waited_s > (_WHEN_LOST_S if is_anyone_lost else _WHEN_CALM_S):
            return True
        may_search = waited_s > (_WHEN_CHANGED_S if self._active else _WHEN_EMPTY_S)
        return may_search and self._scene.may_show_newcomer(boxes)

    def _search(self, frame: TimedFrame) -> list[Candidate]:
        self._searched_s = frame.time_s
        self._scene.note_search()
        return self._candidates(frame, None)

    def _probe(self, frame: TimedFrame, trails: list[Trail]) -> list[Candidate]:
        recent = [trail for trail in trails if self._previous_s - trail.seen_s < _PROBED_FOR_S]
        boxes = [_box_in(frame, trail) for trail in recent]
        boxes = [box for box in boxes if size_of(box).min() > _SMALLEST_PX]
        candidates = self._candidates(frame, np.array(boxes)) if boxes else []
        return [one for one in candidates if one.glimpse.score[0] > _LEAST_SCORE]

    def _candidates(self, frame: TimedFrame, boxes: Boxes | None) -> list[Candidate]:
        return [
            Candidate(
                glimpse,
                shape,
                colours_of(frame.photo, glimpse.keypoints[0], glimpse.keypoint_confidence[0]),
            )
            for glimpse, shape in self._stages.look(frame, boxes)
            if glimpse.sureness[0] > _LEAST_SURENESS
        ]

    def _count_findings(self, found: set[Trail]) -> None:
        for trail in self._active:
            if trail in found:
                trail.times_found, trail.times_missed = trail.times_found + 1, 0
            elif trail.seen_s == self._searched_s:
                trail.times_missed += 1


def _box_in(frame: TimedFrame, trail: Trail) -> Box:
    return clipped(trail.expected_box(frame.time_s), np.array([0, 0, *frame.photo.size]))


def _distinct(found: list[Candidate], probed: list[Candidate]) -> list[Candidate]:
    """The box of someone who is hidden gives the person in front of them a second time."""
    kept = list(found)
    for one in sorted(probed, key=lambda one: -one.sureness):
        if all(one.gap_to(other.keypoints) > _SAME_PERSON for other in kept):
            kept.append(one)
    return kept


def _matches(trails: list[Trail], candidates: list[Candidate], time_s: float) -> dict[Trail, int]:
    """The number of each trail's candidate, with the least mismatch over all."""
    costs = [[trail.mismatch(time_s, one) for one in candidates] for trail in trails]
    capped = np.minimum(np.reshape(costs, (len(trails), len(candidates))), _WORST_MATCH)
    pairs = zip(*linear_sum_assignment(capped), strict=True)
    return {trails[row]: int(column) for row, column in pairs if capped[row, column] < _WORST_MATCH}
