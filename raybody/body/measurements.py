"""Tape-style measurements of a T-posed body. docs/output.md defines each one."""

from dataclasses import dataclass
from functools import cache
from typing import Literal, get_args

import numpy as np
from jaxtyping import Bool, Float, Int

from raybody.body.model import BETAS, BodyModel
from raybody.geometry.skeletons import JOINT, SIDES, joints_named

MeasurementName = Literal[
    "height_cm", "chest_cm", "waist_cm", "hip_cm", "thigh_cm", "upper_arm_cm",
    "inseam_cm", "arm_length_cm", "shoulder_width_cm", "mass_kg",
]  # fmt: skip
MEASUREMENT_NAMES: tuple[MeasurementName, ...] = get_args(MeasurementName)

_DENSITY_KG_M3 = 985.0
# ANSUR II's mean heights of the chest point, navel and buttock point, as shares of stature.
_TORSO_LEVELS = (0.730, 0.602, 0.508)
_THIGH_BELOW_CROTCH_M = 0.03
_ANGLES = np.linspace(0, 2 * np.pi, 64, endpoint=False)
_DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)])


@dataclass(frozen=True)
class Girth:
    """A loop where a plane cuts the template's edges. It follows the skin as the shape changes."""

    edges: Int[np.ndarray, "points 2"]
    fractions: Float[np.ndarray, "points 1"]
    axis: int

    @classmethod
    def cut(
        cls,
        template: Float[np.ndarray, "vertices 3"],
        faces: Int[np.ndarray, "faces 3"],
        region: Bool[np.ndarray, " vertices"],
        axis: int,
        level: float,
    ) -> "Girth":
        edges = np.stack([faces, np.roll(faces, 1, axis=1)], axis=-1).reshape(-1, 2)
        start, end = (template[edges, axis] - level).T
        crossing = (start < 0) & (end >= 0) & region[edges].all(axis=1)
        start, end = start[crossing], end[crossing]
        return cls(edges[crossing], (start / (start - end))[:, None], axis)

    def points(self, vertices: Float[np.ndarray, "vertices 3"]) -> Float[np.ndarray, "points 3"]:
        start, end = vertices[self.edges.T]
        return start + self.fractions * (end - start)

    def length(self, vertices: Float[np.ndarray, "vertices 3"]) -> float:
        """A taut tape is the convex hull, whose perimeter is 2 pi times its mean support."""
        loop = np.delete(self.points(vertices), self.axis, axis=1)
        return 2 * np.pi * (loop @ _DIRECTIONS).max(axis=0).mean()


class Tape:
    """Finds the measuring places once on a template, then measures any shape of that mesh."""

    def __init__(
        self,
        template: Float[np.ndarray, "vertices 3"],
        joints: Float[np.ndarray, "24 3"],
        faces: Int[np.ndarray, "faces 3"],
        skin_weights: Float[np.ndarray, "vertices 24"],
    ) -> None:
        y = template[:, 1]
        arms = skin_weights[:, joints_named("shoulder", "elbow", "wrist", "hand")].sum(axis=1) > 0.5
        # By skinning and not by position, because heavy thighs cross the midline.
        left, right = (skin_weights[:, joints_named(side)].sum(axis=1) for side in SIDES)
        is_left = left > right
        midline = faces[is_left[faces].any(axis=1) & ~is_left[faces].all(axis=1)].ravel()
        self.crotch = midline[y[midline].argmin()]
        self._corners = np.ascontiguousarray(faces.T, np.intp)
        mid_upper_arm = joints[[JOINT["left_shoulder"], JOINT["left_elbow"]], 0].mean()
        self.girths = [
            *(Girth.cut(template, faces, ~arms, 1, y.min() + s * np.ptp(y)) for s in _TORSO_LEVELS),
            Girth.cut(template, faces, is_left, 1, y[self.crotch] - _THIGH_BELOW_CROTCH_M),
            Girth.cut(template, faces, arms, 0, mid_upper_arm),
        ]

    def measure(
        self, vertices: Float[np.ndarray, "vertices 3"], joints: Float[np.ndarray, "24 3"]
    ) -> Float[np.ndarray, " measurements"]:
        """Values in the order of MEASUREMENT_NAMES."""
        y = vertices[:, 1]
        arm = joints[[JOINT["left_shoulder"], JOINT["left_elbow"], JOINT["left_wrist"]]]
        metres = [
            np.ptp(y),
            *(girth.length(vertices) for girth in self.girths),
            y[self.crotch] - y.min(),
            np.linalg.norm(np.diff(arm, axis=0), axis=1).sum(),
            np.linalg.norm(arm[0] - joints[JOINT["right_shoulder"]]),
        ]
        (xa, xb, xc), (ya, yb, yc), (za, zb, zc) = vertices.T.copy().take(self._corners, axis=1)
        # The divergence theorem: each face's shadow on the xy plane, times its mean depth.
        shadows = (xb - xa) * (yc - ya) - (xc - xa) * (yb - ya)
        volume = np.sum(shadows * (za + zb + zc), dtype=np.float64) / 6
        return np.append(100 * np.array(metres, dtype=np.float64), volume * _DENSITY_KG_M3)


def measure(
    body: BodyModel, betas: Float[np.ndarray, " betas"]
) -> Float[np.ndarray, " measurements"]:
    return tape_for(body).measure(body.vertices.at(betas), body.joints.at(betas))


@cache
def measurement_slopes(body: BodyModel) -> Float[np.ndarray, "measurements betas"]:
    """How much each measurement changes per unit of each beta, around the mean shape."""
    steps = np.eye(BETAS) / 2
    return np.stack([measure(body, step) - measure(body, -step) for step in steps], axis=1)


@cache
def tape_for(body: BodyModel) -> Tape:
    return Tape(body.vertices.template, body.joints.template, body.faces, body.skin_weights)
