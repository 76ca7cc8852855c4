"""The meshes of skin, hair and clothes, each less what the others cover."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int

from raybody.rendering.compiling import compiled, set_row
from raybody.rendering.materials import Material


@dataclass(frozen=True)
class Layer:
    vertices: Float[np.ndarray, "vertices 3"]
    faces: Int[np.ndarray, "faces 3"]
    skin_weights: Float[np.ndarray, "vertices 24"]
    inside_hem_m: Float[np.ndarray, " vertices"]  # hems are cut per pixel, where this is zero
    material: Material

    def without(self, *covers: Bool[np.ndarray, " vertices"]) -> "Layer":
        """Drops the faces beyond the hem, and those that lie wholly under one of the covers."""
        bits = (self.inside_hem_m < 0).view(np.uint8)
        for cover in covers:
            bits = bits + bits + cover.view(np.uint8)
        faces, used = _faces_left(self.faces, bits)
        vertices = self.vertices.T.take(used, axis=1).T
        weights = self.skin_weights.take(used, axis=0)
        return Layer(vertices, faces, weights, self.inside_hem_m.take(used), self.material)


@compiled
def _faces_left(faces: np.ndarray, bits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those whose corners share no bit, renumbered, and the vertices that they use."""
    kept, count = np.empty(faces.shape, np.uint32), 0
    for face in range(len(faces)):
        a, b, c = np.uint32(faces[face, 0]), np.uint32(faces[face, 1]), np.uint32(faces[face, 2])
        set_row(kept, count, (a, b, c))
        count += not bits[a] & bits[b] & bits[c]
    corners, is_used = kept[:count].ravel(), np.zeros(len(bits), np.int32)
    for corner in corners:
        is_used[corner] = 1
    numbers = np.cumsum(is_used) - 1
    return numbers[corners].astype(np.int32).reshape(-1, 3), np.flatnonzero(is_used)
