"""A z-buffer in numba, so that rendering needs no GPU, display or system library."""

from dataclasses import dataclass

import numba
import numpy as np
from jaxtyping import Float, Int

from raybody.geometry.camera import Camera, project

_NEAR_M = 0.05


@dataclass(frozen=True)
class Fragments:
    """The covered pixels of an image, and the point of the mesh that each one shows."""

    pixels: Int[np.ndarray, " covered"]  # indices into the flattened image, ascending
    corners: Int[np.ndarray, "covered 3"]
    barycentrics: Float[np.ndarray, "covered 3"]

    def interpolate(
        self, values: Float[np.ndarray, "vertices n"]
    ) -> Float[np.ndarray, "covered n"]:
        return _interpolate(
            np.ascontiguousarray(values, np.float32), self.corners, self.barycentrics
        )


def rasterise(
    vertices_camera: Float[np.ndarray, "vertices 3"],
    faces: Int[np.ndarray, "faces 3"],
    camera: Camera,
    width_height: tuple[int, int],
    keep: Float[np.ndarray, " vertices"],
) -> Fragments:
    """Draws both sides of each face, except where the interpolated `keep` is negative."""
    vertices = vertices_camera.astype(np.float64)
    in_front = vertices[:, 2] > _NEAR_M
    if not in_front.all():
        faces = faces[in_front[faces].all(axis=1)]
        vertices[~in_front, 2] = _NEAR_M
    keep = keep.astype(np.float64)
    faces = np.ascontiguousarray(faces, np.int32)
    screen = project(vertices, camera)
    face_ids, barycentrics = _z_buffer(screen, 1 / vertices[:, 2], keep, faces, *width_height)
    pixels = np.flatnonzero(face_ids >= 0)
    return Fragments(
        pixels, faces.take(face_ids[pixels], axis=0), barycentrics.take(pixels, axis=0)
    )


def vertex_normals(
    vertices: Float[np.ndarray, "vertices 3"], faces: Int[np.ndarray, "faces 3"]
) -> Float[np.ndarray, "vertices 3"]:
    return _normals(vertices.astype(np.float32), np.ascontiguousarray(faces, np.int32))


@numba.njit(cache=True, error_model="numpy")
def _z_buffer(
    screen: np.ndarray,
    nearness: np.ndarray,
    keep: np.ndarray,
    faces: np.ndarray,
    width: int,
    height: int,
) -> tuple[np.ndarray, np.ndarray]:
    face_ids = np.full(width * height, -1, np.int32)
    nearest = np.zeros(width * height, np.float32)
    barycentrics = np.empty((width * height, 3), np.float32)
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        ax, ay, bx, by = screen[a, 0], screen[a, 1], screen[b, 0], screen[b, 1]
        cx, cy = screen[c, 0], screen[c, 1]
        area = (bx - ax) * (cy - ay) - (cx - ax) * (by - ay)
        if area == 0:
            continue
        left, top = max(int(np.ceil(min(ax, bx, cx))), 0), max(int(np.ceil(min(ay, by, cy))), 0)
        right = min(int(np.floor(max(ax, bx, cx))), width - 1)
        bottom = min(int(np.floor(max(ay, by, cy))), height - 1)
        if left > right or top > bottom:
            continue
        at_a, at_b, at_c = nearness[a] / area, nearness[b] / area, nearness[c] / area
        for y in range(top, bottom + 1):
            for x in range(left, right + 1):
                # Screen-space weights over depth, which makes them right under perspective.
                u = ((bx - x) * (cy - y) - (cx - x) * (by - y)) * at_a
                v = ((cx - x) * (ay - y) - (ax - x) * (cy - y)) * at_b
                w = ((ax - x) * (by - y) - (bx - x) * (ay - y)) * at_c
                near, pixel = u + v + w, y * width + x
                if min(u, v, w) < 0 or near <= nearest[pixel]:
                    continue
                if u * keep[a] + v * keep[b] + w * keep[c] >= 0:
                    nearest[pixel], face_ids[pixel] = near, face
                    barycentrics[pixel, 0] = u / near
                    barycentrics[pixel, 1] = v / near
                    barycentrics[pixel, 2] = w / near
    return face_ids, barycentrics


@numba.njit(cache=True)
def _interpolate(values: np.ndarray, corners: np.ndarray, barycentrics: np.ndarray) -> np.ndarray:
    result = np.zeros((len(corners), values.shape[1]), np.float32)
    for pixel in range(len(corners)):
        for corner in range(3):
            for n in range(values.shape[1]):
                result[pixel, n] += barycentrics[pixel, corner] * values[corners[pixel, corner], n]
    return result


@numba.njit(cache=True)
def _normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    normals = np.zeros_like(vertices)
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        for axis in range(3):
            i, j = (axis + 1) % 3, (axis + 2) % 3
            cross = (vertices[b, i] - vertices[a, i]) * (vertices[c, j] - vertices[a, j])
            cross -= (vertices[b, j] - vertices[a, j]) * (vertices[c, i] - vertices[a, i])
            for vertex in (a, b, c):
                normals[vertex, axis] += cross
    for vertex in range(len(normals)):
        x, y, z = normals[vertex, 0], normals[vertex, 1], normals[vertex, 2]
        scale = 1 / (np.sqrt(x * x + y * y + z * z) + 1e-20)
        normals[vertex, 0], normals[vertex, 1], normals[vertex, 2] = x * scale, y * scale, z * scale
    return normals
