"""What the shape network is trained to minimise."""

import torch
from jaxtyping import Float
from torch import Tensor, nn

from raybody.body.model import BodyModel
from raybody.metrics import mean_distance, scale_corrected_distance
from raybody.shape.networks import Gaussian

_EVERY_NTH_VERTEX = 23
# About the mean shape's errors, so that size, which a photo hardly shows, does not drown build.
_RAW_ERROR_M, _SCALE_CORRECTED_ERROR_M = 0.035, 0.014


class ShapeLoss(nn.Module):
    template: Tensor
    shapedirs: Tensor

    def __init__(self, body: BodyModel) -> None:
        super().__init__()
        self.register_buffer("template", torch.tensor(body.vertices.template[::_EVERY_NTH_VERTEX]))
        self.register_buffer(
            "shapedirs", torch.tensor(body.vertices.shapedirs[::_EVERY_NTH_VERTEX])
        )

    def forward(self, predicted: Gaussian, batch: dict[str, Tensor]) -> Float[Tensor, ""]:
        mean, cholesky = predicted
        meshes = self._vertices(mean), self._vertices(batch["betas"])
        accuracy = (
            mean_distance(*meshes) / _RAW_ERROR_M
            + scale_corrected_distance(*meshes) / _SCALE_CORRECTED_ERROR_M
            + 0.5 * (mean - batch["betas"]).square().mean(dim=1)
        )
        # The spread learns how wrong the mean is, without excusing it.
        spread = torch.distributions.MultivariateNormal(
            mean.detach(), scale_tril=cholesky, validate_args=False
        )
        return (accuracy - 0.03 * spread.log_prob(batch["betas"])).mean()

    def _vertices(self, betas: Tensor) -> Tensor:
        return self.template + torch.einsum("vck,bk->bvc", self.shapedirs, betas)
