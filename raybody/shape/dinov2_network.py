"""DINOv2-small (Oquab et al., 2023), pooled over bands of an upright person."""

from pathlib import Path
from typing import Any

import torch
from jaxtyping import Float, UInt8
from safetensors.torch import load_file
from timm.layers import resample_abs_pos_embed
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn

_PATCH = 14
# The checkpoint's names, and timm's.
_RENAMED = {
    "embeddings.patch_embeddings.projection": "patch_embed.proj",
    "embeddings.position_embeddings": "pos_embed",
    "embeddings.": "",
    "encoder.layer": "blocks",
    "attention.output.dense": "attn.proj",
    "attention.attention": "attn",
    "layer_scale1.lambda1": "ls1.gamma",
    "layer_scale2.lambda1": "ls2.gamma",
    "layernorm": "norm",
}


class Dinov2Features(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(
        self, checkpoint: Path, size: tuple[int, int], layers: list[int], bands: int
    ) -> None:
        super().__init__()
        self._layers, self._bands = layers, bands
        self.transformer = VisionTransformer(
            size, _PATCH, num_classes=0, embed_dim=384, num_heads=6, init_values=1.0
        )
        self.transformer.load_state_dict(_for_timm(load_file(checkpoint), size))
        self.register_buffer("mean", 255 * torch.tensor([0.485, 0.456, 0.406]))
        self.register_buffer("std", 255 * torch.tensor([0.229, 0.224, 0.225]))

    def forward(
        self, crops: UInt8[Tensor, "batch height width 3"]
    ) -> tuple[Float[Tensor, "batch n"]]:
        pixels = ((crops.float() - self.mean) / self.std).permute(0, 3, 1, 2)
        layers: Any = self.transformer.forward_intermediates(
            pixels, self._layers, True, norm=True, output_fmt="NLC", intermediates_only=True
        )
        pooled = [
            torch.cat([summary, patches.unflatten(1, (self._bands, -1)).mean(dim=2)], dim=1)
            for patches, summary in layers
        ]
        return (torch.cat(pooled, dim=1).flatten(1),)


def _for_timm(checkpoint: dict[str, Tensor], size: tuple[int, int]) -> dict[str, Tensor]:
    state = {}
    for name, values in checkpoint.items():
        for theirs, ours in _RENAMED.items():
            name = name.replace(theirs, ours)
        state[name] = values
    del state["mask_token"]
    for query in [name for name in state if ".query." in name]:
        parts = [state.pop(query.replace("query", part)) for part in ("query", "key", "value")]
        state[query.replace("query", "qkv")] = torch.cat(parts)
    state["pos_embed"] = resample_abs_pos_embed(
        state["pos_embed"], [side // _PATCH for side in size]
    )
    return state
