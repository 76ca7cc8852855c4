"""Weights folders: model.json, and a safetensors file and its ONNX export for each network."""

import hashlib
import importlib
import json
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np
from pydantic import BaseModel

from raybody import assets
from raybody.errors import StorageError, WeightsError
from raybody.runtime import Network, Runtime, export_onnx
from raybody.storage import Folder, open_folder

if TYPE_CHECKING:
    import torch

Role = Literal["shape", "pose"]

FORMAT_VERSION = 1
_CARD = "model.json"
_FIX = "Give the folder that a training job wrote, or leave it out to use the shipped weights."
# By name, so that reading a folder imports no torch, and can never import anything else.
_ARCHITECTURES = {
    "silhouette-cnn": "raybody.shape.networks:SilhouetteNetwork",
    "residual-mlp": "raybody.pose.network:LiftingNetwork",
}


class Training(BaseModel):
    command: str
    commit: str | None
    data: str
    scores: dict[str, Any] = {}


class NetworkCard(BaseModel):
    architecture: str
    sha256: dict[str, str]  # by file name
    training: Training


class ModelCard(BaseModel):
    format_version: int = FORMAT_VERSION
    body_model: str
    networks: dict[Role, NetworkCard]


@dataclass(frozen=True)
class Weights:
    """A whole folder in memory, so that it can be sent to workers that cannot see the folder."""

    card: ModelCard
    files: dict[str, bytes]

    @classmethod
    def open(cls, location: str | os.PathLike[str] | None = None) -> "Weights":
        folder = open_folder(assets.WEIGHTS if location is None else location)
        try:
            card = _parse_card(folder.read(_CARD), folder)
            hashes = {n: h for net in card.networks.values() for n, h in net.sha256.items()}
            files = {name: folder.read(name) for name in _file_names(*get_args(Role))}
        except StorageError as error:
            raise WeightsError(f"No usable weights in {folder}. {error} {_FIX}") from error
        for name, data in files.items():
            if _sha256(data) != hashes.get(name):
                raise WeightsError(f"{name} in {folder} does not match {_CARD}. Copy it again.")
        return cls(card, files)

    @property
    def id(self) -> str:
        return _sha256(b"".join(self.files[name] for name in sorted(self.files)))[:12]

    def check_body(self, body_id: str) -> None:
        if self.card.body_model != body_id:
            raise WeightsError(
                f"These weights were trained for the body model {self.card.body_model}, "
                f"not for {body_id}. Train them again for this body."
            )

    def load(self, role: Role, runtime: Runtime) -> Network:
        return runtime.load(lambda: self.files[f"{role}.onnx"], lambda: self.module(role))

    def module(self, role: Role) -> "torch.nn.Module":
        from safetensors.torch import load

        module = new_network(self.card.networks[role].architecture)
        module.load_state_dict(load(self.files[f"{role}.safetensors"]))
        return module

    def replacing(
        self, role: Role, architecture: str, module: "torch.nn.Module", training: Training
    ) -> "Weights":
        from safetensors.torch import save

        state = {name: tensor.contiguous() for name, tensor in module.state_dict().items()}
        example: np.ndarray = module.example_input()  # type: ignore[operator]
        contents = save(state), export_onnx(module, example, dynamic_axes=(0,))
        files = dict(zip(_file_names(role), contents, strict=True))
        hashes = {name: _sha256(data) for name, data in files.items()}
        card = self.card.model_copy(deep=True)
        card.networks[role] = NetworkCard(
            architecture=architecture, sha256=hashes, training=training
        )
        return Weights(card, self.files | files)

    def save(self, folder: Folder) -> None:
        for name, data in self.files.items():
            folder.write(name, data)
        # Last, so that a folder with a card is complete.
        folder.write(_CARD, self.card.model_dump_json(indent=2).encode() + b"\n")


def new_network(architecture: str) -> "torch.nn.Module":
    module, _, name = _ARCHITECTURES[architecture].partition(":")
    return getattr(importlib.import_module(module), name)()


def _parse_card(text: bytes, folder: Folder) -> ModelCard:
    try:
        fields = json.loads(text)
        is_known = fields["format_version"] <= FORMAT_VERSION
        card = ModelCard.model_validate(fields) if is_known else None
    except (ValueError, KeyError, TypeError) as error:
        raise WeightsError(f"{_CARD} in {folder} is damaged or not raybody's. {_FIX}") from error
    if card is None or any(n.architecture not in _ARCHITECTURES for n in card.networks.values()):
        raise WeightsError(f"The weights in {folder} are from a newer raybody. Upgrade raybody.")
    return card


def _file_names(*roles: Role) -> list[str]:
    return [f"{role}.{kind}" for role in roles for kind in ("safetensors", "onnx")]


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
