"""Skinned bodies, still or moving, as binary glTF 2.0, which Blender opens with armatures.

A mesh is bound in T-pose, and its bones hold the pose. glTF has no pose blend shapes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from raybody.body.kinematics import pose_skeleton
from raybody.body.model import BodyModel
from raybody.export.glb_file import VERTEX_DATA, VERTEX_INDICES, GlbFile
from raybody.export.performance import Performance
from raybody.export.rig import BONE_NAMES, bone_axes
from raybody.geometry.rotations import matrix_from_axis_angle, rotate
from raybody.geometry.skeletons import PARENTS
from raybody.rendering.materials import Colour
from raybody.rendering.outfits import MANNEQUIN_BLUE, mannequin_colour, painted_sportswear
from raybody.rendering.rasteriser import vertex_normals

_GAMMA = 2.2  # glTF's colours are linear


def to_glb(
    body: BodyModel,
    betas: Float[np.ndarray, " betas"],
    axis_angles: Float[np.ndarray, "24 3"],
    translation: Float[np.ndarray, " 3"],
) -> bytes:
    """The armature is moved up or down until the body's lowest point is on the ground."""
    rotations = matrix_from_axis_angle(axis_angles)
    skeleton = pose_skeleton(body.joints.at(betas), rotations)
    posed = skeleton.skin(body.vertices.at(betas), body.skin_weights) + translation
    stage = _Stage(body)
    figure = stage.add_figure(betas, rotations, skeleton.joints[0] + translation)
    stage.file.lists["nodes"][figure.armature]["translation"] = [0, -posed[:, 1].min(), 0]
    return stage.to_bytes({"betas": betas.tolist()})


def to_animated_glb(performances: Sequence[Performance]) -> bytes:
    """One animation, which starts with the first to appear. Each shows only while tracked."""
    stage = _Stage(performances[0].body)
    start_s = min(one.times_s[0] for one in performances)
    end_s = max(one.times_s[-1] for one in performances)
    for one in performances:
        figure = stage.add_figure(
            one.betas,
            one.rotations[0],
            one.pelvis[0],
            colour=mannequin_colour(one.id),
            suffix=f" {one.id}" if len(performances) > 1 else "",
        )
        times_s = one.times_s - start_s
        keys = stage.file.add_array(times_s, bounded=True)
        stage.animate(figure.bones[0], "translation", keys, one.pelvis)
        turns = _without_sign_changes(_bone_turns(one.rest_joints, one.rotations))
        for bone, quaternions in zip(figure.bones, np.unstack(turns, axis=1), strict=True):
            stage.animate(bone, "rotation", keys, quaternions)
        is_shown_from = {0.0: False} | {times_s[0]: True}
        if one.times_s[-1] < end_s:
            is_shown_from[times_s[-1] + one.frame_s / 2] = False
        if len(is_shown_from) > 1:
            stage.show(figure, is_shown_from)
    tracks = [{"id": one.id, "betas": one.betas.tolist()} for one in performances]
    return stage.to_bytes({"start_s": start_s, "tracks": tracks})


@dataclass(frozen=True)
class _Figure:
    armature: int
    bones: list[int]


class _Stage:
    """A file of figures, which share one body model's faces and skin weights."""

    def __init__(self, body: BodyModel) -> None:
        self.file, self._body = GlbFile(), body
        self._roots: list[int] = []
        self._animation: dict[str, Any] = {"name": "motion", "channels": [], "samplers": []}
        strongest = np.argsort(-body.skin_weights, axis=1)[:, :4]
        weights = np.take_along_axis(body.skin_weights, strongest, axis=1)
        self._skinning = self._attributes(
            JOINTS_0=(strongest * (weights > 0)).astype(np.uint8),
            WEIGHTS_0=weights / weights.sum(axis=1, keepdims=True),
        )
        self._surface = {
            "indices": self.file.add_array(body.faces.astype(np.uint32).ravel(), VERTEX_INDICES),
            "material": self.file.add("materials", {"pbrMetallicRoughness": {"metallicFactor": 0}}),
        }

    def add_figure(
        self,
        betas: Float[np.ndarray, " betas"],
        rotations: Float[np.ndarray, "24 3 3"],
        pelvis: Float[np.ndarray, " 3"],
        colour: Colour = MANNEQUIN_BLUE,
        suffix: str = "",
    ) -> _Figure:
        file, joints = self.file, self._body.joints.at(betas)
        bones = self._add_bones(joints, rotations, pelvis)
        axes, unbind = bone_axes(joints), np.tile(np.eye(4), (len(joints), 1, 1))
        unbind[:, :3, :3], unbind[:, 3, :3] = axes, -rotate(axes.mT, joints)  # column-major
        skin = file.add("skins", {"joints": bones, "inverseBindMatrices": file.add_array(unbind)})
        mesh = self._add_mesh(betas, colour)
        skinned = file.add("nodes", {"name": f"body{suffix}", "mesh": mesh, "skin": skin})
        armature = file.add("nodes", {"name": f"Armature{suffix}", "children": bones[:1]})
        self._roots += [skinned, armature]
        return _Figure(armature, bones)

    def animate(
        self, node: int, path: str, keys: int, values: np.ndarray, interpolation: str = "LINEAR"
    ) -> None:
        samplers, output = self._animation["samplers"], self.file.add_array(values)
        channel = {"sampler": len(samplers), "target": {"node": node, "path": path}}
        self._animation["channels"].append(channel)
        samplers.append({"input": keys, "output": output, "interpolation": interpolation})

    def show(self, figure: _Figure, is_shown_from: dict[float, bool]) -> None:
        """Core glTF cannot hide a node, so the figure shrinks to nothing."""
        keys = self.file.add_array(np.array(list(is_shown_from)), bounded=True)
        scales = np.outer(list(is_shown_from.values()), np.ones(3))
        self.animate(figure.armature, "scale", keys, scales, "STEP")

    def to_bytes(self, extras: dict[str, Any]) -> bytes:
        if self._animation["channels"]:
            self.file.lists["animations"] = [self._animation]
        return self.file.to_bytes(self._roots, {"body_model": self._body.id} | extras)

    def _add_mesh(self, betas: Float[np.ndarray, " betas"], colour: Colour) -> int:
        vertices = self._body.vertices.at(betas).astype(np.float32)
        attributes = self._skinning | self._attributes(
            POSITION=vertices,
            NORMAL=vertex_normals(vertices, self._body.faces),
            COLOR_0=painted_sportswear(self._body, betas, colour) ** _GAMMA,
        )
        return self.file.add("meshes", {"primitives": [{"attributes": attributes} | self._surface]})

    def _add_bones(
        self,
        joints: Float[np.ndarray, "24 3"],
        rotations: Float[np.ndarray, "24 3 3"],
        pelvis: Float[np.ndarray, " 3"],
    ) -> list[int]:
        offsets = rotate(_R_parent_rest(joints), joints - joints[list(PARENTS)])
        offsets[0] = pelvis
        placements = zip(BONE_NAMES, offsets, _bone_turns(joints, rotations), strict=True)
        nodes: list[dict[str, Any]] = [
            {"name": name, "translation": offset.tolist(), "rotation": turn.tolist()}
            for name, offset, turn in placements
        ]
        bones = [self.file.add("nodes", node) for node in nodes]
        for bone, parent in zip(bones[1:], PARENTS[1:], strict=True):
            nodes[parent].setdefault("children", []).append(bone)
        return bones

    def _attributes(self, **arrays: np.ndarray) -> dict[str, int]:
        return {
            name: self.file.add_array(array, VERTEX_DATA, bounded=name == "POSITION")
            for name, array in arrays.items()
        }


def _R_parent_rest(joints: Float[np.ndarray, "24 3"]) -> Float[np.ndarray, "24 3 3"]:
    """Each bone is placed in its parent's axes, and the first in the scene's."""
    return np.concatenate([np.eye(3)[None], bone_axes(joints)[list(PARENTS[1:])].mT])


def _bone_turns(
    joints: Float[np.ndarray, "24 3"], rotations: Float[np.ndarray, "*batch 24 3 3"]
) -> Float[np.ndarray, "*batch 24 4"]:
    return Rotation.from_matrix(_R_parent_rest(joints) @ rotations @ bone_axes(joints)).as_quat()


def _without_sign_changes(
    quaternions: Float[np.ndarray, "frames 24 4"],
) -> Float[np.ndarray, "frames 24 4"]:
    """q and -q are one rotation, but a player that blends their numbers spins the bone."""
    changes = np.where(np.vecdot(quaternions[1:], quaternions[:-1]) < 0, -1, 1)
    return quaternions * np.cumulative_prod(changes, axis=0, include_initial=True)[..., None]
