"""One body as a file, in metres and Y up. The camera is at the origin, and looks down -Z."""

import io
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from jaxtyping import Float

from raybody.body.model import BodyModel
from raybody.export.gltf import to_glb
from raybody.geometry.camera import R_CAMERA_FRONTAL
from raybody.geometry.rotations import axis_angle_from_matrix, matrix_from_axis_angle
from raybody.records.person import Person, Shape

MeshFormat = Literal["glb", "obj", "ply", "npz"]


@dataclass(frozen=True)
class PlacedBody:
    body: BodyModel
    betas: Float[np.ndarray, " betas"]
    axis_angles: Float[np.ndarray, "24 3"]
    translation: Float[np.ndarray, " 3"]
    frame: Literal["y_up", "t_pose"] = "y_up"

    @classmethod
    def posed(cls, body: BodyModel, person: Person) -> "PlacedBody":
        axis_angles, pelvis = person.axis_angles, body.joints.at(person.shape.betas)[0]
        axis_angles[0] = axis_angle_from_matrix(
            R_CAMERA_FRONTAL @ matrix_from_axis_angle(axis_angles[0])
        )
        translation = R_CAMERA_FRONTAL @ (pelvis + person.transl) - pelvis
        return cls(body, person.shape.betas, axis_angles, translation)

    @classmethod
    def t_posed(cls, body: BodyModel, shape: Shape) -> "PlacedBody":
        """Standing on the ground, and facing +Z."""
        sole = body.vertices.at(shape.betas)[:, 1].min()
        return cls(body, shape.betas, np.zeros((24, 3)), np.array([0, -sole, 0]), "t_pose")

    def to_bytes(self, kind: MeshFormat, **more: Any) -> bytes:
        """An npz takes `more` in too."""
        if kind == "glb":
            return to_glb(self.body, self.betas, self.axis_angles, self.translation)
        if kind == "npz":
            return self._to_npz(more)
        import trimesh

        rotations = matrix_from_axis_angle(self.axis_angles)
        vertices = self.body.posed_vertices(self.betas, rotations) + self.translation
        trimesh.Trimesh(vertices, self.body.faces, process=False).export(file := io.BytesIO(), kind)
        return file.getvalue()

    def _to_npz(self, more: dict[str, Any]) -> bytes:
        fields: dict[str, Any] = {
            "body_model": self.body.id,
            "frame": self.frame,
            **self._smplx_parameters(),
        }
        if self.frame == "y_up":
            fields["cam_ext"] = np.diag([*R_CAMERA_FRONTAL.diagonal(), 1])
        np.savez(file := io.BytesIO(), **fields, **more)
        return file.getvalue()

    def _smplx_parameters(self) -> dict[str, np.ndarray]:
        parameters = {
            "betas": self.betas,
            "global_orient": self.axis_angles[0],
            "body_pose": self.axis_angles[1:],
            "transl": self.translation,
        }
        return {
            name: values.reshape(1, -1).astype(np.float32) for name, values in parameters.items()
        }
