"""What `quality="best"` adds: DINOv2's features of the person, on a grey background."""

from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np
from jaxtyping import Float

from raybody.detection.blazepose import Landmarks
from raybody.detection.crops import Pyramid
from raybody.detection.pretrained import Pretrained
from raybody.io.downloads import dinov2_checkpoint
from raybody.runtime import Network
from raybody.runtime.onnx_export import export_onnx
from raybody.shape.silhouette import image_from_upright, upright_mask

if TYPE_CHECKING:
    import torch

HEIGHT, WIDTH = 168, 112
LAYERS, BANDS = [5, 8, 11], 4
FEATURES = len(LAYERS) * (1 + BANDS) * 384


def image_features(
    dinov2: Network, photo: Pyramid, landmarks: Landmarks
) -> Float[np.ndarray, " features"]:
    pixels = photo.sample(image_from_upright(landmarks, HEIGHT, WIDTH), HEIGHT, cv2.BORDER_CONSTANT)
    mask = upright_mask(photo, landmarks, HEIGHT, WIDTH)[..., None]
    return dinov2((mask * pixels[:, :WIDTH] + (1 - mask) * 128).astype(np.uint8)[None])[0][0]


def _module(_: Path) -> "torch.nn.Module":
    from raybody.shape.dinov2_network import Dinov2Features

    return Dinov2Features((HEIGHT, WIDTH), LAYERS, BANDS)


DINOV2 = Pretrained(
    "dinov2",
    dinov2_checkpoint,
    _module,
    lambda network: export_onnx(network, np.zeros((1, HEIGHT, WIDTH, 3), np.uint8)),
)
