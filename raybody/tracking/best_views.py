"""One shape for a track, from the clearest frame that shows each side of the person."""

from dataclasses import replace

import numpy as np

from raybody.geometry.skeletons import HIP_KEYPOINTS, LIMB_KEYPOINTS, SHOULDER_KEYPOINTS
from raybody.shape.agreement import without_strangers
from raybody.shape.estimate import ShapeEstimate
from raybody.shape.fusion import fuse_estimates
from raybody.tracking.glimpses import Glimpses
from raybody.tracking.stages import LaterShape

_HEADINGS, _VIEWS_PER_HEADING = 8, 3
_NEARLY_AS_CLEAR, _CLEARER = 0.75, 1.02
_SHARP_PX = 250  # a taller person is no clearer to the networks


class BestViews:
    """It keeps at most 24 estimates, however long the track."""

    def __init__(self) -> None:
        self._best: dict[tuple[int, int], tuple[float, ShapeEstimate]] = {}

    def add(self, time_s: float, glimpse: Glimpses, shape: LaterShape) -> None:
        size_px = np.ptp(glimpse.keypoints[0], axis=0).max()
        confidence = glimpse.keypoint_confidence[0, LIMB_KEYPOINTS]
        clarity = float(confidence.mean() * min(size_px / _SHARP_PX, 1) ** 0.5)
        is_whole = confidence.all()
        clarity *= 1 if is_whole else 0.5
        # Frames of the same moment compete with each other, since they say the same.
        slot = _heading(glimpse), int(2 * time_s) % _VIEWS_PER_HEADING
        if slot not in self._best or clarity > _CLEARER * self._best[slot][0]:
            self._best[slot] = clarity, replace(shape(), caveats=() if is_whole else ("cut_off",))

    def fused(self) -> ShapeEstimate:
        clearest = max(clarity for clarity, _ in self._best.values())
        views = [
            one for clarity, one in self._best.values() if clarity >= _NEARLY_AS_CLEAR * clearest
        ]
        return fuse_estimates(without_strangers(views, ["track"] * len(views))[0])


def _heading(glimpse: Glimpses) -> int:
    """From the way that the shoulders and hips point."""
    places_m = np.stack([glimpse.points[0, :, 0] / glimpse.pixels_per_m, glimpse.depths_m[0]])
    left, right = (places_m[:, SHOULDER_KEYPOINTS] + places_m[:, HIP_KEYPOINTS]).T
    return round(np.arctan2(*(left - right)) / (2 * np.pi) * _HEADINGS) % _HEADINGS
