"""What the lifter is trained to minimise."""

from jaxtyping import Float
from torch import Tensor, nn

from raybody.body.kinematics import pose_skeleton
from raybody.geometry.rotations import matrix_from_6d
from raybody.metrics import mean_distance
from raybody.pose.network import Lifted


class PoseLoss(nn.Module):
    def forward(self, predicted: Lifted, batch: dict[str, Tensor]) -> dict[str, Float[Tensor, ""]]:
        columns, position = predicted
        rotations = matrix_from_6d(columns)
        posed = pose_skeleton(batch["rest_joints"], rotations)
        joint_error_m = mean_distance(posed.joints, batch["joints"]).mean()
        loss = (
            10 * joint_error_m
            + 2 * (rotations - batch["local_rotations"]).abs().mean()
            + 2 * (posed.global_rotations - batch["global_rotations"]).abs().mean()
            + (position - batch["position"]).abs().mean()
        )
        return {"loss": loss, "joint_error_mm": 1000 * joint_error_m}
