"""Least squares over time. A frame is tied only to the next two, so the cost is linear in time."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from scipy.linalg import solveh_banded

Times = Float[np.ndarray, " frames"]
Rows = Float[np.ndarray, "frames rows"]
Bands = Float[np.ndarray, "bands frames rows"]  # each row's diagonals, from the main one outwards

_BANDS = 3
_SHORTEST_STEP_S = 1 / 500  # frames with nearly one time would make the system singular


def derivative(times_s: Times, values: np.ndarray, order: int) -> np.ndarray:
    """Along the first axis, which gets shorter by `order`."""
    stencil = _stencil(times_s, order)
    shifted = [values[tap : tap + len(stencil)] for tap in range(order + 1)]
    return np.einsum("tk,kt...->t...", stencil, shifted)


def _stencil(times_s: Times, order: int) -> Float[np.ndarray, "differences taps"]:
    rates = 1 / np.maximum(np.diff(times_s), _SHORTEST_STEP_S)
    if order == 1:
        return np.stack([-rates, rates], axis=1)
    before, after = rates[:-1], rates[1:]
    taps = np.stack([before, -before - after, after], axis=1)
    return taps * (2 * before * after / (before + after))[:, None]


def roughness(times_s: Times, order: int, weights: Float[np.ndarray, "differences rows"]) -> Bands:
    """The matrix of each row's weighted sum of squared derivatives."""
    stencil = _stencil(times_s, order)
    bands = np.zeros((_BANDS, len(times_s), weights.shape[1]))
    for first in range(order + 1):
        for second in range(first, order + 1):
            products = stencil[:, first] * stencil[:, second]
            bands[second - first, first : first + len(stencil)] += products[:, None] * weights
    return bands


def smoothed(times_s: Times, values: Rows, weights: Times, over_s: float) -> Rows:
    """A smoothing spline (Whittaker, 1923). It bridges frames of no weight without overshooting."""
    evenly = np.ones((len(times_s), 1))
    bands = roughness(times_s, 2, over_s**4 * evenly[2:])
    bands += roughness(times_s, 1, 0.3 * over_s**2 * evenly[1:])
    weights = np.maximum(weights, 1e-7)[:, None]
    bands[0] += weights
    return solveh_banded(bands[..., 0], weights * values, lower=True)


@dataclass(frozen=True)
class NormalEquations:
    """Of one Gauss-Newton step. `blocks[k, t]` ties frame t to frame t + k."""

    blocks: Float[np.ndarray, "3 frames unknowns unknowns"]
    gradient: Float[np.ndarray, "frames unknowns"]

    @classmethod
    def empty(cls, frames: int, unknowns: int) -> "NormalEquations":
        return cls(np.zeros((_BANDS, frames, unknowns, unknowns)), np.zeros((frames, unknowns)))

    def add_errors(self, errors: np.ndarray, slopes: np.ndarray, weights: np.ndarray) -> None:
        """`slopes` has the shape of `errors` and then the unknowns. `weights` broadcast to it."""
        self.add_form(errors, slopes, weights[None])

    def add_form(self, values: np.ndarray, slopes: np.ndarray, bands: np.ndarray) -> None:
        """Adds a quadratic form over time in each of the values, such as `roughness` gives."""
        frames, unknowns = self.gradient.shape
        bands = np.broadcast_to(bands, (len(bands), *values.shape)).reshape(len(bands), frames, -1)
        values, slopes = values.reshape(frames, -1), slopes.reshape(frames, -1, unknowns)
        for offset, band in enumerate(bands[:frames]):
            now, later = slice(frames - offset), slice(offset, None)
            self.blocks[offset, now] += (slopes[now] * band[now, :, None]).mT @ slopes[later]
        self.gradient[:] += (_times_bands(bands, values)[:, None] @ slopes)[:, 0]

    def add_form_of_unknowns(self, values: Rows, bands: Bands) -> None:
        """The same, for values that are the first of the unknowns themselves."""
        first = np.arange(values.shape[1])
        self.blocks[..., first, first] += bands
        self.gradient[:, first] += _times_bands(bands, values)

    def step(self, fixed: int = 0) -> Float[np.ndarray, "frames unknowns"]:
        """The first `fixed` frames stay as they are."""
        frames, unknowns = self.gradient[fixed:].shape
        wide = np.concatenate([*self.blocks[:, fixed:], np.zeros_like(self.blocks[0, fixed:])], -1)
        # LAPACK wants each row of the matrix to start at its diagonal.
        rows = np.arange(unknowns)[:, None]
        banded = wide[:, rows, rows + np.arange(_BANDS * unknowns)].reshape(frames * unknowns, -1)
        step = solveh_banded(banded.T, -self.gradient[fixed:].ravel(), lower=True)
        return np.pad(step.reshape(frames, unknowns), ((fixed, 0), (0, 0)))


def robust(errors: np.ndarray) -> np.ndarray:
    """Cauchy's weights: an error of 1 counts half."""
    return 1 / (1 + errors**2)


def _times_bands(bands: Bands, values: Rows) -> Rows:
    products = bands[0] * values
    for offset, band in enumerate(bands[1:], start=1):
        products[:-offset] += band[:-offset] * values[offset:]
        products[offset:] += band[:-offset] * values[:-offset]
    return products
