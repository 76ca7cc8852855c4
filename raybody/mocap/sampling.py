"""Random poses: mocap, plus the standing and sitting that photos show and CMU lacks."""

from typing import Any

import numpy as np
from jaxtyping import Float

from raybody.body.kinematics import mirrored
from raybody.geometry.rotations import matrix_from_axis_angle, matrix_from_euler
from raybody.geometry.skeletons import JOINT, SIDES, joints_named
from raybody.mocap.pose_set import PoseSet

Poses = Float[np.ndarray, "poses 24 3 3"]

ARMS = joints_named("collar", "shoulder", "elbow", "wrist", "hand")
_RIGHT_SIDE = joints_named("right")


def sample_poses(
    rng: np.random.Generator, count: int, mocap: PoseSet, standing: float, seated: float
) -> Poses:
    """Upright people who face +Z. The shares that are not `standing` or `seated` are mocap."""
    poses = matrix_from_axis_angle(mocap.axis_angles[mocap.draw(rng, count)])
    kind = rng.random(count)
    posed = np.flatnonzero(kind < standing + seated)
    everyday = _everyday_poses(rng, is_seated=kind[posed] < seated)
    keeps_mocap_arms = np.flatnonzero(rng.random(len(posed)) < 0.35)[:, None], ARMS
    everyday[keeps_mocap_arms] = poses[posed][keeps_mocap_arms]
    poses[posed] = everyday

    glance = matrix_from_euler("yxz", rng.normal(0, (12, 6, 3), (count, 3)))
    for joint in (JOINT["neck"], JOINT["head"]):
        poses[:, joint] = poses[:, joint] @ glance
    flipped = rng.random(count) < 0.5
    poses[flipped] = mirrored(poses[flipped])
    return poses


def measuring_poses(rng: np.random.Generator, count: int) -> Poses:
    """Standing straight, with the feet apart and the arms away from the body."""
    lowered, splay = rng.uniform(-78, -38, count), rng.uniform(-1, 9, count)
    # Some stand to attention and some slouch, and the shoulders follow the arms more or less.
    looseness, drooping = rng.uniform(0.3, 1), rng.uniform(-0.05, 0.25)
    poses = np.tile(np.eye(3), (count, len(JOINT), 1, 1))
    for side in SIDES:  # each is drawn as a left side
        degrees: dict[str, tuple[str, tuple[Any, ...], tuple[float, ...]]] = {
            "hip": ("yzx", (8, splay, 0), (7, 1, 3)),
            "knee": ("xyz", (3, 0, 0), (3, 0, 1.5)),
            "ankle": ("xyz", (-2, 0, -splay), (3, 3, 1)),
            "collar": ("zyx", (drooping * lowered, 0, 0), (4, 5, 0)),
            "shoulder": ("xzx", (0, (1 - drooping) * lowered, 2), (20, 3, 8)),
            "elbow": ("yxz", (-9, 0, 0), (6, 0, 0)),
            "wrist": ("xyz", (0, 0, 0), (30, 8, 10)),
        }
        left = poses.copy()
        for part, (axes, means, spreads) in degrees.items():
            centres = np.column_stack([np.broadcast_to(mean, count) for mean in means])
            angles = rng.normal(centres, looseness * np.array(spreads))
            left[:, JOINT[f"left_{part}"]] = matrix_from_euler(axes, angles)
        joints = joints_named(side)
        poses[:, joints] = (left if side == "left" else mirrored(left))[:, joints]
    trunk = [0, *joints_named("spine", "neck", "head")]
    stoops = np.array([(2, 1, 0.5), (3.5, 2, 1), (3, 2, 1), (3, 2, 1), (7, 4, 2), (7, 4, 2)])
    poses[:, trunk] = matrix_from_euler("xyz", rng.normal(0, looseness * stoops, (count, 6, 3)))
    return poses


def _everyday_poses(rng: np.random.Generator, is_seated: np.ndarray) -> Poses:
    count = len(is_seated)
    # Each side is drawn as a left side, from numbers that the two sides partly share.
    shared, left, right = rng.random((3, 10, count))
    alike = rng.random((10, count)) < np.where(rng.random(count) < 0.6, 0.9, 0.3)
    lean = np.where(is_seated, rng.normal(-8, 10, count), rng.normal(0, 3, count))
    poses = _left_limbs(np.where(alike, 0.9 * shared + 0.1 * left, left), is_seated, lean)
    other = _left_limbs(np.where(alike, 0.9 * shared + 0.1 * right, right), is_seated, lean)
    poses[:, _RIGHT_SIDE] = mirrored(other)[:, _RIGHT_SIDE]
    poses[:, 0] = matrix_from_euler("x", lean[:, None])
    bend = rng.normal(0, (2.5, 4, 2), (count, 3))
    bend[:, 0] += rng.exponential(np.where(is_seated, 6, 1))
    poses[:, joints_named("spine")] = matrix_from_euler("xyz", bend)[:, None]
    return poses


def _left_limbs(draws: np.ndarray, is_seated: np.ndarray, lean: np.ndarray) -> Poses:
    """Maps ten uniform draws per person to angles in degrees."""
    hip, splay, turn, knee, drop, reach, twist, elbow, palm, wrist = draws
    zero = np.zeros_like(hip)
    flexion = np.where(is_seated, 55 + 60 * hip, -5 + 18 * hip**2)
    lowered = -88 + 30 * drop + 60 * drop**8
    angles = {
        "hip": ("yzx", 25 * turn - 7, np.where(is_seated, 35, 12) * splay**2 - 2, -flexion - lean),
        "knee": ("xyz", np.where(is_seated, 130 - 120 * knee**1.5, 22 * knee**3), zero, zero),
        "collar": ("zxy", 0.22 * lowered, zero, zero),
        "shoulder": ("xzy", zero, 0.78 * lowered, zero),
        "elbow": ("yxz", -8 - 130 * elbow ** np.where(is_seated, 1, 3), zero, zero),
        "wrist": ("xyz", 70 * palm - 35, zero, 30 * wrist - 20),
    }
    poses = np.tile(np.eye(3), (len(hip), len(JOINT), 1, 1))
    for part, (axes, *degrees) in angles.items():
        poses[:, JOINT[f"left_{part}"]] = matrix_from_euler(axes, np.stack(degrees, axis=1))
    forwards = matrix_from_euler("x", (12 - 25 * reach - 65 * reach**5)[:, None])
    inwards = matrix_from_euler("x", (75 * twist - 15)[:, None])
    shoulder = JOINT["left_shoulder"]
    poses[:, shoulder] = forwards @ poses[:, shoulder] @ inwards
    return poses
