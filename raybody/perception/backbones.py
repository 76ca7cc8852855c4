"""The pretrained networks that ours start from, and the pixels that they expect."""

import timm
import torch
from jaxtyping import Float, UInt8
from safetensors.torch import load_file
from timm.layers import resample_abs_pos_embed, resample_patch_embed
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn

from raybody.io.downloads import dinov2_checkpoint, mobilenet_checkpoint

DINOV2_WIDTH = 384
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


class Standardise(nn.Module):
    """As ImageNet's photos were."""

    mean: Tensor
    scale: Tensor

    def __init__(self) -> None:
        super().__init__()
        mean, std = 255 * torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
        self.register_buffer("mean", mean, persistent=False)
        self.register_buffer("scale", 1 / std, persistent=False)

    def forward(
        self, pixels: UInt8[Tensor, "batch height width 3"]
    ) -> Float[Tensor, "batch 3 height width"]:
        # On whole rows, which spares OpenVINO two changes of layout.
        mean, scale = (one.repeat(pixels.shape[2]) for one in (self.mean, self.scale))
        return ((pixels.flatten(2).float() - mean) * scale).view(pixels.shape).permute(0, 3, 1, 2)


def dinov2(
    height_width: tuple[int, int], patch: int, dropped_blocks: float = 0
) -> VisionTransformer:
    """DINOv2-small's layers (Oquab et al., 2023)."""
    return VisionTransformer(
        height_width,
        patch,
        num_classes=0,
        embed_dim=DINOV2_WIDTH,
        num_heads=6,
        init_values=1.0,
        drop_path_rate=dropped_blocks,
    )


def load_dinov2(transformer: VisionTransformer) -> None:
    state = {}
    for name, values in load_file(dinov2_checkpoint()).items():
        for theirs, ours in _RENAMED.items():
            name = name.replace(theirs, ours)
        state[name] = values
    del state["mask_token"]
    for query in [name for name in state if ".query." in name]:
        parts = [state.pop(query.replace("query", part)) for part in ("query", "key", "value")]
        state[query.replace("query", "qkv")] = torch.cat(parts)
    patches, filters = transformer.patch_embed, "patch_embed.proj.weight"
    state["pos_embed"] = resample_abs_pos_embed(state["pos_embed"], list(patches.grid_size))
    state[filters] = resample_patch_embed(state[filters], list(patches.patch_size))
    transformer.load_state_dict(state)


class MobileNet(nn.Module):
    """MobileNetV4-small (Qin et al., 2024), without the wide layers that classify."""

    CHANNELS = 32, 64, 96, 128  # at strides 4, 8, 16 and 32

    def __init__(self) -> None:
        super().__init__()
        whole = timm.create_model("mobilenetv4_conv_small")
        self.conv_stem, self.bn1 = whole.get_submodule("conv_stem"), whole.get_submodule("bn1")
        self.blocks = nn.ModuleList(list(whole.get_submodule("blocks").children())[:4])

    def forward(self, pixels: Float[Tensor, "batch 3 height width"]) -> list[Tensor]:
        maps = [self.bn1(self.conv_stem(pixels))]
        for stage in self.blocks:
            maps.append(stage(maps[-1]))
        return maps[1:]

    def load_imagenet(self) -> None:
        state = load_file(mobilenet_checkpoint())
        self.load_state_dict({name: state[name] for name in self.state_dict()})
