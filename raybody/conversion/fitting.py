"""Learns the mapping between two body models, from their meshes and the shipped poses."""

from dataclasses import replace

import numpy as np

from raybody.body.kinematics import mirrored, pose_skeleton
from raybody.body.model import BodyModel
from raybody.body.population import sample_betas
from raybody.conversion.mapping import Mapping, carried, features
from raybody.conversion.markers import Markers
from raybody.conversion.registration import Registration, register
from raybody.geometry.rotations import matrix_from_axis_angle
from raybody.mocap.pose_set import cmu_poses

_PEOPLE, _EVERY_NTH_MARKER = 1000, 5
_POSE_NOISE_RADIANS = 0.1  # so that joints which the mocap seldom moves are covered too
_TURNING = 0.02  # what a radian of correction costs, beside a metre between the skins
_RIDGE = 1.0


def fit_mapping(source: BodyModel, target: BodyModel) -> Mapping:
    """Each random person gets one Gauss-Newton step, and a ridge regression learns the steps."""
    laid = register(source, target)
    rest_turns = pose_skeleton(target.joints.at(laid.betas), laid.rotations).global_rotations
    mapping = Mapping(laid.betas, laid.betas_slopes, rest_turns, corrections=np.empty(0))
    ours, theirs = _paired_markers(source, target, laid)
    damping = len(ours.weights) * np.diag(np.append(np.full(72, _TURNING**2), np.zeros(3)))
    inputs, steps = [], []
    for betas, rotations in zip(*_random_people(source), strict=True):
        own_betas, own_rotations = mapping.betas(betas), carried(rotations, rest_turns)
        wanted = ours.posed(betas, rotations) - source.joints.at(betas)[0]
        placed = theirs.posed(own_betas, own_rotations) - target.joints.at(own_betas)[0]
        slopes = theirs.pose_slopes(own_betas, own_rotations).reshape(placed.size, -1)
        gaps = (wanted - placed).ravel()
        steps.append(np.linalg.solve(slopes.T @ slopes + damping, slopes.T @ gaps))
        inputs.append(features(betas, rotations))
    design = np.array(inputs)
    ridge = np.diag(np.append(0, np.full(design.shape[1] - 1, _RIDGE)))  # the constant is free
    corrections = np.linalg.solve(design.T @ design + ridge, design.T @ np.array(steps))
    return replace(mapping, corrections=corrections)


def _paired_markers(
    source: BodyModel, target: BodyModel, laid: Registration
) -> tuple[Markers, Markers]:
    """The source's are moved onto the target's, so that only gaps which poses open count."""
    ours = Markers.on_skin(source, laid.source_faces[::_EVERY_NTH_MARKER])
    theirs = Markers.on_skin(target, laid.target_faces[::_EVERY_NTH_MARKER])
    template = theirs.posed(laid.betas, laid.rotations) + laid.shift
    return replace(ours, points=replace(ours.points, template=template)), theirs


def _random_people(body: BodyModel) -> tuple[np.ndarray, np.ndarray]:
    """Betas and local rotations. The pelvis is not turned, as it moves both bodies alike."""
    rng = np.random.default_rng(0)
    poses = rng.choice(cmu_poses("train").axis_angles, _PEOPLE)
    poses[::5] *= rng.random((len(poses[::5]), 1, 1))  # towards the T-pose, which mocap lacks
    poses = poses + rng.normal(0, _POSE_NOISE_RADIANS, poses.shape)
    poses[:, 0] = 0
    rotations = matrix_from_axis_angle(poses)
    rotations[::2] = mirrored(rotations[::2])
    return sample_betas(body, rng, _PEOPLE), rotations
