"""The tree of parts, with a mixture of springs for each (Yang and Ramanan, CVPR 2011)."""

import warnings
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from safetensors.numpy import load, save

from raybody.geometry.rotations import unit
from raybody.geometry.skeletons import HIP_KEYPOINTS, LIMB_KEYPOINTS, SHOULDER_KEYPOINTS

FILE_NAME = "springs.safetensors"
# The neck and the pelvis, then the 12 limb keypoints. Parents come first.
PARENTS = (-1, 0, 0, 0, 2, 3, 4, 5, 1, 1, 8, 9, 10, 11)
TYPES = 8
_TORSO = SHOULDER_KEYPOINTS, HIP_KEYPOINTS
_NOISE_VARIANCE = 0.06**2


@dataclass(frozen=True)
class Springs:
    """For each part but the neck: where it lies from its parent, in the torso's frame."""

    means: Float[np.ndarray, "13 types 2"]
    precisions: Float[np.ndarray, "13 types 2 2"]
    log_transitions: Float[np.ndarray, "13 types types"]  # from the parent's type to its own

    @classmethod
    def fit(cls, keypoints: Float[np.ndarray, "poses 17 2"]) -> "Springs":
        from sklearn.mixture import GaussianMixture

        points = parts_of(keypoints) @ torso_frame(keypoints).mT
        memberships, columns = [np.full((len(points), TYPES), 1 / TYPES)], []
        for part, parent in enumerate(PARENTS[1:], start=1):
            offsets = points[:, part] - points[:, parent]
            mixture = GaussianMixture(TYPES, reg_covar=_NOISE_VARIANCE, random_state=0)
            with warnings.catch_warnings(action="ignore"):
                memberships.append(mixture.fit(offsets).predict_proba(offsets))
            pairs = memberships[parent].T @ memberships[part] + 1
            transitions = np.log(pairs / pairs.sum(axis=1, keepdims=True))
            columns.append((mixture.means_, mixture.precisions_, transitions))
        return cls(*map(np.stack, zip(*columns, strict=True)))

    @classmethod
    def from_bytes(cls, data: bytes) -> "Springs":
        return cls(**load(data))

    def to_bytes(self) -> bytes:
        return save({name: np.ascontiguousarray(values) for name, values in vars(self).items()})

    def log_densities(
        self, states: Float[np.ndarray, "parts states 2"]
    ) -> Float[np.ndarray, "13 parent_states states types"]:
        offsets = states[1:, None, :, None] - states[PARENTS[1:], :, None, None]
        x, y = np.moveaxis(offsets - self.means[:, None, None], -1, 0)
        (xx, xy), (_, yy) = np.moveaxis(self.precisions[:, None, None], (-2, -1), (0, 1))
        distances = xx * x * x + 2 * xy * x * y + yy * y * y
        # Heavy tails, because mocap lacks many of the poses that photos show.
        return np.log(xx * yy - xy * xy) / 2 - 3 * np.log1p(distances / 4)


def parts_of(keypoints: Float[np.ndarray, "*batch 17 2"]) -> Float[np.ndarray, "*batch 14 2"]:
    middles = (keypoints[..., pair, :].mean(axis=-2, keepdims=True) for pair in _TORSO)
    return np.concatenate([*middles, keypoints[..., LIMB_KEYPOINTS, :]], axis=-2)


def torso_frame(keypoints: Float[np.ndarray, "*batch 17 2"]) -> Float[np.ndarray, "*batch 2 2"]:
    """Turns the torso upright and scales it to about one, also when it is foreshortened."""
    shoulders, hips = (keypoints[..., pair, :] for pair in _TORSO)
    down, across = (hips - shoulders).mean(axis=-2), shoulders[..., 0, :] - shoulders[..., 1, :]
    size = np.sqrt(np.vecdot(down, down) + np.vecdot(across, across) / 2) + 1e-6
    x, y = np.moveaxis(unit(np.add(down, (0, 1e-9))) / size[..., None], -1, 0)
    return np.stack([np.stack([y, -x], axis=-1), np.stack([x, y], axis=-1)], axis=-2)
