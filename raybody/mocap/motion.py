"""A clip on its own rig, whichever file it came from."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float


@dataclass(frozen=True)
class Motion:
    """Y is up, and the rest pose faces +Z. Lengths are in the file's unit."""

    names: tuple[str, ...]
    rest_positions: Float[np.ndarray, "joints 3"]
    global_rotations: Float[np.ndarray, "frames joints 3 3"]  # from the rest pose
