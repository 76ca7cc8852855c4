"""A body model in SMPL's format: Y up, facing +Z, in metres, T-posed at rest."""

import hashlib
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from jaxtyping import Float, Int

from raybody import assets
from raybody.body.kinematics import pose_skeleton
from raybody.errors import WeightsError

FORMAT_VERSION = 1
BETAS = 10
FOOT_VERTICES = [3216, 3226, 3387, 6617, 6624, 6787]  # as SMPL numbers them, by FOOT_NAMES


@dataclass(frozen=True, eq=False)
class ShapedPoints:
    """Points whose rest positions are linear in the betas."""

    template: Float[np.ndarray, "points 3"]
    shapedirs: Float[np.ndarray, "points 3 betas"]

    def at(self, betas: Float[np.ndarray, "*batch betas"]) -> Float[np.ndarray, "*batch points 3"]:
        directions = self.shapedirs.reshape(-1, self.shapedirs.shape[-1])
        offsets = betas.astype(directions.dtype) @ directions.T
        return self.template + offsets.reshape(*betas.shape[:-1], -1, 3)

    def regressed(self, regressor: Float[np.ndarray, "targets points"]) -> "ShapedPoints":
        return ShapedPoints(regressor @ self.template, np.tensordot(regressor, self.shapedirs, 1))


@dataclass(frozen=True, eq=False)
class BodyModel:
    id: str
    vertices: ShapedPoints
    faces: Int[np.ndarray, "faces 3"]
    skin_weights: Float[np.ndarray, "vertices 24"]
    joint_regressor: Float[np.ndarray, "24 vertices"]
    keypoint_regressor: Float[np.ndarray, "17 vertices"]
    population_betas: Float[np.ndarray, "people betas"] | None  # those that it was built from
    posedirs: Float[np.ndarray, "vertices 3 207"] | None = None

    # By id, so that caches still hit on the copies that reach Ray's workers.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, BodyModel) and self.id == other.id

    def __hash__(self) -> int:
        return hash(self.id)

    @cached_property
    def joints(self) -> ShapedPoints:
        return self.vertices.regressed(self.joint_regressor)

    @cached_property
    def keypoints(self) -> ShapedPoints:
        return self.vertices.regressed(self.keypoint_regressor)

    @cached_property
    def feet(self) -> ShapedPoints:
        vertices = self.vertices
        return ShapedPoints(vertices.template[FOOT_VERTICES], vertices.shapedirs[FOOT_VERTICES])

    @cached_property
    def keypoint_weights(self) -> Float[np.ndarray, "17 24"]:
        return self.keypoint_regressor @ self.skin_weights

    def posed_vertices(
        self,
        betas: Float[np.ndarray, "*batch betas"],
        local_rotations: Float[np.ndarray, "*batch 24 3 3"],
    ) -> Float[np.ndarray, "*batch vertices 3"]:
        skeleton = pose_skeleton(self.joints.at(betas), local_rotations)
        rest = self.vertices.at(betas) + pose_offsets(self.posedirs, local_rotations)
        return skeleton.skin(rest, self.skin_weights)

    def posed_keypoints(
        self,
        betas: Float[np.ndarray, "*batch betas"],
        local_rotations: Float[np.ndarray, "*batch 24 3 3"],
    ) -> Float[np.ndarray, "*batch 17 3"]:
        skeleton = pose_skeleton(self.joints.at(betas), local_rotations)
        return skeleton.skin(self.keypoints.at(betas), self.keypoint_weights)

    def posed_feet(
        self,
        betas: Float[np.ndarray, "*batch betas"],
        local_rotations: Float[np.ndarray, "*batch 24 3 3"],
    ) -> Float[np.ndarray, "*batch 6 3"]:
        skeleton = pose_skeleton(self.joints.at(betas), local_rotations)
        return skeleton.skin(self.feet.at(betas), self.skin_weights[FOOT_VERTICES])


def pose_offsets(
    posedirs: Float[np.ndarray, "points 3 207"] | None,
    local_rotations: Float[np.ndarray, "*batch 24 3 3"],
) -> Float[np.ndarray, "*batch points 3"] | float:
    """What the pose blend shapes add to the rest positions."""
    if posedirs is None:
        return 0.0
    bends = (local_rotations[..., 1:, :, :] - np.eye(3)).astype(posedirs.dtype)
    return np.tensordot(bends.reshape(*bends.shape[:-3], -1), posedirs, (-1, -1))


def fingerprint(vertices: ShapedPoints) -> str:
    """The end of a model's id. Betas mean the same in models that share it."""
    return hashlib.sha256(vertices.template.tobytes() + vertices.shapedirs.tobytes()).hexdigest()[
        :8
    ]


@cache
def open_body() -> BodyModel:
    """The body that ships with raybody. Its pose blend shapes are zero, so they are not read."""
    with np.load(assets.OPEN_BODY) as file:
        if file["format_version"] != FORMAT_VERSION:
            raise WeightsError(f"{assets.OPEN_BODY} is from another version. Reinstall raybody.")
        return BodyModel(
            id=str(file["id"]),
            vertices=ShapedPoints(file["v_template"], file["shapedirs"]),
            faces=file["f"].astype(np.int32),
            skin_weights=file["weights"],
            joint_regressor=file["J_regressor"],
            keypoint_regressor=file["coco_regressor"],
            population_betas=file["population_betas"],
        )
