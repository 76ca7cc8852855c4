"""Gives a body the breadths and depths that surveyed people with its girths have.

The open body was fitted to girths alone, and its sections are rounder than people's, so it is
broader and deeper than they are. A network that learned its outline would read real girths low.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from jaxtyping import Float

from raybody.body.measurements import TORSO_LEVELS, Girth, measure
from raybody.body.model import BodyModel
from raybody.body.survey import survey
from raybody.geometry.rotations import matrix_from_euler
from raybody.geometry.skeletons import JOINT, joints_named
from raybody.rendering.outfits import DressedBody
from raybody.shape.sexes import sex_regression

# As shares of stature. Above the armpits and at the soles, nothing changes.
_LEG_LEVELS = {"ankle_cm": 0.075, "calf_cm": 0.205, "above_knee_cm": 0.31}
_PARTS = "hip", "waist", "chest"
_PART_LEVELS = TORSO_LEVELS["hip_cm"], TORSO_LEVELS["waist_cm"], TORSO_LEVELS["chest_cm"]
_ARMPIT_LEVEL = 0.78
_HEELS_TOGETHER_DEGREES = 4.5
_UP = np.array([0, 1, 0])


def sample_outline(
    body: BodyModel, betas: Float[np.ndarray, " betas"], rng: np.random.Generator
) -> dict[str, float]:
    regression = sex_regression(body)
    sex = "male" if regression.at_mean + regression.slope @ betas > 0 else "female"
    return survey().outline_from_girths[sex].sample(measure(body, betas), rng)


def outline_of(body: BodyModel, betas: Float[np.ndarray, " betas"]) -> dict[str, float]:
    """As the survey takes it, with the heels together."""
    pose = np.tile(np.eye(3), (len(JOINT), 1, 1))
    inwards = _HEELS_TOGETHER_DEGREES * np.array([[-1], [1]])
    pose[joints_named("hip")] = matrix_from_euler("z", inwards)
    vertices = body.posed_vertices(betas, pose)
    sole, stature = vertices[:, 1].min(), np.ptp(vertices[:, 1])
    is_trunk = body.skin_weights[:, joints_named("shoulder", "elbow")].sum(axis=1) < 0.5
    is_left = body.skin_weights[:, joints_named("left")].sum(axis=1) > 0.5

    def cut(region: np.ndarray, level: float) -> Girth:
        return Girth.cut(vertices, body.faces, region, _UP, sole + level * stature)

    metres = {
        name: float(cut(is_left, level).length(vertices)) for name, level in _LEG_LEVELS.items()
    }
    for part, level in zip(_PARTS, _PART_LEVELS, strict=True):
        x, _, z = cut(is_trunk, level).points(vertices).T
        breadth, depth = float(np.ptp(x)), float(np.ptp(z))
        if part == "waist":  # from the navel to the spine, which lies in a groove
            front, back = z > z.mean(), z < z.mean()
            depth = z[front][abs(x[front]).argmin()] - z[back][abs(x[back]).argmin()]
        metres |= {f"{part}_breadth_cm": breadth, f"{part}_depth_cm": depth}
    return {name: 100 * size for name, size in metres.items()}


def with_outline(person: DressedBody, wanted: Mapping[str, float]) -> DressedBody:
    """Stretches each level sideways and in depth. The survey has no breadth of a relaxed chest."""
    body, betas = person.body, person.betas
    factors = {name: wanted.get(name, own) / own for name, own in outline_of(body, betas).items()}
    heights = body.vertices.at(betas)[:, 1]
    x, y, z = person.vertices.T
    levels: np.ndarray = (y - heights.min()) / np.ptp(heights)
    knots = [0, *_LEG_LEVELS.values(), *_PART_LEVELS, _ARMPIT_LEVEL]

    def stretch(direction: str) -> np.ndarray:
        trunk = (factors[f"{part}_{direction}_cm"] for part in _PARTS)
        legs = (factors[name] for name in _LEG_LEVELS)
        return np.interp(levels, knots, [1, *legs, *trunk, 1])

    sideways, in_depth = stretch("breadth"), stretch("depth")
    hip_x, _, hip_z = body.joints.at(betas)[JOINT["left_hip"]]
    # Each leg swells about its own axis, which moves with the hips.
    axis_x = np.sign(x) * hip_x * (levels < TORSO_LEVELS["hip_cm"])
    x = factors["hip_breadth_cm"] * axis_x + sideways * (x - axis_x)
    vertices = np.column_stack([x, y, hip_z + in_depth * (z - hip_z)])
    return replace(person, vertices=vertices.astype(np.float32))
