"""Joint-angle limits from mocap: where each limb's two bones can point together, on the torso."""

import numpy as np
from jaxtyping import Bool, Float, Int

from raybody.geometry.rotations import unit
from raybody.pose.multiview.views import HIPS, SHOULDERS

# From the torso outwards. Right limbs are mirrored onto the left, which doubles the data.
LIMBS = np.array([[0, 2, 4], [1, 3, 5], [6, 8, 10], [7, 9, 11]])
Limits = Bool[np.ndarray, "2 directions directions"]  # arms, then legs

_COUNT = 80
_HEIGHTS = (2 * np.arange(_COUNT) + 1) / _COUNT - 1
_SPIRAL = np.sqrt(1 - _HEIGHTS**2) * np.exp(1j * np.pi * (3 - np.sqrt(5)) * np.arange(_COUNT))
_DIRECTIONS = np.stack([_SPIRAL.real, _HEIGHTS, _SPIRAL.imag], axis=1)
_IS_LEG = np.array([0, 0, 1, 1])
_MIRRORS = np.array([[1, 1, 1], [-1, 1, 1]] * 2)[:, None]
_TOLERANCE_DEGREES = 26


def fit_limits(joints: Float[np.ndarray, "poses 12 3"]) -> Limits:
    cells = _cells(joints, limb_bones(joints))
    seen = np.zeros((2, _COUNT, _COUNT))
    seen[_IS_LEG, cells[..., 0], cells[..., 1]] = 1
    near = np.cos(np.radians(_TOLERANCE_DEGREES)) < _DIRECTIONS @ _DIRECTIONS.T
    return near @ seen @ near > 0


def are_possible(
    limits: Limits,
    joints: Float[np.ndarray, "people 12 3"],
    bones: Float[np.ndarray, "*options people 4 2 3"],
) -> Bool[np.ndarray, "*options people 4"]:
    """`joints` give only the torso."""
    cells = _cells(joints, bones)
    return limits[_IS_LEG, cells[..., 0], cells[..., 1]]


def limb_bones(joints: Float[np.ndarray, "people 12 3"]) -> Float[np.ndarray, "people 4 2 3"]:
    return np.diff(joints[:, LIMBS], axis=2)


def _cells(joints: np.ndarray, bones: np.ndarray) -> Int[np.ndarray, "*options people 4 2"]:
    up = unit(joints[:, SHOULDERS].mean(axis=1) - joints[:, HIPS].mean(axis=1))[:, None]
    across = (joints[:, [0, 6]] - joints[:, [1, 7]])[:, _IS_LEG]
    forward = unit(np.cross(across, up))
    frames = np.stack(np.broadcast_arrays(np.cross(up, forward), up, forward), axis=-1)
    return (bones @ frames * _MIRRORS @ _DIRECTIONS.T).argmax(axis=-1)
