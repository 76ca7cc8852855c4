"""When each foot is planted, and what that and the floor ask of a motion."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Bool, Float
from scipy.ndimage import morphological_gradient

from raybody.geometry.rotations import unit
from raybody.geometry.skeletons import ANKLE_KEYPOINTS, HIP_KEYPOINTS, POINT_NAMES, SIDES
from raybody.tracking.evidence import Evidence
from raybody.tracking.least_squares import NormalEquations, robust, roughness

FEET = np.array(
    [
        [POINT_NAMES.index(f"{side}_{part}") for part in ("ankle", "heel", "big_toe")]
        for side in SIDES
    ]
)
# Set on rendered clips of CMU's training subjects. Depth is the less sure, so it may move faster.
_STILL_M_S, _SHARE_OF_PACE, _DEPTH_SHARE = 0.35, 0.35, 0.25
_SHORTEST_STANCE_S, _RESTING_S, _SHUFFLE_S, _WANDER_M = 0.09, 0.5, 0.25, 0.07
_NEAR_FLOOR_M, _NEAR_OTHER_FOOT_M = 0.25, 0.12
_SLIP_M_S, _FIRM_AFTER_S = 0.05, 0.3
_OFF_FLOOR_M, _STEP_UP_M, _SUNK_M = 0.02, 0.06, 0.01


def still_feet(
    points: Float[np.ndarray, "frames 23 3"], seen: Evidence
) -> Bool[np.ndarray, "frames 2"]:
    """Whether each foot is in the picture and at rest. The camera must be fixed."""
    if len(points) < 2:
        return np.zeros((len(points), 2), bool)
    hips, ankles = points[:, HIP_KEYPOINTS], points[:, ANKLE_KEYPOINTS]
    pace = _speeds(hips, seen.times_s).mean(axis=1, keepdims=True)  # a runner's foot barely rests
    is_slow = _speeds(ankles, seen.times_s) < np.maximum(_STILL_M_S, _SHARE_OF_PACE * pace)
    # Noise fakes a moment's speed, above all at a track's ends, but takes the foot nowhere.
    moment = 2 * round(_RESTING_S / 2 / max(np.median(np.diff(seen.times_s)), 1 / 240)) + 3
    ranges = morphological_gradient(_in_picture(ankles), (moment, 1, 1))
    is_slow |= np.linalg.norm(ranges, axis=-1) < _WANDER_M
    return is_slow & (seen.confidence[:, ANKLE_KEYPOINTS] > 0)


@dataclass(frozen=True)
class Footing:
    up: Float[np.ndarray, " 3"]  # in the camera frame
    levels: Float[np.ndarray, "2 3"]  # of FEET along `up`, when they are flat on the floor
    stance_s: Float[np.ndarray, "frames 2"]  # how long the foot stays planted; 0 while it is not
    is_seen: Bool[np.ndarray, "frames 2"]

    @classmethod
    def of(
        cls,
        points: Float[np.ndarray, "frames 23 3"],
        seen: Evidence,
        up: Float[np.ndarray, " 3"],
        levels: Float[np.ndarray, "2 3"],
    ) -> "Footing":
        ankles = points[:, ANKLE_KEYPOINTS]
        heights = ankles @ up - levels[:, 0]
        is_lowest = heights < heights.min(axis=1, keepdims=True) + _NEAR_OTHER_FOOT_M
        is_planted = still_feet(points, seen) & is_lowest & (abs(heights) < _NEAR_FLOOR_M)
        stances = [_stances(seen.times_s, ankles[:, foot], is_planted[:, foot]) for foot in (0, 1)]
        return cls(up, levels, np.stack(stances, axis=1), seen.confidence[:, ANKLE_KEYPOINTS] > 0)

    def __getitem__(self, frames: slice) -> "Footing":
        return replace(self, stance_s=self.stance_s[frames], is_seen=self.is_seen[frames])

    def add_to(
        self,
        equations: NormalEquations,
        points: Float[np.ndarray, "frames 23 3"],
        slopes: Float[np.ndarray, "frames 23 3 unknowns"],
        times_s: Float[np.ndarray, " frames"],
    ) -> None:
        feet, slopes = points[:, FEET], slopes[:, FEET]
        # A foot rolls through a short stance, and stays just where it is in a long one.
        stance_s = np.minimum(self.stance_s[:-1], self.stance_s[1:])
        firmness = (stance_s > 0) * (1 + (np.minimum(stance_s, 5) / _FIRM_AFTER_S) ** 2) ** 1.5
        bands = roughness(times_s, 1, firmness / _SLIP_M_S**2)[:2]
        equations.add_form(feet, slopes, bands[..., None, None])

        heights, is_planted = feet @ self.up - self.levels, self.stance_s[..., None] > 0
        on_floor = is_planted * robust(heights / _STEP_UP_M) / _OFF_FLOOR_M**2
        # Legs beyond the picture would fold up, though it is the distance that is wrong.
        is_sunk = (heights < 0) & self.is_seen[..., None]
        not_below = is_sunk * robust(heights / _STEP_UP_M) / _SUNK_M**2
        equations.add_errors(heights, self.up @ slopes, on_floor + not_below)


def _speeds(
    points: Float[np.ndarray, "frames points 3"], times_s: Float[np.ndarray, " frames"]
) -> Float[np.ndarray, "frames points"]:
    velocities, rays = np.gradient(points, times_s, axis=0), unit(points)
    velocities -= (1 - _DEPTH_SHARE) * rays * np.vecdot(velocities, rays)[..., None]
    return np.linalg.norm(velocities, axis=-1)


def _in_picture(points: Float[np.ndarray, "*batch 3"]) -> Float[np.ndarray, "*batch 3"]:
    """All at one distance, so that errors of depth drop out."""
    return unit(points) * np.median(np.linalg.norm(points, axis=-1))


def _stances(
    times_s: Float[np.ndarray, " frames"],
    ankle: Float[np.ndarray, "frames 3"],
    is_planted: Bool[np.ndarray, " frames"],
) -> Float[np.ndarray, " frames"]:
    """The length of the stance that each frame is in. A foot that creeps away ends its stance."""
    lengths_s = np.zeros(len(times_s))
    in_picture = _in_picture(ankle)
    start, total, free_until_s = 0, np.zeros(3), -np.inf
    for frame, time_s in enumerate(times_s):
        count = frame - start
        if count and np.linalg.norm(in_picture[frame] - total / count) > _WANDER_M:
            free_until_s = time_s + _SHUFFLE_S * is_planted[frame]
        if is_planted[frame] and time_s > free_until_s:
            total += in_picture[frame]
            continue
        lengths_s[start:frame] = times_s[frame - 1] - times_s[start]
        start, total = frame + 1, np.zeros(3)
    if start < len(times_s):
        lengths_s[start:] = times_s[-1] - times_s[start]
    return lengths_s * (lengths_s > _SHORTEST_STANCE_S)
