"""Cloth around one part of a T-posed body: it bridges hollows, and hangs from what sticks out."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from scipy.ndimage import gaussian_filter, gaussian_filter1d, map_coordinates

_SLICES, _SECTORS = 24, 32
_ANGLES = np.linspace(0, 2 * np.pi, _SECTORS, endpoint=False)
_DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)])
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
        reach = np.delete(points, axis, axis=1) @ _DIRECTIONS
        # A convex hull is its support: how far it reaches in each direction.
        rows = [reach[slices == index] for index in range(_SLICES)]
        support = np.array([next(row for row in rows if len(row)).max(axis=0)] * _SLICES)
        narrowing = cut.taper * abs(span[1] - span[0]) / _SLICES
        for index in range(1, _SLICES):
            support[index] = support[index - 1]
            if len(rows[index]):
                support[index] = np.maximum(rows[index].max(axis=0), support[index] - narrowing)
        support = gaussian_filter1d(support, 0.8, axis=0, mode="nearest")
        centres = 2 * support @ _DIRECTIONS.T / _SECTORS
        support = np.maximum(support - centres @ _DIRECTIONS, 0.005)
        radii = (support[:, None, :] / _COSINES).min(axis=-1)
        folds = gaussian_filter(rng.normal(size=radii.shape), (2, 0.6), mode="wrap")
        return cls(axis, span, centres, radii + cut.ease_m + cut.wrinkles_m * folds / folds.std())

    def surface(
        self, along: Float[np.ndarray, " points"], angle: Float[np.ndarray, " points"]
    ) -> Float[np.ndarray, "points 3"]:
        where = [self._clipped(along), angle * _SECTORS / (2 * np.pi)]
        radius = map_coordinates(self.radii, where, order=1, mode="grid-wrap")
        outwards = np.stack([np.cos(angle), np.sin(angle)], axis=1)
        return np.insert(self._centre(along) + radius[:, None] * outwards, self.axis, along, axis=1)

    def project(self, points: Float[np.ndarray, "points 3"]) -> Float[np.ndarray, "points 3"]:
        """Move points straight out from the axis, onto the cloth."""
        along = points[:, self.axis]
        across = np.delete(points, self.axis, axis=1) - self._centre(along)
        return self.surface(along, np.arctan2(across[:, 1], across[:, 0]))

    def _centre(self, along: np.ndarray) -> Float[np.ndarray, "points 2"]:
        where = self._clipped(along)
        return np.stack([np.interp(where, range(_SLICES), c) for c in self.centres.T], axis=1)

    def _clipped(self, along: np.ndarray) -> np.ndarray:
        return _slice_of(along, self.span).clip(0, _SLICES - 1)


def _slice_of(along: np.ndarray, span: tuple[float, float]) -> np.ndarray:
    return (along - span[0]) / (span[1] - span[0]) * (_SLICES - 1)
