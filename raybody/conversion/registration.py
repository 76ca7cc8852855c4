"""One body model laid over another's mean shape. They need share nothing but SMPL's joint tree."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int
from scipy.spatial import KDTree

from raybody.body.kinematics import local_from_global
from raybody.body.model import BETAS, BodyModel
from raybody.conversion.markers import Markers, face_normals, spread_faces
from raybody.errors import BodyError
from raybody.geometry.rotations import (
    axis_angle_from_matrix,
    matrix_from_axis_angle,
    rotation_between,
    unit,
)
from raybody.geometry.skeletons import LIMB_JOINTS, PARENTS, SIDES, joints_named

_MARKERS, _ROUNDS = 1500, 15
_LIMB_BONES = joints_named("hip", "knee", "shoulder", "elbow")
_SIDE_GAP_M = 0.02  # added between left and right, so that one inner thigh never matches the other
_OUTLIER_M = 0.01
_MAX_GAP_M = 0.02
# What each costs beside a metre of gap across the skin: a metre along it, a metre at the limbs'
# joints, a radian from the first guess, and one unit of a beta.
_SLIDING, _JOINT_GAP, _TURNING, _RESHAPING = 0.1, 0.2, 0.003, 1e-4
_PRIOR = np.concatenate([np.full(BETAS, _RESHAPING), np.full(72, _TURNING), np.zeros(3)])


@dataclass(frozen=True)
class Registration:
    """The target's parameters that give the source's mean shape in the source's rest pose."""

    betas: Float[np.ndarray, " betas"]
    rotations: Float[np.ndarray, "24 3 3"]
    shift: Float[np.ndarray, " 3"]
    betas_slopes: Float[np.ndarray, "betas betas"]  # per unit of each of the source's
    source_faces: Int[np.ndarray, "markers 3"]
    target_faces: Int[np.ndarray, "markers 3"]  # which lie on those


def register(source: BodyModel, target: BodyModel) -> Registration:
    """Iterative closest points, point to plane, with a Gauss-Newton step in each round."""
    target_faces = spread_faces(target, _MARKERS)
    skin, limbs = Markers.on_skin(target, target_faces), Markers.on_joints(target, LIMB_JOINTS)
    source_skin = Markers.on_skin(source, source.faces)
    source_limbs = Markers.on_joints(source, LIMB_JOINTS).points
    tree = KDTree(_with_sides(source_skin.points.template, source_skin))
    source_normals = unit(face_normals(source))

    first_guess = _aimed_limbs(source, target)
    betas, rotations = np.zeros(BETAS), first_guess
    shift = np.mean(source_limbs.template - limbs.posed(betas, rotations), axis=0)
    for _ in range(_ROUNDS):
        points = skin.posed(betas, rotations) + shift
        nearest = tree.query(_with_sides(points, skin))[1]
        skin_gaps = source_skin.points.template[nearest] - points
        joint_gaps = source_limbs.template - limbs.posed(betas, rotations) - shift
        costs = _Costs(source_normals[nearest], skin_gaps, joint_gaps)
        slopes = costs.rows(_slopes(skin, betas, rotations), _slopes(limbs, betas, rotations))
        inverse = np.linalg.inv(slopes.T @ slopes + np.diag(_PRIOR**2))
        turned = axis_angle_from_matrix(first_guess.mT @ rotations)
        pull = _PRIOR**2 * np.concatenate([betas, turned.ravel(), shift])
        gaps = costs.rows(skin_gaps[..., None], joint_gaps[..., None])[:, 0]
        step = inverse @ (slopes.T @ gaps - pull)
        betas, shift = betas + step[:BETAS], shift + step[-3:]
        rotations = rotations @ matrix_from_axis_angle(step[BETAS:-3].reshape(-1, 3))
    if not np.linalg.norm(skin_gaps, axis=1).mean() < _MAX_GAP_M:
        raise BodyError(
            f"The body model {target.id} cannot take the shape of an average adult. "
            "Give a model like SMPL's: in metres, Y up and facing +Z."
        )
    reshaped = costs.rows(source_skin.points.shapedirs[nearest], source_limbs.shapedirs)
    betas_slopes = (inverse @ slopes.T @ reshaped)[:BETAS]
    return Registration(betas, rotations, shift, betas_slopes, source.faces[nearest], target_faces)


@dataclass(frozen=True)
class _Costs:
    """Weighs movements of the skin and joints. Where the models differ much, they count less."""

    normals: Float[np.ndarray, "markers 3"]
    skin_gaps: Float[np.ndarray, "markers 3"]
    joint_gaps: Float[np.ndarray, "joints 3"]

    def rows(
        self, skin: Float[np.ndarray, "markers 3 n"], joints: Float[np.ndarray, "joints 3 n"]
    ) -> Float[np.ndarray, "rows n"]:
        skin = skin * _cauchy_weights(np.vecdot(self.skin_gaps, self.normals))
        joints = joints * _cauchy_weights(np.linalg.norm(self.joint_gaps, axis=1))
        terms = (self.normals[:, None] @ skin, _SLIDING * skin, _JOINT_GAP * joints)
        return np.concatenate([term.reshape(-1, term.shape[-1]) for term in terms])


def _cauchy_weights(gaps: Float[np.ndarray, " n"]) -> Float[np.ndarray, "n 1 1"]:
    return (len(gaps) * (1 + (gaps / _OUTLIER_M) ** 2))[:, None, None] ** -0.5


def _slopes(markers: Markers, betas: np.ndarray, rotations: np.ndarray) -> np.ndarray:
    return np.dstack(
        [markers.shape_slopes(betas, rotations), markers.pose_slopes(betas, rotations)]
    )


def _with_sides(points: Float[np.ndarray, "n 3"], markers: Markers) -> Float[np.ndarray, "n 4"]:
    left, right = (markers.weights[:, joints_named(side)].sum(axis=1) for side in SIDES)
    return np.column_stack([points, _SIDE_GAP_M / 2 * (left - right)])


def _aimed_limbs(source: BodyModel, target: BodyModel) -> Float[np.ndarray, "24 3 3"]:
    """Local rotations that point the target's arms and legs as the source's point at rest."""
    turns = np.tile(np.eye(3), (len(PARENTS), 1, 1))
    for joint, parent in enumerate(PARENTS[1:], start=1):
        turns[joint] = turns[parent]
        if joint in _LIMB_BONES:
            ends = [joint, PARENTS.index(joint)]
            bone, wanted = (np.diff(b.joints.template[ends], axis=0)[0] for b in (target, source))
            turns[joint] = rotation_between(turns[parent] @ bone, wanted) @ turns[parent]
    return local_from_global(turns)
