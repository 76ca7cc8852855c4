"""One picture of a dressed, posed person, with its truth."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, UInt8

from raybody.geometry.boxes import bounding_box, centre_of
from raybody.geometry.camera import Camera, project
from raybody.io.images import Pixels
from raybody.rendering.materials import Light
from raybody.rendering.outfits import DressedBody
from raybody.rendering.rasteriser import Fragments, rasterise, vertex_normals
from raybody.rendering.shading import shade

# A keypoint is visible when the surface at its pixel is this near to it, on the T-posed body.
_FLESH_M = np.array([0.05] * 5 + [0.16] * 2 + [0.12] * 2 + [0.1] * 2 + [0.25] * 2 + [0.2] * 4)


@dataclass(frozen=True)
class Shot:
    camera: Camera
    translation: Float[np.ndarray, " 3"]  # of the body, in the camera frame
    light: Light


@dataclass(frozen=True)
class Render:
    person: DressedBody
    image: Pixels
    parts: UInt8[np.ndarray, "height width"]  # the joint that moves each pixel, from 1
    camera: Camera
    local_rotations: Float[np.ndarray, "24 3 3"]  # the first turns the body into the camera frame
    translation: Float[np.ndarray, " 3"]
    keypoints_3d: Float[np.ndarray, "17 3"]
    keypoints_2d: Float[np.ndarray, "17 2"]
    visible: Bool[np.ndarray, " 17"]

    @property
    def mask(self) -> Bool[np.ndarray, "height width"]:
        return self.parts > 0


def render_person(
    person: DressedBody,
    local_rotations: Float[np.ndarray, "24 3 3"],
    background: Pixels,
    shot: Shot | np.random.Generator,
) -> Render:
    """Draws onto `background`. A generator picks a random shot of the whole person."""
    height, width = background.shape[:2]
    vertices = person.posed(local_rotations)
    if not isinstance(shot, Shot):
        camera = Camera.for_image(width, height, max(width, height) * 0.7 * 3.4 ** shot.random())
        shot = Shot(camera, _framing(vertices[::10], camera, shot), Light.random(shot))
    camera, translation = shot.camera, shot.translation
    fragments = draw(background, person, vertices + translation, camera, shot.light)
    parts = np.zeros((height, width), np.uint8)
    parts.ravel()[fragments.pixels] = person.main_joints.take(fragments.corners[:, 0]) + 1

    keypoints_3d = person.body.posed_keypoints(person.betas, local_rotations) + translation
    keypoints_2d = project(keypoints_3d, camera)
    seen = _fragments_at(fragments, keypoints_2d, width).interpolate(person.vertices)
    visible = np.linalg.norm(seen - person.body.keypoints.at(person.betas), axis=1) < _FLESH_M
    return Render(
        person=person,
        image=background,
        parts=parts,
        camera=camera,
        local_rotations=local_rotations,
        translation=translation,
        keypoints_3d=keypoints_3d,
        keypoints_2d=keypoints_2d,
        visible=visible,
    )


def draw(
    canvas: Pixels,
    person: DressedBody,
    vertices_camera: Float[np.ndarray, "vertices 3"],
    camera: Camera,
    light: Light,
) -> Fragments:
    size = canvas.shape[1], canvas.shape[0]
    fragments = rasterise(vertices_camera, person.faces, camera, size, person.inside_hem_m)
    rest_points = fragments.interpolate(person.vertices)
    normals = fragments.interpolate(vertex_normals(vertices_camera, person.faces))
    material_ids = person.material_ids.take(fragments.corners[:, 0])
    shade(canvas, fragments.pixels, rest_points, normals, material_ids, person.materials, light)
    return fragments


def _framing(
    points: Float[np.ndarray, "points 3"], camera: Camera, rng: np.random.Generator
) -> Float[np.ndarray, " 3"]:
    middle = centre_of(bounding_box(points[:, :2]))
    fill = rng.uniform(0.65, 0.92)
    slopes = np.array(camera.centre_px) / camera.focal_px
    distance = (abs(points[:, :2] - middle) / (fill * slopes) - points[:, 2:]).max()
    shift = rng.uniform(-0.5, 0.5, 2) * (1 - fill) * slopes * distance
    return np.append(shift - middle, distance)


def _fragments_at(fragments: Fragments, points: np.ndarray, width: int) -> Fragments:
    x, y = np.round(points).astype(int).T
    rows = np.searchsorted(fragments.pixels[:-1], y * width + x)
    return Fragments(fragments.pixels[rows], fragments.corners[rows], fragments.barycentrics[rows])
