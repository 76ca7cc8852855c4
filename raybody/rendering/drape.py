"""Cloth around one part of a T-posed body: it bridges hollows, and hangs from what sticks out."""

from dataclasses import dataclass

import numba
import numpy as np
from jaxtyping import Float
from scipy.ndimage import gaussian_filter1d

_SLICES, _SECTORS = 24, 32
_ANGLES = np.linspace(0, 2 * np.pi, _SECTORS, endpoint=False)
_DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_SLICE_NUMBERS, _ACROSS = np.arange(float(_SLICES)), ([1, 2], [0, 2], [0, 1])
# Blurs, as matrices.
_ALONG_SUPPORT = gaussian_filter1d(np.eye(_SLICES), 0.8, axis=0, mode="nearest")
_ALONG_FOLDS = gaussian_filter1d(np.eye(_SLICES), 2, mode="wrap")
_AROUND_FOLDS = gaussian_filter1d(np.eye(_SECTORS), 0.6, mode="wrap")
_COSINES = np.maximum(_DIRECTIONS.T @ _DIRECTIONS, 1e-3)


@dataclass(frozen=True)
class Cut:
    ease_m: float = 0.0  # the gap between body and cloth
    taper: float = 10.0  # how fast the cloth may narrow, per metre; a negative one flares
    wrinkles_m: float = 0.0


@dataclass(frozen=True)
class Drape:
    """A tube along one axis, as a centre and a radius by direction for each slice."""

    axis: int
    span: tuple[float, float]
    centres: Float[np.ndarray, "slices 2"]
    radii: Float[np.ndarray, "slices sectors"]

    @classmethod
    def around(
        cls,
        points: Float[np.ndarray, "points 3"],
        axis: int,
        span: tuple[float, float],
        cut: Cut,
        rng: np.random.Generator,
    ) -> "Drape":
        """The cloth hangs from the start of `span` towards its end."""
        slices = np.round(_slice_of(points[:, axis], span)).astype(int)
        across = points[:, _ACROSS[axis]].astype(np.float64)
        narrowing = cut.taper * abs(span[1] - span[0]) / _SLICES
        support = _ALONG_SUPPORT @ _support(across, slices, narrowing)
        centres = 2 * support @ _DIRECTIONS.T / _SECTORS
        support = np.maximum(support - centres @ _DIRECTIONS, 0.005)
        radii = (support.T[..., None] / _COSINES[:, None]).min(axis=0)
        folds = _ALONG_FOLDS @ rng.normal(size=radii.shape) @ _AROUND_FOLDS
        return cls(axis, span, centres, radii + cut.ease_m + cut.wrinkles_m * folds / folds.std())

    def surface(
        self, along: Float[np.ndarray, " points"], angle: Float[np.ndarray, " points"]
    ) -> Float[np.ndarray, "points 3"]:
        points = np.empty((len(along), 3))
        points[:, self.axis] = along
        points[:, _ACROSS[self.axis]] = _on_tube(
            self.centres, self.radii, self._clipped(along), angle
        )
        return points

    def project(self, points: Float[np.ndarray, "points 3"]) -> Float[np.ndarray, "points 3"]:
        """Move points straight out from the axis, onto the cloth."""
        along, where = points[:, self.axis], self._clipped(points[:, self.axis])
        x, y = (
            points[:, axis] - np.interp(where, _SLICE_NUMBERS, centres)
            for axis, centres in zip(_ACROSS[self.axis], self.centres.T, strict=True)
        )
        return self.surface(along, np.arctan2(y, x))

    def _clipped(self, along: np.ndarray) -> np.ndarray:
        return _slice_of(along.astype(np.float64), self.span).clip(0, _SLICES - 1)


@numba.njit(cache=True)
def _support(across: np.ndarray, slices: np.ndarray, narrowing: float) -> np.ndarray:
    """A convex hull is its support: how far it reaches in each direction."""
    support = np.full((_SLICES, _SECTORS), -np.inf)
    for point, index in enumerate(slices):
        if 0 <= index < _SLICES:
            for n in range(_SECTORS):
                reach = across[point, 0] * _DIRECTIONS[0, n] + across[point, 1] * _DIRECTIONS[1, n]
                support[index, n] = max(support[index, n], reach)
    support[0] = support[np.isfinite(support[:, 0]).argmax()]
    for index in range(1, _SLICES):
        allowed = narrowing if np.isfinite(support[index, 0]) else 0
        support[index] = np.maximum(support[index], support[index - 1] - allowed)
    return support


@numba.njit(cache=True)
def _on_tube(
    centres: np.ndarray, radii: np.ndarray, where: np.ndarray, angle: np.ndarray
) -> np.ndarray:
    points = np.empty((len(where), 2))
    for n in range(len(where)):
        row, turn = min(int(where[n]), _SLICES - 2), angle[n] * _SECTORS / (2 * np.pi) + _SECTORS
        down, round_, first, second = (
            where[n] - row,
            turn % 1,
            int(turn) % _SECTORS,
            int(turn + 1) % _SECTORS,
        )
        x = y = radius = 0.0
        for index, share in ((row, 1 - down), (row + 1, down)):
            radius += share * ((1 - round_) * radii[index, first] + round_ * radii[index, second])
            x, y = x + share * centres[index, 0], y + share * centres[index, 1]
        points[n, 0], points[n, 1] = x + radius * np.cos(angle[n]), y + radius * np.sin(angle[n])
    return points


def _slice_of(along: np.ndarray, span: tuple[float, float]) -> np.ndarray:
    return (along - span[0]) / (span[1] - span[0]) * (_SLICES - 1)
