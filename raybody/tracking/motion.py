"""Fits one motion to all of a track's frames: close to what each saw, and free of jitter.

The terms are in metres and seconds, so the answer hardly depends on the frame rate.
"""

import numpy as np
from jaxtyping import Float
from scipy.ndimage import uniform_filter1d

from raybody.geometry.rotations import matrix_from_6d
from raybody.geometry.skeletons import KEYPOINTS, LIMB_KEYPOINTS
from raybody.tracking.evidence import Evidence
from raybody.tracking.footing import Footing
from raybody.tracking.least_squares import NormalEquations, derivative, robust, roughness, smoothed
from raybody.tracking.puppet import SLACK, UNKNOWNS, Motion, Puppet

NEAREST_M = 0.2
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


def fitted_motion(puppet: Puppet, seen: Evidence, footing: Footing | None = None) -> Motion:
    count = len(seen.times_s)
    motion = Motion(np.empty((count, 24, 3, 3)), np.empty((count, 3)))
    start = 0
    while start < count:
        continued = min(start, _CONTINUED)
        window = slice(start - continued, start + _WINDOW + _LOOK_AHEAD)
        guess = _first_guess(puppet, seen, window)
        current = Motion(guess.rotations.copy(), guess.translation.copy())
        current[:continued] = motion[start - continued : start]
        for _ in range(_STEPS):
            equations = NormalEquations.empty(len(current.rotations), UNKNOWNS)
            points, slopes = puppet.points_and_slopes(current)
            _add_pictures(equations, points[:, KEYPOINTS], slopes[:, KEYPOINTS], seen[window])
            _add_inertia(equations, points, slopes, seen.times_s[window])
            _add_slack(equations, current.turns_from(guess), seen.times_s[window])
            if footing:
                footing[window].add_to(equations, points, slopes, seen.times_s[window])
            current = current.stepped(equations.step(continued))
        motion[window] = current
        start = count if window.stop >= count else start + _WINDOW
    return motion


def _first_guess(puppet: Puppet, seen: Evidence, window: slice) -> Motion:
    """Each rotation and the path, smoothed on their own. Frames that stray far count less."""
    before = min(window.start, _LOOK_AHEAD)
    seen = seen[window.start - before : window.stop + _LOOK_AHEAD]
    columns = seen.rotations.mT[..., :2, :].reshape(len(seen.trust), -1).astype(np.float64)
    smooth = smoothed(seen.times_s, columns, seen.trust, 3 * _TURNS_OVER_S)
    strays = np.linalg.norm((columns - smooth)[:, :6], axis=1)  # of the pelvis
    weights = seen.trust * robust(strays / _STRAY_TURN)
    smooth = smoothed(seen.times_s, columns, weights, _TURNS_OVER_S)
    rotations = matrix_from_6d(smooth.reshape(-1, 24, 6))
    centres = smoothed(seen.times_s, _centre(seen.keypoints), weights, _PATH_OVER_S)
    in_place = puppet.points(Motion(rotations, np.zeros_like(centres)))
    return Motion(rotations, centres - _centre(in_place))[
        before : before + window.stop - window.start
    ]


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
    points: Float[np.ndarray, "frames 23 3"],
    slopes: Float[np.ndarray, "frames 23 3 unknowns"],
    times_s: Float[np.ndarray, " frames"],
) -> None:
    """A point that is already accelerating may do so freely, which keeps fast moves fast."""
    points, slopes = points[:, KEYPOINTS], slopes[:, KEYPOINTS]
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
