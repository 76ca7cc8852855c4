"""Points that follow a body, and how they move with its parameters."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from raybody.body.kinematics import PosedSkeleton, pose_skeleton
from raybody.body.model import BodyModel, ShapedPoints, pose_offsets
from raybody.geometry.skeletons import MOVES_WITH

Betas = Float[np.ndarray, "*batch betas"]
Rotations = Float[np.ndarray, "*batch 24 3 3"]


@dataclass(frozen=True)
class Markers:
    joints: ShapedPoints
    points: ShapedPoints
    weights: Float[np.ndarray, "markers 24"]
    posedirs: Float[np.ndarray, "markers 3 207"] | None

    @classmethod
    def on_skin(cls, body: BodyModel, corners: Int[np.ndarray, "markers corners"]) -> "Markers":
        """Each lies at the mean of its vertices."""

        def mean(by_vertex: np.ndarray) -> np.ndarray:
            return by_vertex[corners].mean(axis=1)

        points = ShapedPoints(mean(body.vertices.template), mean(body.vertices.shapedirs))
        posedirs = None if body.posedirs is None else mean(body.posedirs)
        return cls(body.joints, points, mean(body.skin_weights), posedirs)

    @classmethod
    def on_joints(cls, body: BodyModel, chosen: list[int]) -> "Markers":
        joints = body.joints
        points = ShapedPoints(joints.template[chosen], joints.shapedirs[chosen])
        return cls(joints, points, np.eye(len(joints.template))[chosen], None)

    def posed(self, betas: Betas, rotations: Rotations) -> Float[np.ndarray, "*batch markers 3"]:
        return self._posed(betas, rotations)[1]

    def shape_slopes(
        self, betas: Betas, rotations: Rotations
    ) -> Float[np.ndarray, "markers 3 betas"]:
        """Exact, since posed points are linear in the betas."""
        steps = self.posed(betas + np.eye(len(betas)), np.tile(rotations, (len(betas), 1, 1, 1)))
        return np.moveaxis(steps - self.posed(betas, rotations), 0, -1)

    def pose_slopes(self, betas: Betas, rotations: Rotations) -> Float[np.ndarray, "markers 3 75"]:
        """For a small turn of each joint about its own three axes, and then for a shift."""
        skeleton, points = self._posed(betas, rotations)
        levers = (points[:, None] - skeleton.joints) * (self.weights @ MOVES_WITH)[..., None]
        turns = np.cross(skeleton.global_rotations.mT, levers[:, :, None])
        shifts = np.broadcast_to(np.eye(3), (len(points), 3, 3))
        return np.concatenate([turns.reshape(len(points), -1, 3).mT, shifts], axis=-1)

    def _posed(self, betas: Betas, rotations: Rotations) -> tuple[PosedSkeleton, np.ndarray]:
        skeleton = pose_skeleton(self.joints.at(betas), rotations)
        rest = self.points.at(betas) + pose_offsets(self.posedirs, rotations)
        return skeleton, skeleton.skin(rest, self.weights)


def face_normals(body: BodyModel) -> Float[np.ndarray, "faces 3"]:
    """Of the mean shape. Each is as long as twice its face's area."""
    first, second, third = body.vertices.template[body.faces.T]
    return np.cross(second - first, third - first)


def spread_faces(body: BodyModel, count: int) -> Int[np.ndarray, "count 3"]:
    """Drawn by area, so that the finely meshed face and hands do not rule."""
    areas = np.cumsum(np.linalg.norm(face_normals(body), axis=1), dtype=np.float64)
    return body.faces[np.searchsorted(areas, (np.arange(count) + 0.5) / count * areas[-1])]
