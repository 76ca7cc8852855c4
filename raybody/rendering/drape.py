"""Cloth around one part of a T-posed body: it bridges hollows, and hangs from what sticks out."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float, Int
from scipy.ndimage import gaussian_filter1d

from raybody.rendering.compiling import compiled, set_row

_SLICES, _SECTORS = 24, 32
_ANGLES = np.linspace(0, 2 * np.pi, _SECTORS, endpoint=False)
_DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_AXES = (0, 1, 2), (1, 0, 2), (2, 0, 1)  # a tube's own, and the two across it
_FAR_M = 1e4
# Blurs, as matrices.
_ALONG_SUPPORT = gaussian_filter1d(np.eye(_SLICES), 0.8, axis=0, mode="nearest")
_ALONG_FOLDS = gaussian_filter1d(np.eye(_SLICES), 2, mode="wrap")
_AROUND_FOLDS = gaussian_filter1d(np.eye(_SECTORS), 0.6, mode="wrap")
_FOLDS_SPREAD = np.linalg.norm(_ALONG_FOLDS[0]) * np.linalg.norm(_AROUND_FOLDS[0])
_SECANTS = 1 / np.maximum(_DIRECTIONS.T @ _DIRECTIONS, 1e-3)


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
        along, first, second = (points[:, n].astype(np.float64) for n in _AXES[axis])
        slices = np.round(_slice_of(along, *span)).astype(int)
        narrowing = cut.taper * abs(span[1] - span[0]) / _SLICES
        support = _ALONG_SUPPORT @ _support(first, second, slices, narrowing)
        centres = 2 * support @ _DIRECTIONS.T / _SECTORS
        radii = _radii(np.maximum(support - centres @ _DIRECTIONS, 0.005)) + cut.ease_m
        if cut.wrinkles_m:
            folds = _ALONG_FOLDS @ rng.normal(size=radii.shape) @ _AROUND_FOLDS
            radii += cut.wrinkles_m / _FOLDS_SPREAD * folds
        return cls(axis, span, centres, radii)

    def surface(
        self, along: Float[np.ndarray, " points"], angle: Float[np.ndarray, " points"]
    ) -> Float[np.ndarray, "points 3"]:
        points = np.empty((len(along), 3))
        # From so far out, every slice's centre lies in the same direction.
        points.T[list(_AXES[self.axis])] = along, _FAR_M * np.cos(angle), _FAR_M * np.sin(angle)
        self.pull(points, np.arange(len(along)), np.ones(len(along)))
        return points

    def pull(
        self,
        points: Float[np.ndarray, "points 3"],
        chosen: Int[np.ndarray, " chosen"],
        shares: Float[np.ndarray, " points"],
    ) -> None:
        """Moves the chosen points out from the axis, by their shares of the way to the cloth."""
        _pull(points, chosen, shares, _AXES[self.axis], *self.span, self.centres, self.radii)


@compiled
def _slice_of(along: Any, start: float, end: float) -> Any:
    return (along - start) / (end - start) * (_SLICES - 1)


@compiled
def _support(xs: np.ndarray, ys: np.ndarray, slices: np.ndarray, narrowing: float) -> np.ndarray:
    """A convex hull is its support: how far it reaches in each direction."""
    support = np.full((_SLICES, _SECTORS), -np.inf)
    for point, index in enumerate(slices):
        if 0 <= index < _SLICES:
            for n in range(_SECTORS):
                reach = xs[point] * _DIRECTIONS[0, n] + ys[point] * _DIRECTIONS[1, n]
                support[index, n] = max(support[index, n], reach)
    set_row(support, 0, support[np.isfinite(support[:, 0]).argmax()])
    for index in range(1, _SLICES):
        allowed = narrowing if np.isfinite(support[index, 0]) else 0
        set_row(support, index, np.maximum(support[index], support[index - 1] - allowed))
    return support


@compiled
def _radii(support: np.ndarray) -> np.ndarray:
    """How far each direction runs before it meets one of the hull's sides."""
    radii = np.full_like(support, 1e9)
    for index in range(_SLICES):
        for side in range(_SECTORS):
            for n in range(_SECTORS):
                radii[index, n] = min(radii[index, n], support[index, side] * _SECANTS[side, n])
    return radii


@compiled
def _pull(
    points: np.ndarray,
    chosen: np.ndarray,
    shares: np.ndarray,
    axes: tuple[int, int, int],
    start: float,
    end: float,
    centres: np.ndarray,
    radii: np.ndarray,
) -> None:
    def between(table: np.ndarray, row: int, down: float, column: int) -> float:
        return (1 - down) * table[row, column] + down * table[row + 1, column]

    along, first, second = axes
    for n in chosen:
        where = min(max(_slice_of(points[n, along], start, end), 0), _SLICES - 1.001)
        row, down = int(where), where - int(where)
        x = points[n, first] - between(centres, row, down, 0)
        y = points[n, second] - between(centres, row, down, 1)
        turn = np.arctan2(y, x) * _SECTORS / (2 * np.pi) + _SECTORS
        before = between(radii, row, down, int(turn) % _SECTORS)
        after = between(radii, row, down, int(turn + 1) % _SECTORS)
        radius = before + (turn - int(turn)) * (after - before)
        stretch = shares[n] * (radius / np.sqrt(x * x + y * y + 1e-18) - 1)
        points[n, first] += stretch * x
        points[n, second] += stretch * y
