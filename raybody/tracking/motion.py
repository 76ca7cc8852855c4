"""Fits one motion to all of a track's frames: close to what each saw, and free of jitter.

The terms are in metres and seconds, so the answer hardly depends on the frame rate.
"""

import copy
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from scipy.ndimage import uniform_filter1d

from raybody.geometry.camera import NEAREST_M
from raybody.geometry.rotations import (
    axis_angle_from_matrix,
    matrix_from_6d,
    matrix_from_axis_angle,
)
from raybody.geometry.skeletons import KEYPOINTS, LIMB_KEYPOINTS
from raybody.tracking.evidence import Evidence
from raybody.tracking.footing import Footing
from raybody.tracking.least_squares import NormalEquations, derivative, robust, roughness, smoothed
from raybody.tracking.puppet import SLACK, UNKNOWNS, Motion, Puppet

_STEPS = 3
# A long track is fitted in windows. Each continues the last, and sees beyond what it keeps.
_WINDOW, _LOOK_AHEAD, _CONTINUED = 240, 30, 2

# Set on rendered clips of CMU's training subjects.
_TURNS_OVER_S, _PATH_OVER_S, _STRAY_TURN = 0.04, 0.08, 0.5
_ACROSS_M, _ACROSS_M_PER_DOUBT, _UNSEEN_M = 0.008, 0.06, 0.2
_DEPTH_M, _DISTANCE_SHARE = 0.08, 0.05
_OUTLIER = 2.0  # times a term's usual error
_CALM_M_S2, _LIVELINESS, _SPEED_M_S = 5.0, 1.0, 5.0
_SLACK_CHANGES_IN_S = 0.1
_FACE_SHARE = np.array([0.3] * 5 + [1] * 12)  # the face's five points stray together


@dataclass(frozen=True)
class Fitted:
    axis_angles: Float[np.ndarray, "frames 24 3"]
    translation: Float[np.ndarray, "frames 3"]
    points: Float[np.ndarray, "frames 23 3"]


def fitted_motion(puppet: Puppet, seen: Evidence, footing: Footing | None = None) -> Fitted:
    count = len(seen.times_s)
    fitted = Fitted(np.empty((count, 24, 3)), np.empty((count, 3)), np.empty((count, 23, 3)))
    for start in range(0, max(count - _LOOK_AHEAD, 1), _WINDOW):
        continued = min(start, _CONTINUED)
        kept = slice(start - continued, start)
        window = slice(kept.start, start + _WINDOW + _LOOK_AHEAD)
        guess = _first_guess(puppet, seen, window)
        motion = copy.deepcopy(guess)
        motion.rotations[:continued] = matrix_from_axis_angle(fitted.axis_angles[kept])
        motion.translation[:continued] = fitted.translation[kept]
        for _ in range(_STEPS):
            equations = _equations(puppet, motion, guess, seen[window], footing and footing[window])
            motion = motion.stepped(equations.step(fixed=continued))
        fitted.axis_angles[window] = axis_angle_from_matrix(motion.rotations)
        fitted.translation[window] = motion.translation
        fitted.points[window] = puppet.points(motion)
    return fitted


def _equations(
    puppet: Puppet, motion: Motion, guess: Motion, seen: Evidence, footing: Footing | None
) -> NormalEquations:
    equations = NormalEquations.empty(len(seen.times_s), UNKNOWNS)
    points, slopes = puppet.points_and_slopes(motion)
    _add_pictures(equations, points[:, KEYPOINTS], slopes[:, KEYPOINTS], seen)
    _add_inertia(equations, points[:, KEYPOINTS], slopes[:, KEYPOINTS], seen.times_s)
    _add_slack(equations, motion.turns_from(guess), seen.times_s)
    if footing:
        footing.add_to(equations, points, slopes, seen.times_s)
    return equations


def _first_guess(puppet: Puppet, seen: Evidence, window: slice) -> Motion:
    """Each rotation and the path, smoothed on their own. Frames that stray far count less."""
    before = min(window.start, _LOOK_AHEAD)
    seen = seen[window.start - before : window.stop + _LOOK_AHEAD]
    columns = matrix_from_axis_angle(seen.axis_angles).mT[..., :2, :].reshape(len(seen.trust), -1)
    smooth = smoothed(seen.times_s, columns, seen.trust, 3 * _TURNS_OVER_S)
    strays = np.linalg.norm((columns - smooth)[:, :6], axis=1)  # of the pelvis
    weights = seen.trust * robust(strays / _STRAY_TURN)
    smooth = smoothed(seen.times_s, columns, weights, _TURNS_OVER_S)
    rotations = matrix_from_6d(smooth.reshape(-1, 24, 6))
    centres = smoothed(seen.times_s, _centre(seen.keypoints), weights, _PATH_OVER_S)
    in_place = puppet.points(Motion(rotations, np.zeros_like(centres)))
    wanted = slice(before, before + window.stop - window.start)
    return Motion(rotations[wanted], (centres - _centre(in_place))[wanted])


def _add_pictures(
    equations: NormalEquations,
    points: Float[np.ndarray, "frames 17 3"],
    slopes: Float[np.ndarray, "frames 17 3 unknowns"],
    seen: Evidence,
) -> None:
    """A frame knows a keypoint's ray well, its depth in the body less, and its distance least."""
    depths, seen_depths = (np.maximum(one[..., 2:], NEAREST_M) for one in (points, seen.keypoints))
    rays, seen_rays = points[..., :2] / depths, seen.keypoints[..., :2] / seen_depths
    across = (rays - seen_rays) * seen_depths
    across_slopes = slopes[:, :, :2] - rays[..., None] * slopes[:, :, 2:]
    across_slopes *= (seen_depths / depths)[..., None]
    doubt = -np.log2(np.maximum(seen.confidence, 1e-3))
    usual_m = np.minimum(_ACROSS_M + _ACROSS_M_PER_DOUBT * doubt, _UNSEEN_M)
    weights = robust(np.linalg.norm(across, axis=-1) / usual_m / _OUTLIER) / usual_m**2
    weights *= _FACE_SHARE * (seen.trust[:, None] > 0)
    equations.add_errors(across, across_slopes, weights[..., None])

    deeper, deeper_slopes = (points - seen.keypoints)[..., 2], slopes[:, :, 2]
    further, further_slopes = (one.mean(axis=1, keepdims=True) for one in (deeper, deeper_slopes))
    within = deeper - further
    weights = _FACE_SHARE * seen.trust[:, None] * robust(within / _DEPTH_M / _OUTLIER)
    equations.add_errors(within, deeper_slopes - further_slopes, weights / _DEPTH_M**2)
    usual_m = _DISTANCE_SHARE * seen_depths.mean(axis=1)
    equations.add_errors(further, further_slopes, seen.trust[:, None] / usual_m**2)


def _add_inertia(
    equations: NormalEquations,
    points: Float[np.ndarray, "frames 17 3"],
    slopes: Float[np.ndarray, "frames 17 3 unknowns"],
    times_s: Float[np.ndarray, " frames"],
) -> None:
    """A point that is already accelerating may do so freely, which keeps fast moves fast."""
    squares = (derivative(times_s, points, 2) ** 2).sum(axis=-1)
    usual = _CALM_M_S2**2 + _LIVELINESS * uniform_filter1d(squares, 3, axis=0)
    bands = roughness(times_s, 2, _FACE_SHARE / usual)
    bands += roughness(times_s, 1, np.tile(_FACE_SHARE / _SPEED_M_S**2, (len(times_s) - 1, 1)))
    equations.add_form(points, slopes, bands[..., None])


def _add_slack(
    equations: NormalEquations,
    turns: Float[np.ndarray, "frames turns"],
    times_s: Float[np.ndarray, " frames"],
) -> None:
    """Joints stay near the first guess, which keeps them within what bodies do."""
    weights = np.broadcast_to(SLACK**-2, turns.shape)
    bands = roughness(times_s, 1, _SLACK_CHANGES_IN_S**2 * weights[1:])
    bands[0] += weights
    equations.add_form_of_unknowns(turns, bands)


def _centre(points: Float[np.ndarray, "frames points 3"]) -> Float[np.ndarray, "frames 3"]:
    return points[:, LIMB_KEYPOINTS].mean(axis=1)
