"""Muon (Jordan et al., 2024): momentum, made orthogonal. Small networks learn much faster by it.

torch's own takes no convolutions, and works through the matrices one by one.
"""

from collections.abc import Iterable
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

_MOMENTUM = 0.95
_QUINTIC, _ITERATIONS = (3.4445, -4.775, 2.0315), 5
_ADAM_STEP_RMS = 0.2  # so that AdamW's rate and decay carry over (Liu et al., 2025)
_LEAST_SIDE = 32


class Muon(torch.optim.Optimizer):
    def __init__(self, groups: Iterable[dict[str, Any]], weight_decay: float) -> None:
        super().__init__(groups, {"lr": 0.0, "weight_decay": weight_decay})

    @staticmethod
    def suits(parameter: Tensor) -> bool:
        """The weights of hidden layers. Depthwise kernels and outputs are too narrow."""
        return parameter.ndim in (2, 4) and min(parameter.flatten(1).shape) >= _LEAST_SIDE

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            weights, rate = group["params"], group["lr"]
            gradients = [weight.grad for weight in weights]
            momenta = [self._momentum_of(weight) for weight in weights]
            torch._foreach_lerp_(momenta, gradients, 1 - _MOMENTUM)
            ahead = torch._foreach_lerp(gradients, momenta, _MOMENTUM)
            steps = orthogonalised([one.flatten(1) for one in ahead])
            torch._foreach_mul_(weights, 1 - rate * group["weight_decay"])
            for weight, step in zip(weights, steps, strict=True):
                scale = _ADAM_STEP_RMS * max(step.shape) ** 0.5
                weight.add_(step.unflatten(1, weight.shape[1:]), alpha=-rate * scale)

    def _momentum_of(self, weight: Tensor) -> Tensor:
        """Under AdamW's name for it, so that it can go on from AdamW's checkpoints."""
        if weight not in self.state:
            self.state[weight]["exp_avg"] = torch.zeros_like(weight)
        return self.state[weight]["exp_avg"]


def orthogonalised(
    matrices: list[Float[Tensor, "rows columns"]],
) -> list[Float[Tensor, "rows columns"]]:
    """Each with its singular values brought near 1, by Newton-Schulz steps on one padded batch."""
    is_tall = [len(one) > one.shape[1] for one in matrices]
    wide = [one.mT if tall else one for one, tall in zip(matrices, is_tall, strict=True)]
    rows, columns = (max(one.shape[axis] for one in wide) for axis in (0, 1))
    batch = wide[0].new_zeros(len(wide), rows, columns)
    slots = [own[: len(one), : one.shape[1]] for own, one in zip(batch, wide, strict=True)]
    torch._foreach_copy_(slots, wide)
    near = batch / (batch.norm(dim=(1, 2), keepdim=True) + 1e-12)
    near = near.bfloat16() if near.is_cuda else near
    a, b, c = _QUINTIC
    for _ in range(_ITERATIONS):
        gram = near @ near.mT
        near = torch.baddbmm(near, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), near, beta=a)
    batch.copy_(near)
    return [slot.mT if tall else slot for slot, tall in zip(slots, is_tall, strict=True)]
