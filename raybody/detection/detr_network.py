"""DETR (Carion et al., ECCV 2020) for inference, with the parameter names of its hub checkpoint."""

import math
from pathlib import Path

import timm
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

_WIDTH, _HEADS, _LAYERS, _QUERIES, _CLASSES, _PERSON = 256, 8, 6, 100, 92, 1


class Detr(nn.Module):
    """uint8 images, channels last -> person scores, and boxes as shares: cx, cy, width, height."""

    mean: Tensor
    std: Tensor

    def __init__(self, checkpoint: Path) -> None:
        super().__init__()
        self.backbone = timm.create_model("resnet50", num_classes=0, global_pool="")
        self.input_projection = nn.Conv2d(2048, _WIDTH, 1)
        self.encoder = nn.ModuleList(_Layer(decodes=False) for _ in range(_LAYERS))
        self.decoder = nn.ModuleList(_Layer(decodes=True) for _ in range(_LAYERS))
        self.layernorm = nn.LayerNorm(_WIDTH)
        self.query_position_embeddings = nn.Embedding(_QUERIES, _WIDTH)
        self.class_labels_classifier = nn.Linear(_WIDTH, _CLASSES)
        self.bbox_predictor = nn.ModuleList(nn.Linear(_WIDTH, n) for n in (_WIDTH, _WIDTH, 4))
        state = load_file(checkpoint)
        self.load_state_dict({_own_name(name): tensor for name, tensor in state.items()})
        _fold_batch_norms(self.backbone.eval())
        self.register_buffer("mean", 255 * torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1))
        self.register_buffer("std", 255 * torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1))

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        pixels = (images.permute(0, 3, 1, 2).float() - self.mean) / self.std
        features = self.input_projection(self.backbone(pixels))
        positions = _sine_positions(features)
        memory = features.flatten(2).transpose(1, 2)
        for layer in self.encoder:
            memory = layer(memory, positions)
        queries = self.query_position_embeddings.weight.expand(images.shape[0], -1, -1)
        objects = torch.zeros_like(queries)
        for layer in self.decoder:
            objects = layer(objects, queries, memory + positions, memory)
        objects = self.layernorm(objects)
        first, second, last = self.bbox_predictor
        boxes = last(second(first(objects).relu()).relu()).sigmoid()
        return self.class_labels_classifier(objects).softmax(-1)[..., _PERSON], boxes


class _Attention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.q_proj, self.k_proj, self.v_proj, self.out_proj = (
            nn.Linear(_WIDTH, _WIDTH) for _ in range(4)
        )

    def forward(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        projected = (self.q_proj(queries), self.k_proj(keys), self.v_proj(values))
        q, k, v = (x.unflatten(-1, (_HEADS, -1)).transpose(1, 2) for x in projected)
        mixed = functional.scaled_dot_product_attention(q, k, v)
        return self.out_proj(mixed.transpose(1, 2).flatten(2))


class _Layer(nn.Module):
    def __init__(self, decodes: bool) -> None:
        super().__init__()
        self.self_attn, self.self_attn_layer_norm = _Attention(), nn.LayerNorm(_WIDTH)
        if decodes:
            self.encoder_attn, self.encoder_attn_layer_norm = _Attention(), nn.LayerNorm(_WIDTH)
        self.fc1, self.fc2 = nn.Linear(_WIDTH, 2048), nn.Linear(2048, _WIDTH)
        self.final_layer_norm = nn.LayerNorm(_WIDTH)

    def forward(self, x: Tensor, positions: Tensor, *keys_and_values: Tensor) -> Tensor:
        placed = x + positions
        x = self.self_attn_layer_norm(x + self.self_attn(placed, placed, x))
        if keys_and_values:
            x = self.encoder_attn_layer_norm(x + self.encoder_attn(x + positions, *keys_and_values))
        return self.final_layer_norm(x + self.fc2(self.fc1(x).relu()))


def _sine_positions(features: Tensor) -> Tensor:
    ones = torch.ones_like(features[0, 0], dtype=torch.float32)
    shares = torch.stack([ones.cumsum(axis) / ones.sum(axis, keepdim=True) for axis in (0, 1)], -1)
    steps = torch.arange(0, 1, 4 / _WIDTH, device=features.device)
    angles = shares[..., None] * (2 * math.pi / 10000**steps)
    return torch.stack([angles.sin(), angles.cos()], dim=-1).reshape(1, -1, _WIDTH)


def _own_name(hub_name: str) -> str:
    name = hub_name.removeprefix("model.").replace("conv_encoder.model.", "")
    return name.replace(".layers.", ".").replace("decoder.layernorm", "layernorm")


def _fold_batch_norms(module: nn.Module) -> None:
    """Folding before the export keeps the weights' names, by which the int8 ranges are stored."""
    previous = ""
    for name, child in list(module.named_children()):
        if isinstance(child, nn.BatchNorm2d):
            setattr(module, previous, fuse_conv_bn_eval(getattr(module, previous), child))
            setattr(module, name, nn.Identity())
        else:
            _fold_batch_norms(child)
        previous = name
