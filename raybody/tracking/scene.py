"""Watches the picture as a whole: for cuts, for a moving camera, and for newcomers."""

from itertools import product

import cv2
import numpy as np
from jaxtyping import Bool, UInt8

from raybody.geometry.boxes import Boxes
from raybody.io.images import Photo

Grey = UInt8[np.ndarray, "height width"]

_SIDE = 320  # of the thumbnails, whose pixels are the unit below
_CHANGED_LEVELS = 22
_SUDDEN_SHARE, _SUDDEN_RISE = 0.1, 1.5
_BLOCK, _JOLT, _SAME_BLOCK, _CARRIED_SHARE = 20, 12, 0.9, 0.3  # at half the thumbnail's size
_NEWCOMER_SHARE = 0.004
_CHECK_EVERY_S, _LANDMARKS_LAST_S = 0.2, 10.0
_LANDMARKS, _FEWEST_LANDMARKS = 80, 8
_PATCH, _REACH, _LEAST_CONTRAST = 5, 10, 5
_SHARE_IN_PLACE = 0.4  # under half, since shadows, water and crowds move by themselves


class Scene:
    """`viewpoint` counts up whenever the camera is found to be somewhere else."""

    def __init__(self) -> None:
        self.viewpoint = 0
        self._picture = self._searched = self._reference = np.zeros((0, 0), np.uint8)
        self._landmarks: list[tuple[int, int]] = []
        self._scale, self._last_change = 1.0, 0.0
        self._checked_s = self._reference_s = -np.inf

    def is_cut_to(self, photo: Photo) -> bool:
        """Takes the next frame. A cut is a sudden change that no motion explains."""
        before, self._picture = self._picture, _thumbnail(photo)
        self._scale = _SIDE / max(photo.size)
        is_cut = before.shape != self._picture.shape
        if not is_cut:
            change = float(_changed(before, self._picture).mean())
            is_sudden = change > max(_SUDDEN_SHARE, _SUDDEN_RISE * self._last_change)
            is_cut = is_sudden and not _carries_over(before, self._picture)
            self._last_change = 0 if is_cut else change
        if is_cut:
            self.viewpoint += 1
            self._landmarks = []
            self._checked_s = self._reference_s = -np.inf
        return is_cut

    def note_search(self) -> None:
        self._searched = self._picture

    def may_show_newcomer(self, people: Boxes) -> bool:
        """Whether anything but these people has changed since the last search."""
        is_new = _changed(self._searched, self._picture) & self._background(people)
        return bool(is_new.mean() > _NEWCOMER_SHARE)

    def check_camera(self, time_s: float, people: Boxes) -> None:
        """By where the background's corners have gone. With too few, it counts as fixed."""
        if time_s < self._checked_s + _CHECK_EVERY_S:
            return
        self._checked_s, background = time_s, self._background(people)
        stays = [self._is_in_place(x, y) for x, y in self._landmarks if background[y, x]]
        is_blind = len(stays) < _FEWEST_LANDMARKS
        has_moved = not is_blind and sum(stays) < _SHARE_IN_PLACE * len(stays)
        self.viewpoint += has_moved
        if is_blind or has_moved or time_s > self._reference_s + _LANDMARKS_LAST_S:
            self._reference, self._reference_s = self._picture, time_s
            self._landmarks = _landmarks(self._picture, background)

    def _is_in_place(self, x: int, y: int) -> bool:
        """By correlation, which a change of exposure does not disturb."""
        around, patch = _patch(self._picture, x, y, _REACH), _patch(self._reference, x, y, _PATCH)
        likeness = cv2.matchTemplate(around, patch, cv2.TM_CCOEFF_NORMED)
        best = np.array(cv2.minMaxLoc(likeness)[3]) - (_REACH - _PATCH)
        return bool(abs(best).max() <= 1)

    def _background(self, people: Boxes) -> Bool[np.ndarray, "height width"]:
        background = np.ones(self._picture.shape, bool)
        for left, top, right, bottom in (people * self._scale).astype(int):
            margin = max(right - left, bottom - top) // 8 + 2
            rows = slice(max(top - margin, 0), bottom + margin)
            background[rows, max(left - margin, 0) : right + margin] = False
        return background


def _thumbnail(photo: Photo) -> Grey:
    width, height = (max(round(side * _SIDE / max(photo.size)), 32) for side in photo.size)
    # From the halvings that the crops need too.
    return cv2.resize(
        cv2.cvtColor(photo.pyramid.at_least(width), cv2.COLOR_RGB2GRAY), (width, height)
    )


def _landmarks(
    picture: Grey, background: Bool[np.ndarray, "height width"]
) -> list[tuple[int, int]]:
    inner = np.pad(background[_REACH:-_REACH, _REACH:-_REACH], _REACH).view(np.uint8)
    corners = cv2.goodFeaturesToTrack(picture, _LANDMARKS, 0.01, 12, mask=inner)
    places = [] if corners is None else corners.reshape(-1, 2).astype(int).tolist()
    # A plain wall's corners are noise, which never stays in place.
    return [(x, y) for x, y in places if _patch(picture, x, y, _PATCH).std() > _LEAST_CONTRAST]


def _patch(picture: Grey, x: int, y: int, radius: int) -> Grey:
    return picture[y - radius : y + radius + 1, x - radius : x + radius + 1]


def _changed(before: Grey, after: Grey) -> Bool[np.ndarray, "height width"]:
    return cv2.absdiff(before, after) > _CHANGED_LEVELS


def _carries_over(before: Grey, after: Grey) -> bool:
    """Whether enough of the picture's blocks turn up again nearby, in whatever light."""
    before, after, are_found = cv2.pyrDown(before), cv2.pyrDown(after), []
    height, width = before.shape
    for top, left in product(range(0, height - _BLOCK, _BLOCK), range(0, width - _BLOCK, _BLOCK)):
        place = np.s_[top : top + _BLOCK, left : left + _BLOCK]
        around = tuple(slice(max(edge - _JOLT, 0), edge + _BLOCK + _JOLT) for edge in (top, left))
        if before[place].std() > _LEAST_CONTRAST / 2:
            likeness = cv2.matchTemplate(after[around], before[place], cv2.TM_CCOEFF_NORMED)
            are_found.append(bool(likeness.max() > _SAME_BLOCK))
        elif cv2.absdiff(before[place], after[place]).mean() < _LEAST_CONTRAST / 2:
            are_found.append(True)  # or a dancer before a plain wall would be all that counts
    return sum(are_found) > _CARRIED_SHARE * len(are_found)
