"""From one real and several synthetic views of a skeleton to the depth of each bone."""

import itertools

import numpy as np
from jaxtyping import Bool, Float

from raybody.pose.multiview.limits import LIMBS, Limits, are_possible, limb_bones
from raybody.pose.multiview.views import HIPS, SHOULDERS, STEP_RADIANS

Views = Float[np.ndarray, "people views 12 2"]  # the first is the real one
Joints = Float[np.ndarray, "people 12 3"]
PerBone = Float[np.ndarray, "people 4 2"]

_SIGNS = np.array(list(itertools.product((1.0, -1.0), repeat=2)))[:, None, None]
# In the skeletons' unit, about 0.4 m.
_CLEAR_SHIFT = 0.1
_FACTORISED_DEPTH_ERROR, _LENGTH_ERROR = 0.2, 0.12
_TEMPLATE_SHARE = 0.6


def factorise(views: Views) -> Joints:
    """Tomasi and Kanade: the views of one rigid shape have rank three.

    The synthetic cameras are known, so they settle the metric upgrade.
    """
    angles = STEP_RADIANS * np.arange(views.shape[1])
    cameras = np.zeros((len(angles), 2, 3))
    cameras[:, 0, 0], cameras[:, 0, 2], cameras[:, 1, 1] = np.cos(angles), np.sin(angles), 1
    left, strengths, right = np.linalg.svd(
        views.mT.reshape(len(views), -1, 12), full_matrices=False
    )
    upgrade = np.linalg.pinv(cameras.reshape(-1, 3)) @ (left * strengths[:, None])[..., :3]
    return (upgrade @ right[:, :3]).mT


def constrained(views: Views, joints: Joints, template: PerBone, limits: Limits) -> Joints:
    """Gives each limb bone the depth that its length leaves, |Δz| = sqrt(L² - |Δxy|²)."""
    bones = limb_bones(joints)
    lengths = _lengths(bones, template, is_flat=views.shape[1] == 1)
    depths = np.sqrt(np.maximum(lengths**2 - np.square(bones[..., :2]).sum(axis=-1), 0))
    options = np.broadcast_to(bones, (len(_SIGNS), *bones.shape)).copy()
    options[..., 2] = _SIGNS * depths
    possible = are_possible(limits, joints, options)
    possible |= ~possible.any(axis=0)
    for view in range(1, views.shape[1]):
        possible = _borrow_directions(possible, views, view)
    # Where no view was clear, the bone lies nearly flat, and the nearest option will do.
    distances = np.abs(options[..., 2] - bones[..., 2]).sum(axis=-1)
    chosen = np.where(possible, distances, np.inf).argmin(axis=0)
    signed = np.take_along_axis(options[..., 2], chosen[None, ..., None], axis=0)[0]
    # A length says little about the depth of a bone that lies flat, so there the views count.
    errors = _LENGTH_ERROR * lengths / np.maximum(depths, 1e-3)
    trust = 1 / (1 + (errors / _FACTORISED_DEPTH_ERROR) ** 2) if views.shape[1] > 1 else 1
    bones[..., 2] += trust * (signed - bones[..., 2])
    result = joints.copy()
    result[:, LIMBS[:, 1:]] = joints[:, LIMBS[:, :1]] + np.cumsum(bones, axis=2)
    return result


def turned_torso(joints: Joints, view: np.ndarray, widths: Float[np.ndarray, " 2"]) -> Joints:
    """With no synthetic view, the viewpoint alone says how the shoulders and hips are turned."""
    result = joints.copy()
    for pair, width in zip((SHOULDERS, HIPS), widths, strict=True):
        result[:, pair, 2] = -width * np.sin(view * STEP_RADIANS)[:, None] * (0.5, -0.5)
    return result


def _lengths(bones: Float[np.ndarray, "people 4 2 3"], template: PerBone, is_flat: bool) -> PerBone:
    """Equal on the left and the right, and drawn towards the template's proportions."""
    measured = np.linalg.norm(bones, axis=-1)
    paired = measured.reshape(-1, 2, 2, 2).mean(axis=2).repeat(2, axis=1)
    # In a single view, only the least foreshortened bones show the scale.
    scale = np.quantile(measured / template, 0.7 if is_flat else 0.5, axis=(1, 2), keepdims=True)
    share = 1 if is_flat else _TEMPLATE_SHARE
    return share * scale * template + (1 - share) * paired


def _borrow_directions(
    possible: Bool[np.ndarray, "options people 4"], views: Views, view: int
) -> Bool[np.ndarray, "options people 4"]:
    """A bone that points at the real camera, or away, points left or right in a turned one."""
    real, turned = (np.diff(views[:, n, LIMBS, 0], axis=-1) for n in (0, view))
    shifts = turned - real * np.cos(view * STEP_RADIANS)
    for bone in range(2):
        agreeing = possible & (_SIGNS[..., bone] * shifts[..., bone] > _CLEAR_SHIFT)
        possible = np.where(agreeing.any(axis=0), agreeing, possible)
    return possible
