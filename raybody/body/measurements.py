"""Tape-style measurements of a T-posed body. docs/output.md defines each one."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from typing import Literal, get_args

import numpy as np
from jaxtyping import Bool, Float, Int

from raybody.body.model import BETAS, BodyModel, open_body
from raybody.geometry.skeletons import JOINT, SIDES, joints_named

MeasurementName = Literal[
    "height_cm", "chest_cm", "waist_cm", "hip_cm", "thigh_cm", "upper_arm_cm",
    "inseam_cm", "arm_length_cm", "shoulder_width_cm", "mass_kg",
    "neck_cm", "underbust_cm", "natural_waist_cm", "wrist_cm", "calf_cm",
    "sleeve_cm", "across_shoulders_cm", "back_length_cm", "outseam_cm",
]  # fmt: skip
MEASUREMENT_NAMES: tuple[MeasurementName, ...] = get_args(MeasurementName)
Sizes = dict[MeasurementName, float]
Points = Float[np.ndarray, "points 3"]

_DENSITY_KG_M3 = 985.0
# As shares of stature. All but the underbust's are ANSUR II's means.
TORSO_LEVELS: Sizes = {
    "chest_cm": 0.730,  # the chest point
    "underbust_cm": 0.695,
    "natural_waist_cm": 0.626,  # midway between the tenth rib and the iliac crest
    "waist_cm": 0.602,  # the navel
    "hip_cm": 0.508,  # the buttock point
}
_NAPE_LEVEL = 0.860  # the seventh vertebra
_THIGH_BELOW_CROTCH_M = 0.03
_SHOULDER_JOINTS_PER_BREADTH = 0.92  # the shoulder points lie further apart than the joints
_NECK_LEAN = np.radians(20)
_WAIST_FROM_CROTCH_TO_NAPE = 0.383
# The open body was not fitted to these girths. ANSUR II's mean over ours, at equal height and mass.
OPEN_BODY_FACTORS: Sizes = {"neck_cm": 1.055, "wrist_cm": 1.02, "calf_cm": 0.93}
_X, _Y, _Z = np.eye(3)
_ANGLES = np.linspace(0, 2 * np.pi, 64, endpoint=False)
_DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)])


@dataclass(frozen=True)
class SkinPoints:
    """Points on a mesh's edges. They follow the skin as the shape changes."""

    edges: Int[np.ndarray, "*batch points 2"]
    fractions: Float[np.ndarray, "*batch points 1"]

    def points(self, vertices: Points) -> Float[np.ndarray, "*batch points 3"]:
        start, end = (vertices.take(self.edges[..., side], axis=0) for side in (0, 1))
        return start + self.fractions * (end - start)


@dataclass(frozen=True)
class Girth(SkinPoints):
    """A loop where a plane cuts the template's edges."""

    directions: Float[np.ndarray, "*batch 3 angles"]  # all round, within that plane

    @classmethod
    def cut(
        cls,
        template: Points,
        faces: Int[np.ndarray, "faces 3"],
        region: Bool[np.ndarray, " vertices"],
        normal: Float[np.ndarray, " 3"],
        level: float,
    ) -> "Girth":
        above = template @ normal - level
        corners = (above < 0)[faces]
        faces = faces[corners[:, 0] ^ corners[:, 1] | corners[:, 0] ^ corners[:, 2]]
        edges = np.stack([faces, np.roll(faces, 1, axis=1)], axis=-1).reshape(-1, 2)
        start, end = above[edges].T
        crossing = (start < 0) & (end >= 0) & region[edges].all(axis=1)
        start, end = start[crossing], end[crossing]
        plane = np.linalg.svd(normal[None]).Vh[1:]
        return cls(edges[crossing], (start / (start - end))[:, None], plane.T @ _DIRECTIONS)

    @classmethod
    def stacked(cls, girths: Collection["Girth"]) -> "Girth":
        """To be measured at once. Shorter loops repeat their points, which moves no tape."""
        most = max(len(girth.edges) for girth in girths)
        return cls(
            np.array([np.resize(girth.edges, (most, 2)) for girth in girths]),
            np.array([np.resize(girth.fractions, (most, 1)) for girth in girths]),
            np.array([girth.directions for girth in girths]),
        )

    def length(self, vertices: Points) -> Float[np.ndarray, "*batch"]:
        """A taut tape is the convex hull, whose perimeter is 2 pi times its mean support."""
        return 2 * np.pi * (self.points(vertices) @ self.directions).max(axis=-2).mean(axis=-1)


class Tape:
    """Finds the measuring places once on a template, then measures any shape of that mesh."""

    def __init__(
        self,
        template: Points,
        joints: Float[np.ndarray, "24 3"],
        faces: Int[np.ndarray, "faces 3"],
        skin_weights: Float[np.ndarray, "vertices 24"],
    ) -> None:
        self._template, self._faces = template, faces
        self._corners = np.ascontiguousarray(faces.T, np.intp)
        y = template[:, 1]
        arms = skin_weights[:, joints_named("shoulder", "elbow", "wrist", "hand")].sum(axis=1) > 0.5
        # By skinning and not by position, because heavy thighs cross the midline.
        left, right = (skin_weights[:, joints_named(side)].sum(axis=1) for side in SIDES)
        is_left = left > right
        midline = faces[is_left[faces].any(axis=1) & ~is_left[faces].all(axis=1)].ravel()
        self._crotch = midline[y[midline].argmin()]
        shoulder, elbow, wrist, knee, ankle = (
            joints[JOINT[f"left_{name}"]]
            for name in ("shoulder", "elbow", "wrist", "knee", "ankle")
        )
        levels = {name: y.min() + share * np.ptp(y) for name, share in TORSO_LEVELS.items()}
        calves = (self._cut(is_left, _Y, one) for one in np.linspace(knee[1], ankle[1], 12)[2:7])
        self.girths: dict[MeasurementName, Girth] = {
            **{name: self._cut(~arms, _Y, level) for name, level in levels.items()},
            "thigh_cm": self._cut(is_left, _Y, y[self._crotch] - _THIGH_BELOW_CROTCH_M),
            "calf_cm": max(calves, key=lambda girth: girth.length(template)),
            "upper_arm_cm": self._cut(arms, _X, (shoulder[0] + elbow[0]) / 2),
            "wrist_cm": self._cut(arms, _X, wrist[0]),
            "neck_cm": self._neck(~arms, joints),
        }
        self._all_girths = Girth.stacked(self.girths.values())
        everywhere, spine = np.ones_like(arms), joints[JOINT["neck"]]
        behind = self._cut(template[:, 2] < spine[2], _X, spine[0])
        down_the_back = np.linspace(
            y.min() + _NAPE_LEVEL * np.ptp(y), levels["natural_waist_cm"], 4
        )
        self._back = self._nearest([(behind, 1, level) for level in down_the_back])
        outside = shoulder[0] / _SHOULDER_JOINTS_PER_BREADTH
        self._shoulder_points = self._nearest(
            [(self._cut(everywhere, _X, x), 1, y.max()) for x in (-outside, outside)]
        )
        down_the_side = np.linspace(levels["natural_waist_cm"], levels["hip_cm"], 3)
        self._side = self._nearest(
            [(self._cut(~arms, _Y, level), 0, wrist[0]) for level in down_the_side]
        )

    def paths(
        self, vertices: Points, joints: Float[np.ndarray, "24 3"]
    ) -> dict[MeasurementName, Points]:
        """The corners of each measurement that is a length."""
        sole, crown, crotch = vertices[:, 1].min(), vertices[:, 1].max(), vertices[self._crotch]
        arm = joints[[JOINT["left_shoulder"], JOINT["left_elbow"], JOINT["left_wrist"]]]
        back = self._back.points(vertices)
        right, left = self._shoulder_points.points(vertices)
        # Both lie in one plane. The mesh's points stray from it, which would add a zigzag.
        side, middle = self._side.points(vertices) * (1, 1, 0), back * (0, 1, 1)
        # The skin slides too far between men and women to give the waist's height.
        side[0, 1] = middle[-1, 1] = crotch[1] + _WAIST_FROM_CROTCH_TO_NAPE * (
            back[0, 1] - crotch[1]
        )
        # A hanging arm starts at the top of the shoulder, which is above its joint.
        top_of_arm = arm[0] + (left[1] - arm[0, 1]) * _Y
        return {
            "height_cm": np.outer((crown, sole), _Y),
            "inseam_cm": np.array([crotch, (crotch[0], sole, crotch[2])]),
            "arm_length_cm": arm,
            "shoulder_width_cm": joints[[JOINT["right_shoulder"], JOINT["left_shoulder"]]],
            "sleeve_cm": np.vstack([top_of_arm, arm]),
            "across_shoulders_cm": np.array([right, back[0], left]),
            "back_length_cm": middle,
            "outseam_cm": np.vstack([side, (side[-1, 0], sole, 0)]),
        }

    def measure(self, vertices: Points, joints: Float[np.ndarray, "24 3"]) -> Sizes:
        metres = dict(zip(self.girths, self._all_girths.length(vertices), strict=True))
        for name, corners in self.paths(vertices, joints).items():
            metres[name] = np.linalg.norm(corners[1:] - corners[:-1], axis=1).sum()
        sizes = {name: 100 * float(length) for name, length in metres.items()}
        sizes["mass_kg"] = _DENSITY_KG_M3 * self._volume(vertices)
        return {name: sizes[name] for name in MEASUREMENT_NAMES}

    def _volume(self, vertices: Points) -> float:
        """The divergence theorem: each face's shadow on the xy plane, times its mean depth."""
        (xa, xb, xc), (ya, yb, yc), (za, zb, zc) = vertices.T.copy().take(self._corners, axis=1)
        shadows = (xb - xa) * (yc - ya) - (xc - xa) * (yb - ya)
        return float(np.sum(shadows * (za + zb + zc), dtype=np.float64) / 6)

    def _cut(self, region: np.ndarray, normal: np.ndarray, level: float) -> Girth:
        return Girth.cut(self._template, self._faces, region, normal, level)

    def _neck(self, region: np.ndarray, joints: Float[np.ndarray, "24 3"]) -> Girth:
        """The narrowest place, square to the neck, which leans forward."""
        along = np.cos(_NECK_LEAN) * _Y + np.sin(_NECK_LEAN) * _Z
        low, high = joints[[JOINT["neck"], JOINT["head"]]] @ along
        girths = (self._cut(region, along, level) for level in np.linspace(low, high, 8))
        return min(girths, key=lambda girth: girth.length(self._template))

    def _nearest(self, wanted: list[tuple[Girth, int, float]]) -> SkinPoints:
        """Of each loop, the point whose coordinate on the axis is nearest to the value."""
        edges, fractions = [], []
        for loop, axis, value in wanted:
            index = abs(loop.points(self._template)[:, axis] - value).argmin()
            edges.append(loop.edges[index])
            fractions.append(loop.fractions[index])
        return SkinPoints(np.array(edges), np.array(fractions))


def measure(body: BodyModel, betas: Float[np.ndarray, " betas"]) -> Sizes:
    sizes = tape_for(body).measure(body.vertices.at(betas), body.joints.at(betas))
    if body == open_body():
        sizes |= {name: factor * sizes[name] for name, factor in OPEN_BODY_FACTORS.items()}
    return sizes


@cache
def mean_sizes(body: BodyModel) -> Sizes:
    return measure(body, np.zeros(BETAS))


@cache
def measurement_slopes(body: BodyModel) -> dict[MeasurementName, Float[np.ndarray, " betas"]]:
    """How much each measurement changes per unit of each beta, around the mean shape."""
    ends = [(measure(body, -step), measure(body, step)) for step in np.eye(BETAS) / 2]
    return {
        name: np.array([high[name] - low[name] for low, high in ends]) for name in MEASUREMENT_NAMES
    }


@cache
def tape_for(body: BodyModel) -> Tape:
    return Tape(body.vertices.template, body.joints.template, body.faces, body.skin_weights)
