"""Every network that a weights folder can hold, and how it is stored and run."""

import pkgutil
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import torch

Role = Literal["finder", "person-large", "person-small", "shape", "pose", "masks", "image"]


@dataclass(frozen=True)
class Architecture:
    role: Role
    # By name, so that reading a folder imports no torch, and can never import anything else.
    # The class takes no arguments, and its `example_inputs()` gives a batch of two.
    network: str
    dynamic_axes: tuple[int, ...] = (0,)  # of each input
    float_layers: tuple[str, ...] = ()  # starts of the names of those that never become int8
    # SmoothQuant, for transformers' outliers. OpenVINO 2026.5 gets it wrong straight after a mean.
    smoothed: bool = False
    one_by_one: bool = False  # on CPUs, where a fixed batch of one is faster


ARCHITECTURES = {
    "mobilenet-finder": Architecture(
        "finder",
        "raybody.perception.finder_network:FinderNetwork",
        dynamic_axes=(0, 1, 2),
        float_layers=("backbone.conv_stem", "logits.3", "reaches.3"),
        one_by_one=True,
    ),
    "dinov2-person": Architecture(
        "person-large",
        "raybody.perception.person_network:LargePersonNetwork",
        float_layers=("transformer.patch_embed", "head.points", "head.mask.stretch"),
        smoothed=True,
        one_by_one=True,
    ),
    "mobilenet-person": Architecture(
        "person-small",
        "raybody.perception.person_network:SmallPersonNetwork",
        float_layers=("backbone.conv_stem", "head.points", "head.mask.stretch"),
        one_by_one=True,
    ),
    "silhouette-cnn": Architecture(
        "shape", "raybody.shape.networks:SilhouetteNetwork", one_by_one=True
    ),
    "resnet50": Architecture("shape", "raybody.shape.resnet:PaperNetwork"),
    "mask-mlp": Architecture("masks", "raybody.shape.networks:MaskNetwork"),
    "dinov2-linear": Architecture("image", "raybody.shape.networks:ImageFeatureNetwork"),
    "residual-mlp-feet": Architecture("pose", "raybody.pose.network:LiftingNetwork"),
    "residual-mlp": Architecture("pose", "raybody.pose.network:FootlessLiftingNetwork"),
}


def new_network(architecture: str) -> "torch.nn.Module":
    return pkgutil.resolve_name(ARCHITECTURES[architecture].network)()
