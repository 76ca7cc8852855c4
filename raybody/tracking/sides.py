"""Undoes frames that took left for right, or a back for a front, by their neighbours in time."""

from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Float, Int

from raybody.body.kinematics import mirrored
from raybody.geometry.rotations import unit
from raybody.geometry.skeletons import (
    KNEE_KEYPOINTS,
    LIMB_KEYPOINTS,
    MIRRORED_KEYPOINTS,
    joints_named,
)
from raybody.tracking.evidence import Evidence

_LEG_JOINTS = joints_named("hip", "knee", "ankle", "foot")
_LEGS_SWAPPED = np.where(np.arange(17) < KNEE_KEYPOINTS.start, np.arange(17), MIRRORED_KEYPOINTS)
# The four readings of a frame, and what it costs to prefer each to the networks' own.
_IS_TURNED, _IS_SWAPPED = np.array([[False, False, True, True], [False, True, False, True]])
_TURN_COST_PER_S, _SWAP_COST_PER_S = 30.0, 40.0
_JITTER_M, _SPEED_M_S = 0.08, 1.5
_CORRECTED_TRUST = 0.3


def untangled(seen: Evidence) -> Evidence:
    frames = np.flatnonzero(seen.trust)
    points = seen.keypoints[frames].astype(np.float32)
    turned = _turned(points)
    readings = np.stack([points, points[:, _LEGS_SWAPPED], turned, turned[:, _LEGS_SWAPPED]], 1)
    chosen = np.zeros(len(seen.trust), int)
    chosen[frames] = _smoothest(readings[:, :, LIMB_KEYPOINTS], seen.times_s[frames])
    return _with_legs_swapped(_turned_about(seen, _IS_TURNED[chosen]), _IS_SWAPPED[chosen])


def _smoothest(
    readings: Float[np.ndarray, "frames 4 12 3"], times_s: Float[np.ndarray, " frames"]
) -> Int[np.ndarray, " frames"]:
    """The Viterbi algorithm."""
    readings = readings - readings.mean(axis=2, keepdims=True)
    cost_per_s = _TURN_COST_PER_S * _IS_TURNED + _SWAP_COST_PER_S * _IS_SWAPPED
    steps_s = np.diff(times_s)
    own_costs = cost_per_s * (np.median(steps_s) if len(steps_s) else 1)
    costs, came_from = own_costs, []
    for before, after, step_s in zip(readings, readings[1:], steps_s, strict=False):
        moves = ((after[:, None] - before) ** 2).sum(axis=(2, 3))
        ways = costs + moves / (2 * (_JITTER_M**2 + (_SPEED_M_S * step_s) ** 2))
        came_from.append(ways.argmin(axis=1))
        costs = ways.min(axis=1) + own_costs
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
    rotations = mirrored(seen.rotations[where])
    rotations[:, 0] = _depth_mirrors(seen.keypoints[where]) * (-1, 1, 1) @ rotations[:, 0]
    return _corrected(seen, where, _turned(seen.keypoints[where]), rotations, MIRRORED_KEYPOINTS)


def _with_legs_swapped(seen: Evidence, where: Bool[np.ndarray, " frames"]) -> Evidence:
    rotations = seen.rotations[where]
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
        "rotations": rotations,
        "confidence": seen.confidence[where][:, order],
        "occluded": seen.occluded[where][:, order],
        "trust": seen.trust[where] * _CORRECTED_TRUST,
    }
    columns = {name: getattr(seen, name).copy() for name in changes}
    for name, values in changes.items():
        columns[name][where] = values
    return replace(seen, **columns)
