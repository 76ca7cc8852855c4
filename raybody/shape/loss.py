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

    def __init__(self, body: BodyModel, squared_betas_only: bool = False) -> None:
        """The paper's loss is the mean squared error of the betas. Ours adds that of the mesh."""
        super().__init__()
        self._squared_betas_only = squared_betas_only
        self.register_buffer("template", torch.tensor(body.vertices.template[::_EVERY_NTH_VERTEX]))
        self.register_buffer(
            "shapedirs", torch.tensor(body.vertices.shapedirs[::_EVERY_NTH_VERTEX])
        )

    def forward(
        self, predicted: Gaussian, batch: dict[str, Tensor]
    ) -> dict[str, Float[Tensor, ""]]:
        mean, cholesky = predicted
        meshes = self._vertices(mean), self._vertices(batch["betas"])
        raw, corrected = mean_distance(*meshes).mean(), scale_corrected_distance(*meshes).mean()
        loss = (mean - batch["betas"]).square().mean()
        if not self._squared_betas_only:
            loss = 0.5 * loss + raw / _RAW_ERROR_M + corrected / _SCALE_CORRECTED_ERROR_M
        if cholesky.grad_fn is not None or not self._squared_betas_only:
            # The spread learns how wrong the mean is, without excusing it. A model's own labels
            # would teach it that it is always right.
            spread = torch.distributions.MultivariateNormal(
                mean.detach(), scale_tril=cholesky, validate_args=False
            )
            loss = loss - 0.03 * (batch["is_true"] * spread.log_prob(batch["betas"])).mean()
        return {"loss": loss, "mpve_mm": 1000 * raw, "scale_corrected_mm": 1000 * corrected}

    def _vertices(self, betas: Tensor) -> Tensor:
        return self.template + torch.einsum("vck,bk->bvc", self.shapedirs, betas)
