"""What the lifter is trained to minimise."""

import torch
from jaxtyping import Float
from torch import Tensor, nn

from raybody.geometry.metrics import aligned_distance, mean_distance
from raybody.geometry.skeletons import LIMB_KEYPOINTS
from raybody.pose.network import Lifted
from raybody.pose.view import TYPICAL_SIZE_M


class PoseLoss(nn.Module):
    def forward(self, predicted: Lifted, batch: dict[str, Tensor]) -> dict[str, Float[Tensor, ""]]:
        keypoints, columns, log_size = predicted
        ours, true = keypoints * batch["size_m"][..., None], batch["keypoints"]
        error_m = mean_distance(ours, true).mean()
        aligned_m = aligned_distance(ours[:, LIMB_KEYPOINTS], true[:, LIMB_KEYPOINTS]).mean()
        rotation_errors = (columns - batch["rotation_columns"]).abs().mean(dim=(0, 2))
        loss = (
            10 * aligned_m
            + 5 * error_m
            + rotation_errors.mean()
            + 0.3 * rotation_errors[0]
            + 0.3 * (log_size - torch.log(batch["size_m"] / TYPICAL_SIZE_M)).abs().mean()
        )
        return {"loss": loss, "error_mm": 1000 * error_m, "aligned_mm": 1000 * aligned_m}
