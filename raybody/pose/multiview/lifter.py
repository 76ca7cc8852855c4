"""The method's steps in order: viewpoint, synthetic views, bone lengths and directions."""

import numpy as np
from jaxtyping import Float, Int

from raybody.geometry.rotations import matrix_from_axis_angle, matrix_from_euler
from raybody.geometry.skeletons import FACE_KEYPOINTS, LIMB_KEYPOINTS
from raybody.pose.multiview import depth, twin_gp
from raybody.pose.multiview.limits import limb_bones
from raybody.pose.multiview.model import MultiviewModel
from raybody.pose.multiview.views import HIPS, SHOULDERS, STEP_RADIANS, VIEWS, Skeletons, normalised
from raybody.pose.observation import Observation
from raybody.pose.poses import Lifted
from raybody.pose.view import View

SYNTHETIC_VIEWS = 3
_NEIGHBOURS, _BATCH = 60, 128
_TORSO_WIDTHS = np.array([0.9, 0.45])  # shoulders and hips, in the skeletons' unit
_MAX_LEAN_DEGREES = 50
_UNSURE_BELOW = 0.25


def lift_multiview(
    model: MultiviewModel,
    seen: Observation,
    synthetic_views: int = SYNTHETIC_VIEWS,
    kinematic_constraints: bool = True,
) -> Lifted:
    """The last two arguments are for ablations."""
    view = View.of(seen)
    confidence = seen.confidence[:, LIMB_KEYPOINTS]
    parts = []
    for start in range(0, len(confidence), _BATCH):
        rows = slice(start, start + _BATCH)
        points = view.points[rows, LIMB_KEYPOINTS]
        parts.append(_lift(model, points, confidence[rows], synthetic_views, kinematic_constraints))
    points, rotations, size_m = (np.concatenate(column) for column in zip(*parts, strict=True))
    if kinematic_constraints:
        # Each joint lies on its ray (M v = 0), so nearer ones are smaller than they look.
        points[..., :2] *= np.maximum(1 + points[..., 2:] * view.radius[..., None], 0.3)
    rotations[:, 0] = view.R_view_camera.mT @ rotations[:, 0]
    return Lifted(view.to_camera(points, size_m), rotations)


def _lift(
    model: MultiviewModel,
    points: Skeletons,
    confidence: Float[np.ndarray, "people 12"],
    synthetic_views: int,
    kinematic_constraints: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Keypoints in the unit of `points`, rotations, and that unit in metres."""
    R_upright = _righting(points, confidence)
    points = _completed(model, points @ R_upright[:, :2, :2].mT, confidence)
    skeletons, size = normalised(points)
    viewpoints = model.mixtures.likeliest_view(skeletons)
    neighbours = _nearest(model, skeletons, viewpoints, _NEIGHBOURS)
    examples = model.views[viewpoints[:, None], neighbours].astype(np.float64)
    views = [twin_gp.denoise(skeletons.reshape(-1, 24), examples).reshape(-1, 12, 2)]
    for step in range(synthetic_views):
        views.append(_next_view(model, views[-1], (viewpoints + step) % VIEWS))
    stacked = np.stack(views, axis=1)
    joints = depth.factorise(stacked)
    if not synthetic_views:
        joints = depth.turned_torso(joints, viewpoints, _TORSO_WIDTHS)
    if kinematic_constraints:
        joints = depth.constrained(stacked, joints, model.bone_lengths_m, model.limits)
    joints = size * (joints - joints.mean(axis=1, keepdims=True))
    joints[..., :2] += points.mean(axis=1, keepdims=True)
    lengths = np.linalg.norm(limb_bones(joints), axis=-1).sum(axis=(1, 2))
    size_m = model.bone_lengths_m.sum() / np.maximum(lengths, 1e-6)[:, None]

    # The most similar training pose lends what limb joints do not show: twists, spine and head.
    similar = _nearest(model, skeletons, viewpoints, 1)[:, 0]
    turns = matrix_from_euler("y", np.degrees(viewpoints * STEP_RADIANS)[:, None])
    theirs, rotations = model.keypoints[similar], matrix_from_axis_angle(model.axis_angles[similar])
    face = theirs[:, FACE_KEYPOINTS] - theirs[:, LIMB_KEYPOINTS][:, SHOULDERS].mean(axis=1)[:, None]
    face = face @ turns.mT / size_m[..., None] + joints[:, SHOULDERS].mean(axis=1, keepdims=True)
    rotations[:, 0] = R_upright.mT @ turns @ rotations[:, 0]
    return np.hstack([face, joints]) @ R_upright, rotations, size_m


def _righting(points: Skeletons, confidence: np.ndarray) -> Float[np.ndarray, "people 3 3"]:
    """The views circle a standing person, so one who lies or hangs is turned upright first."""
    x, y = (points[:, HIPS] - points[:, SHOULDERS]).sum(axis=1).T
    lean = np.degrees(np.arctan2(x, y)) * confidence[:, np.r_[SHOULDERS, HIPS]].all(axis=1)
    return matrix_from_euler("z", np.where(abs(lean) > _MAX_LEAN_DEGREES, lean, 0)[:, None])


def _completed(model: MultiviewModel, points: Skeletons, confidence: np.ndarray) -> Skeletons:
    """Missing joints come from the training views that fit the given ones best, at any scale."""
    points, candidates = points.copy(), model.views[:, ::4].reshape(-1, 12, 2)
    given = confidence > np.minimum(_UNSURE_BELOW, confidence.max(axis=1, keepdims=True) / 2)
    given[given.sum(axis=1) < 2] = True
    for pattern in np.unique(given[~given.all(axis=1)], axis=0):
        people = np.flatnonzero((given == pattern).all(axis=1))
        middles = np.tensordot(candidates, pattern / pattern.sum(), (1, 0)).astype("f4")
        theirs = candidates - middles[:, None]
        known = theirs[:, pattern].reshape(len(theirs), -1)
        norms = np.sqrt(np.vecdot(known, known)) + 1e-6
        centres = points[people][:, pattern].mean(axis=1, keepdims=True)
        ours = (points[people][:, pattern] - centres).reshape(len(people), -1).astype("f4")
        fits = ours @ known.T / norms
        best = np.argpartition(-fits, 10, axis=1)[:, :10]
        scales = np.take_along_axis(fits, best, axis=1) / norms[best]
        guess = centres + (theirs[best] * scales[..., None, None]).mean(axis=1)
        points[people] = np.where(pattern[:, None], points[people], guess)
    return points


def _next_view(model: MultiviewModel, skeletons: Skeletons, views: np.ndarray) -> Skeletons:
    rows, views = _nearest(model, skeletons, views, _NEIGHBOURS), views[:, None]
    inputs, outputs = (model.views[v % VIEWS, rows].astype(np.float64) for v in (views, views + 1))
    return twin_gp.predict(skeletons.reshape(-1, 24), inputs, outputs).reshape(-1, 12, 2)


def _nearest(
    model: MultiviewModel, skeletons: Skeletons, views: Int[np.ndarray, " people"], count: int
) -> Int[np.ndarray, "people count"]:
    flat = skeletons.reshape(-1, 24).astype(np.float32)
    rows = np.empty((len(flat), count), int)
    for view in np.unique(views):
        distances = model.squared_norms[view] - 2 * flat[views == view] @ model.views[view].T
        rows[views == view] = np.argpartition(distances, count - 1, axis=1)[:, :count]
    return rows
