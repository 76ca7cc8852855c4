"""A z-buffer in numba, so that rendering needs no GPU, display or system library."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from raybody.geometry.camera import Camera
from raybody.rendering.compiling import compiled, set_row

Plane = tuple[float, float, float]

_NEAR_M = 0.05


@dataclass(frozen=True)
class Fragments:
    """The covered pixels of an image, and the point of the mesh that each one shows."""

    pixels: Int[np.ndarray, " covered"]  # indices into the flattened image, ascending
    corners: Int[np.ndarray, "covered 3"]
    barycentrics: Float[np.ndarray, "covered 3"]

    def interpolate(
        self, values: Float[np.ndarray, "vertices 3"]
    ) -> Float[np.ndarray, "covered 3"]:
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
    x, y, depth = np.ascontiguousarray(vertices_camera.T, np.float64)
    faces, is_in_front = _unsigned(faces), depth > _NEAR_M
    if not is_in_front.all():
        faces = faces[is_in_front[faces].all(axis=1)]
    nearness, (centre_x, centre_y) = 1 / np.maximum(depth, _NEAR_M), camera.centre_px
    x, y = camera.focal_px * nearness * x + centre_x, camera.focal_px * nearness * y + centre_y
    return Fragments(*_z_buffer(x, y, nearness, keep.astype(np.float64), faces, *width_height))


def vertex_normals(
    vertices: Float[np.ndarray, "vertices 3"], faces: Int[np.ndarray, "faces 3"]
) -> Float[np.ndarray, "vertices 3"]:
    return _normals(np.ascontiguousarray(vertices, np.float32), _unsigned(faces))


def _unsigned(faces: np.ndarray) -> np.ndarray:
    """numba checks every signed index for counting from the end."""
    return np.ascontiguousarray(faces, np.int32).view(np.uint32)


@compiled
def _pixel_boxes(
    xs: np.ndarray, ys: np.ndarray, faces: np.ndarray, width: int, height: int
) -> np.ndarray:
    """Each face's number, left, right, top and bottom. Those between pixels get none."""
    lefts, rights, tops, bottoms = np.empty((4, len(xs)), np.int32)
    for n in range(len(xs)):
        x, y = min(max(xs[n], -0.5), width - 0.5), min(max(ys[n], -0.5), height - 0.5)
        lefts[n], rights[n], tops[n], bottoms[n] = np.ceil(x), np.floor(x), np.ceil(y), np.floor(y)
    boxes, count = np.empty((len(faces), 5), np.int32), 0
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        left, right = min(lefts[a], lefts[b], lefts[c]), max(rights[a], rights[b], rights[c])
        top, bottom = min(tops[a], tops[b], tops[c]), max(bottoms[a], bottoms[b], bottoms[c])
        set_row(boxes, count, (np.int32(face), left, right, top, bottom))
        is_flat = (xs[b] - xs[a]) * (ys[c] - ys[a]) == (xs[c] - xs[a]) * (ys[b] - ys[a])
        count += (left <= right) & (top <= bottom) & ~is_flat
    return boxes[:count]


@compiled
def _z_buffer(
    xs: np.ndarray,
    ys: np.ndarray,
    nearness: np.ndarray,
    keep: np.ndarray,
    faces: np.ndarray,
    width: int,
    height: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    def planes(face: np.uint32) -> tuple[Plane, Plane, Plane]:
        """Each corner's weight over the screen, by depth, which is right under perspective."""
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        ax, ay, bx, by, cx, cy = xs[a], ys[a], xs[b], ys[b], xs[c], ys[c]
        scale = 1 / ((bx - ax) * (cy - ay) - (cx - ax) * (by - ay))
        at_a, at_b, at_c = scale * nearness[a], scale * nearness[b], scale * nearness[c]
        return (
            ((by - cy) * at_a, (cx - bx) * at_a, (bx * cy - cx * by) * at_a),
            ((cy - ay) * at_b, (ax - cx) * at_b, (cx * ay - ax * cy) * at_b),
            ((ay - by) * at_c, (bx - ax) * at_c, (ax * by - bx * ay) * at_c),
        )

    def at(plane: Plane, x: int, y: int) -> float:
        return plane[0] * x + plane[1] * y + plane[2]

    nearest, face_ids = np.zeros(width * height, np.float32), np.zeros(width * height, np.uint32)
    boxes = _pixel_boxes(xs, ys, faces, width, height)
    for box in range(len(boxes)):
        face, left, right = np.uint32(boxes[box, 0]), boxes[box, 1], boxes[box, 2]
        x, y, bottom = left, boxes[box, 3], boxes[box, 4]
        of_a, of_b, of_c = planes(face)
        keep_a, keep_b, keep_c = keep[faces[face, 0]], keep[faces[face, 1]], keep[faces[face, 2]]
        # One loop and no branches: they are too irregular for the CPU to predict.
        while y <= bottom:
            u, v, w = at(of_a, x, y), at(of_b, x, y), at(of_c, x, y)
            pixel, near = np.uint64(y * width + x), np.float32(u + v + w)
            is_shown = (min(u, v, w, u * keep_a + v * keep_b + w * keep_c) >= 0) & (
                near > nearest[pixel]
            )
            nearest[pixel] = max(nearest[pixel], near * np.float32(is_shown))
            face_ids[pixel] += is_shown * (face - face_ids[pixel])
            x, y = x + 1 - (x == right) * (x + 1 - left), y + (x == right)
    pixels = np.flatnonzero(nearest)
    corners, shares = np.empty((len(pixels), 3), np.uint32), np.empty((len(pixels), 3), np.float32)
    for n in range(len(pixels)):
        face, x, y = face_ids[pixels[n]], pixels[n] % width, pixels[n] // width
        of_a, of_b, of_c = planes(face)
        u, v, w = at(of_a, x, y), at(of_b, x, y), at(of_c, x, y)
        set_row(corners, n, (faces[face, 0], faces[face, 1], faces[face, 2]))
        set_row(shares, n, (u / (u + v + w), v / (u + v + w), w / (u + v + w)))
    return pixels, corners, shares


@compiled
def _interpolate(values: np.ndarray, corners: np.ndarray, shares: np.ndarray) -> np.ndarray:
    result = np.empty((len(corners), 3), np.float32)
    for pixel in range(len(corners)):
        a, b, c = corners[pixel, 0], corners[pixel, 1], corners[pixel, 2]
        u, v, w = shares[pixel, 0], shares[pixel, 1], shares[pixel, 2]
        for axis in range(3):
            result[pixel, axis] = u * values[a, axis] + v * values[b, axis] + w * values[c, axis]
    return result


@compiled
def _normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    def edge(start: int, end: int) -> tuple[float, float, float]:
        x, y = vertices[end, 0] - vertices[start, 0], vertices[end, 1] - vertices[start, 1]
        return x, y, vertices[end, 2] - vertices[start, 2]

    normals = np.zeros_like(vertices)
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        (ux, uy, uz), (vx, vy, vz) = edge(a, b), edge(a, c)
        for corner in range(3):
            normals[faces[face, corner], 0] += uy * vz - uz * vy
            normals[faces[face, corner], 1] += uz * vx - ux * vz
            normals[faces[face, corner], 2] += ux * vy - uy * vx
    for vertex in range(len(normals)):
        x, y, z = normals[vertex, 0], normals[vertex, 1], normals[vertex, 2]
        scale = np.float32(1) / np.sqrt(x * x + y * y + z * z + np.float32(1e-30))
        set_row(normals, vertex, (x * scale, y * scale, z * scale))
    return normals
