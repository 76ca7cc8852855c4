"""Undoes frames that took left for right, or a back for a front, by their neighbours in time."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.ndimage import median_filter

from raybody.body.kinematics import mirrored
from raybody.geometry.rotations import axis_angle_from_matrix, matrix_from_axis_angle, unit
from raybody.geometry.skeletons import (
    HIP_KEYPOINTS,
    KNEE_KEYPOINTS,
    LIMB_KEYPOINTS,
    MIRRORED_KEYPOINTS,
    SHOULDER_KEYPOINTS,
    joints_named,
)
from raybody.tracking.evidence import Evidence

_LEG_JOINTS = joints_named("hip", "knee", "ankle", "foot")
_LEGS_SWAPPED = np.where(np.arange(17) < KNEE_KEYPOINTS.start, np.arange(17), MIRRORED_KEYPOINTS)
# The four readings of a frame. The first is the networks' own.
_IS_TURNED, _IS_SWAPPED = np.array([[False, False, True, True], [False, True, False, True]])
_COST_PER_S = 30.0  # of each correction, which therefore needs a leap at its ends to pay for it
_JITTER_M, _SPEED_M_S = 0.08, 1.5
_PACE_FRAMES, _PACE_WEIGHT = 7, 0.1
_SPIN_FRAMES, _SPIN_RAD_S = 15, 2.5
_CORRECTED_TRUST = 0.3


def untangled(seen: Evidence) -> Evidence:
    frames = np.flatnonzero(seen.trust)
    if len(frames) < 2:
        return seen
    points, steps_s = seen.keypoints[frames], np.diff(seen.times_s[frames])
    # Half of a pirouette, turned about, looks like a calm turn and back.
    caution = 1 + (_spin_rad_s(points, steps_s)[:, None] / _SPIN_RAD_S) ** 2
    costs = caution * _COST_PER_S * np.add(_IS_TURNED, _IS_SWAPPED, dtype=int)
    chosen = np.zeros(len(seen.trust), int)
    chosen[frames] = _cheapest_path(np.median(steps_s) * costs, _leaps(points, steps_s))
    return _with_legs_swapped(_turned_about(seen, _IS_TURNED[chosen]), _IS_SWAPPED[chosen])


def _spin_rad_s(
    points: Float[np.ndarray, "frames 17 3"], steps_s: Float[np.ndarray, " steps"]
) -> Float[np.ndarray, " frames"]:
    """About the picture's vertical. A median, which the flips themselves do not move."""
    left, right = np.unstack(points[:, SHOULDER_KEYPOINTS] + points[:, HIP_KEYPOINTS], axis=1)
    x, _, z = (left - right).T
    rates = median_filter(np.diff(np.unwrap(np.arctan2(z, x))) / steps_s, _SPIN_FRAMES)
    return np.append(rates, rates[-1])


def _leaps(
    points: Float[np.ndarray, "frames 17 3"], steps_s: Float[np.ndarray, " steps"]
) -> Float[np.ndarray, "steps 4 4"]:
    """How unlikely each reading is after each of the frame before, at the pace around them."""
    orders = np.stack([np.arange(17), _LEGS_SWAPPED])[:, LIMB_KEYPOINTS]
    limbs = np.concatenate([points[:, orders], _turned(points)[:, orders]], axis=1)
    limbs -= limbs.mean(axis=2, keepdims=True)
    squares = np.array([((new[:, None] - old) ** 2).sum((2, 3)) for old, new in pairwise(limbs)])
    pace = median_filter(squares.min(axis=(1, 2)), _PACE_FRAMES)
    usual = 2 * (_JITTER_M**2 + (_SPEED_M_S * steps_s) ** 2) + _PACE_WEIGHT * pace
    return squares / usual[:, None, None]


def _cheapest_path(
    own_costs: Float[np.ndarray, "frames 4"], step_costs: Float[np.ndarray, "steps 4 4"]
) -> Int[np.ndarray, " frames"]:
    """The Viterbi algorithm."""
    costs, came_from = own_costs[0], []
    for own, steps in zip(own_costs[1:], step_costs, strict=True):
        ways = costs + steps
        came_from.append(ways.argmin(axis=1))
        costs = ways.min(axis=1) + own
    path = [costs.argmin()]
    for choices in reversed(came_from):
        path.append(choices[path[-1]])
    return np.array(path[::-1])


def _depth_mirrors(points: Float[np.ndarray, "frames 17 3"]) -> Float[np.ndarray, "frames 3 3"]:
    rays = unit(points.mean(axis=1))
    return np.eye(3, dtype=points.dtype) - 2 * rays[:, :, None] * rays[:, None]


def _turned(points: Float[np.ndarray, "frames 17 3"]) -> Float[np.ndarray, "frames 17 3"]:
    """The body that faces the other way, and has the same outline."""
    centres = points.mean(axis=1, keepdims=True)
    return centres + (points - centres)[:, MIRRORED_KEYPOINTS] @ _depth_mirrors(points)


def _turned_about(seen: Evidence, where: Bool[np.ndarray, " frames"]) -> Evidence:
    rotations = mirrored(matrix_from_axis_angle(seen.axis_angles[where]))
    rotations[:, 0] = _depth_mirrors(seen.keypoints[where]) * (-1, 1, 1) @ rotations[:, 0]
    return _corrected(seen, where, _turned(seen.keypoints[where]), rotations, MIRRORED_KEYPOINTS)


def _with_legs_swapped(seen: Evidence, where: Bool[np.ndarray, " frames"]) -> Evidence:
    rotations = matrix_from_axis_angle(seen.axis_angles[where])
    rotations[:, _LEG_JOINTS] = mirrored(rotations)[:, _LEG_JOINTS]
    keypoints = seen.keypoints[where][:, _LEGS_SWAPPED]
    return _corrected(seen, where, keypoints, rotations, _LEGS_SWAPPED)


def _corrected(
    seen: Evidence,
    where: Bool[np.ndarray, " frames"],
    keypoints: np.ndarray,
    rotations: np.ndarray,
    order: Int[np.ndarray, " 17"],
) -> Evidence:
    changes = {
        "keypoints": keypoints,
        "axis_angles": axis_angle_from_matrix(rotations),
        "confidence": seen.confidence[where][:, order],
        "occluded": seen.occluded[where][:, order],
        "trust": seen.trust[where] * _CORRECTED_TRUST,
    }
    columns = {name: getattr(seen, name).copy() for name in changes}
    for name, values in changes.items():
        columns[name][where] = values
    return replace(seen, **columns)
