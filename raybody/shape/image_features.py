"""DINOv2's features of the person on a grey background, for weights with an image network."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Float

from raybody.errors import needing_the_extra
from raybody.io.downloads import cached
from raybody.perception.sighting import Sighting
from raybody.runtime import Network, Runtime
from raybody.runtime.loading import loaded_once
from raybody.runtime.onnx_export import export_onnx
from raybody.shape.upright import image_from_upright, upright_mask

if TYPE_CHECKING:
    import torch

HEIGHT, WIDTH = 168, 112
LAYERS, BANDS = [5, 8, 11], 4
FEATURES = len(LAYERS) * (1 + BANDS) * 384


def image_features(dinov2: Network, person: Sighting) -> Float[np.ndarray, " features"]:
    image_from_input = image_from_upright(person, HEIGHT, WIDTH)
    pixels = person.photo.crop(image_from_input, (WIDTH, HEIGHT))
    mask = upright_mask(person, image_from_input, HEIGHT, WIDTH)[..., None]
    return dinov2((mask * pixels + (1 - mask) * 128).astype(np.uint8)[None])[0][0]


@loaded_once
def dinov2_on(runtime: Runtime) -> Network:
    return runtime.load(dinov2_onnx, _module)


def dinov2_onnx() -> Path:
    """Downloaded and converted once."""
    example = np.zeros((1, HEIGHT, WIDTH, 3), np.uint8)
    return cached("dinov2-v5.onnx", lambda: export_onnx(_module(), example))


def _module() -> "torch.nn.Module":
    with needing_the_extra():
        from raybody.shape.dinov2_network import Dinov2Features

    return Dinov2Features((HEIGHT, WIDTH), LAYERS, BANDS)
