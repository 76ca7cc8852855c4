"""One body model's parameters as another's, in a few small matrix products."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from raybody.geometry.rotations import matrix_from_axis_angle
from raybody.geometry.skeletons import PARENTS

_PARENTS = np.array(PARENTS[1:])


@dataclass(frozen=True)
class Mapping:
    mean_betas: Float[np.ndarray, " betas"]
    betas_slopes: Float[np.ndarray, "betas betas"]
    rest_turns: Float[np.ndarray, "24 3 3"]  # global, from the target's rest pose to the source's
    # From `features`, to a small turn of each joint and the offset between the two pelvises. They
    # make up for joints that lie elsewhere in the body, and for pose blend shapes.
    corrections: Float[np.ndarray, "features 75"]

    def betas(self, betas: Float[np.ndarray, " betas"]) -> Float[np.ndarray, " betas"]:
        return self.mean_betas + self.betas_slopes @ betas

    def pose(
        self, betas: Float[np.ndarray, " betas"], rotations: Float[np.ndarray, "24 3 3"]
    ) -> tuple[Float[np.ndarray, "24 3 3"], Float[np.ndarray, " 3"]]:
        """The target's local rotations, and where its pelvis lies from the source's."""
        corrections = (features(betas, rotations) @ self.corrections).reshape(-1, 3)
        turned = carried(rotations, self.rest_turns) @ matrix_from_axis_angle(corrections[:-1])
        return turned, rotations[0] @ corrections[-1]


def carried(
    rotations: Float[np.ndarray, "24 3 3"], rest_turns: Float[np.ndarray, "24 3 3"]
) -> Float[np.ndarray, "24 3 3"]:
    """Local rotations that turn each of the target's bones as the source's is turned."""
    turned = rotations @ rest_turns
    turned[1:] = rest_turns[_PARENTS].mT @ turned[1:]
    return turned


def features(
    betas: Float[np.ndarray, " betas"], rotations: Float[np.ndarray, "24 3 3"]
) -> Float[np.ndarray, " features"]:
    return np.concatenate([[1], betas, (rotations[1:] - np.eye(3)).ravel()])
