"""A clip on its own rig, whichever file it came from."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from raybody.geometry.rotations import rotate


@dataclass(frozen=True)
class RigMotion:
    """In the file's own axes and unit. Parents come before their children."""

    names: tuple[str, ...]
    parents: tuple[int, ...]
    rest_positions: Float[np.ndarray, "joints 3"]
    global_rotations: Float[np.ndarray, "frames joints 3 3"]  # from the rest pose

    def positions(self) -> Float[np.ndarray, "frames joints 3"]:
        """With the root at the origin."""
        rest, positions = self.rest_positions, np.zeros(self.global_rotations.shape[:-1])
        for joint, parent in enumerate(self.parents):
            if parent >= 0:
                bone = rotate(self.global_rotations[:, parent], rest[joint] - rest[parent])
                positions[:, joint] = positions[:, parent] + bone
        return positions
