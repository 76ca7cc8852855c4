"""The shape paper's network: ImageNet's ResNet-50, then layers of 1,024 and 10 units."""

import numpy as np
import timm
import torch
from jaxtyping import Float, UInt8
from safetensors.torch import load_file
from torch import Tensor, nn

from raybody.body.model import BETAS, BodyModel
from raybody.body.population import prior
from raybody.io.downloads import resnet50_checkpoint
from raybody.shape.inputs import PHOTO_SIZE
from raybody.shape.networks import Gaussian

_PRIOR_PEOPLE = 10


class PaperNetwork(nn.Module):
    """The paper gives no uncertainty, so everyone gets the spread of the validation errors."""

    mean: Tensor
    std: Tensor
    evidence: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.backbone = timm.create_model("resnet50", num_classes=0)
        self.hidden = nn.Sequential(nn.Linear(2048, 1024), nn.ReLU())
        self.head = nn.Linear(1024, BETAS)
        self.register_buffer("mean", 255 * torch.tensor([0.485, 0.456, 0.406])[:, None, None])
        self.register_buffer("std", 255 * torch.tensor([0.229, 0.224, 0.225])[:, None, None])
        self.register_buffer("evidence", torch.zeros(BETAS, BETAS))

    def forward(self, photos: UInt8[Tensor, "batch 3 224 224"]) -> Gaussian:
        pixels = photos.contiguous(memory_format=torch.channels_last).float()
        features = self.hidden(self.backbone((pixels - self.mean) / self.std))
        with torch.autocast(features.device.type, enabled=False):
            betas = self.head(features.float())
        return betas, self.evidence.repeat(betas.shape[0], 1, 1)

    def load_imagenet(self) -> None:
        state = load_file(resnet50_checkpoint())
        self.backbone.load_state_dict({k: v for k, v in state.items() if not k.startswith("fc.")})

    def fit_spread(
        self, errors: Float[np.ndarray, "samples betas"], people: int, body: BodyModel
    ) -> None:
        """A few people say little, so the population's own spread counts as ten more."""
        measured, precision = errors.T.astype(np.float64) @ errors / len(errors), prior(body)[1]
        share = people / (people + _PRIOR_PEOPLE)
        covariance = share * measured + (1 - share) * np.linalg.inv(precision)
        gains, directions = np.linalg.eigh(np.linalg.inv(covariance) - precision)
        self.evidence.copy_(torch.from_numpy(directions * np.sqrt(gains.clip(0))))

    @staticmethod
    def example_inputs() -> tuple[np.ndarray, ...]:
        return (np.zeros((2, 3, PHOTO_SIZE, PHOTO_SIZE), np.uint8),)
