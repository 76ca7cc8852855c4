"""Twin Gaussian process regression (Bo and Sminchisescu, IJCV 2010), on each query's neighbours.

With RBF kernels, u = Kx⁻¹ kx(x) and η = 1 + λ - kx(x)ᵀu, the prediction is the y that minimises
-2 ky(y)ᵀu - η log(1 + λ - ky(y)ᵀ Ky⁻¹ ky(y)).
"""

import numpy as np
from jaxtyping import Float

Queries = Float[np.ndarray, "queries features"]
Neighbours = Float[np.ndarray, "queries neighbours features"]

_GAMMA, _RIDGE = 0.02, 0.003
_NOISE_RIDGE = 0.01
_STEPS = 5


def denoise(queries: Queries, inputs: Neighbours) -> Queries:
    """What the neighbours can explain. A twin GP would take noise for novelty, and preserve it."""
    u = np.linalg.solve(_gram(inputs, _NOISE_RIDGE), _kernel(inputs, queries[:, None]))
    return _regressed(u[..., 0], inputs)


def predict(queries: Queries, inputs: Neighbours, outputs: Neighbours) -> Queries:
    similarity = _kernel(inputs, queries[:, None])
    u = np.linalg.solve(_gram(inputs, _RIDGE), similarity)[..., 0]
    eta = 1 + _RIDGE - np.sum(similarity[..., 0] * u, axis=1)
    inverse_gram = np.linalg.inv(_gram(outputs, _RIDGE))

    def divergence(y: Queries) -> tuple[Float[np.ndarray, " queries"], Queries]:
        k = _kernel(outputs, y[:, None])[..., 0]
        v = np.matvec(inverse_gram, k)
        unexplained = np.maximum(1 + _RIDGE - np.vecdot(k, v), 1e-9)
        pulls = 4 * _GAMMA * k * (u - (eta / unexplained)[:, None] * v)
        gradient = pulls.sum(axis=1, keepdims=True) * y - np.vecmat(pulls, outputs)
        return -2 * np.vecdot(k, u) - eta * np.log(unexplained), gradient

    y = _regressed(u, outputs)
    # BFGS, for all queries at once. A step that fails only shortens the next one.
    value, gradient = divergence(y)
    identity = np.eye(y.shape[1])
    inverse_hessian = np.tile(identity / (4 * _GAMMA), (len(y), 1, 1))
    for _ in range(_STEPS):
        step = -np.matvec(inverse_hessian, gradient)
        new_value, new_gradient = divergence(y + step)
        change, is_better = new_gradient - gradient, new_value < value
        curvature = np.vecdot(step, change)[:, None, None]
        rho = np.divide(1, curvature, out=np.zeros_like(curvature), where=curvature > 1e-14)
        left = identity - rho * step[:, :, None] * change[:, None]
        inverse_hessian = left @ inverse_hessian @ left.mT + rho * step[:, :, None] * step[:, None]
        inverse_hessian[~is_better] /= 2
        y[is_better] += step[is_better]
        value[is_better], gradient[is_better] = new_value[is_better], new_gradient[is_better]
    return y


def _regressed(u: Float[np.ndarray, "queries neighbours"], outputs: Neighbours) -> Queries:
    """Kernel ridge regression."""
    centre = outputs.mean(axis=1)
    return centre + np.vecmat(u, outputs - centre[:, None])


def _kernel(first: Neighbours, second: Neighbours) -> Float[np.ndarray, "queries first second"]:
    squares = np.vecdot(first, first)[:, :, None] + np.vecdot(second, second)[:, None]
    return np.exp(_GAMMA * (2 * first @ second.mT - squares))


def _gram(points: Neighbours, ridge: float) -> Float[np.ndarray, "queries neighbours neighbours"]:
    return _kernel(points, points) + ridge * np.eye(points.shape[1])
