"""Weights folders: model.json, and a safetensors file and its ONNX export for each network."""

import hashlib
import importlib
import json
import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BaseModel, StringConstraints

from raybody import assets
from raybody.body.model import BodyModel, open_body
from raybody.errors import StorageError, WeightsError
from raybody.io.storage import Folder, open_folder
from raybody.runtime import Network, Runtime
from raybody.runtime.onnx_export import export_onnx

if TYPE_CHECKING:
    import torch

Role = Literal["shape", "pose", "masks", "image"]
_REQUIRED: tuple[Role, ...] = ("shape", "pose")
# By architecture. These join the shape network, and do not replace it.
ADDED_ROLES: dict[str, Role] = {"mask-mlp": "masks", "dinov2-linear": "image"}

FORMAT_VERSION = 1
CARD = "model.json"
_BODY = "body.npz"
_FileName = Annotated[str, StringConstraints(pattern=r"^\w+\.\w+$")]
_FIX = "Give the folder that a training job wrote, or leave it out to use the shipped weights."
# By name, so that reading a folder imports no torch, and can never import anything else.
_ARCHITECTURES = {
    "silhouette-cnn": "raybody.shape.networks:SilhouetteNetwork",
    "resnet50": "raybody.shape.resnet:PaperNetwork",
    "mask-mlp": "raybody.shape.networks:MaskNetwork",
    "dinov2-linear": "raybody.shape.networks:ImageFeatureNetwork",
    "residual-mlp": "raybody.pose.network:LiftingNetwork",
}


class Phase1Data(BaseModel):
    """What the shape network first learned from, so that phase 2 can replay it."""

    folder: str | None = None
    render_share: float = 1.0
    outfits: tuple[str, ...] | None = None


class Training(BaseModel):
    command: str
    commit: str | None
    data: str
    steps: int | None = None
    skipped_clips: int = 0
    phase1_data: Phase1Data | None = None
    scores: dict[str, Any] = {}
    subjects: list[str] | None = None  # fingerprints of those trained on. 0.1 recorded none.


class NetworkCard(BaseModel):
    architecture: str
    sha256: dict[_FileName, str]
    training: Training


class ModelCard(BaseModel):
    format_version: int = FORMAT_VERSION
    body_model: str
    networks: dict[Role, NetworkCard]


@dataclass(frozen=True, eq=False)
class Weights:
    """A whole folder in memory, so that it can be sent to workers that cannot see the folder."""

    card: ModelCard
    files: dict[str, bytes]
    body: BodyModel = field(default_factory=open_body)

    @classmethod
    def open(cls, location: str | os.PathLike[str] | None = None) -> "Weights":
        folder = open_folder(assets.WEIGHTS if location is None else location)
        try:
            card = _parse_card(folder.read(CARD), folder)
            hashes = {n: h for net in card.networks.values() for n, h in net.sha256.items()}
            names = {*_file_names(*_REQUIRED, *card.networks), *hashes}
            files = {name: folder.read(name) for name in sorted(names)}
        except StorageError as error:
            raise WeightsError(f"No usable weights in {folder}. {error} {_FIX}") from error
        for name, data in files.items():
            if _sha256(data) != hashes.get(name):
                raise WeightsError(f"{name} in {folder} does not match {CARD}. Copy it again.")
        return cls(card, files, _stored_body(folder, card.body_model))

    @property
    def id(self) -> str:
        hashes = sorted(item for net in self.card.networks.values() for item in net.sha256.items())
        return _sha256(repr(hashes).encode())[:12]

    # By id, so that caches still hit on the copies that reach Ray's workers.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, Weights) and self.id == other.id

    def __hash__(self) -> int:
        return hash(self.id)

    def architecture(self, role: Role) -> str:
        return self.card.networks[role].architecture

    def load(self, role: Role, runtime: Runtime) -> Network:
        if role not in self.card.networks:
            arch = next(name for name, added in ADDED_ROLES.items() if added == role)
            raise WeightsError(
                f"These weights have no {role} network for {self.body.id}. "
                f"Add it with `raybody train phase1 --arch {arch} --weights THESE`."
            )
        return runtime.load(lambda: self.files[f"{role}.onnx"], lambda: self.module(role))

    def module(self, role: Role) -> "torch.nn.Module":
        from safetensors.torch import load

        module = new_network(self.architecture(role))
        module.load_state_dict(load(self.files[f"{role}.safetensors"]))
        return module

    def replacing(
        self,
        role: Role,
        architecture: str,
        module: "torch.nn.Module",
        training: Training,
        body: BodyModel,
        extra_files: dict[str, bytes],
    ) -> "Weights":
        """The shape network can bring another `body`. Others that give betas are then dropped."""
        from safetensors.torch import save

        assert role == "shape" or body == self.body
        state = {name: tensor.contiguous() for name, tensor in module.state_dict().items()}
        examples = module.example_inputs()  # type: ignore[operator]
        contents = save(state), export_onnx(module, *examples, dynamic_axes=(0,))
        files = dict(zip(_file_names(role), contents, strict=True)) | extra_files
        hashes = {name: _sha256(data) for name, data in files.items()}
        card = self.card.model_copy(update={"body_model": body.id}, deep=True)
        card.networks[role] = NetworkCard(
            architecture=architecture, sha256=hashes, training=training
        )
        if body != self.body:
            card.networks = {kept: card.networks[kept] for kept in _REQUIRED}
        names = [name for network in card.networks.values() for name in network.sha256]
        return Weights(card, {name: (self.files | files)[name] for name in names}, body)

    def save(self, folder: Folder) -> None:
        for name, data in self.files.items():
            folder.write(name, data)
        if self.body != open_body():
            from raybody.body.files import body_to_npz

            folder.write(_BODY, body_to_npz(self.body))
        # Last, so that a folder with a card is complete.
        folder.write(CARD, self.card.model_dump_json(indent=2).encode() + b"\n")


def new_network(architecture: str) -> "torch.nn.Module":
    module, _, name = _ARCHITECTURES[architecture].partition(":")
    return getattr(importlib.import_module(module), name)()


def _stored_body(folder: Folder, body_id: str) -> BodyModel:
    body = open_body()
    if body_id != body.id and folder.exists(_BODY):
        from raybody.body.files import parse_body  # which imports scipy, so only on demand

        body = parse_body(folder.read(_BODY), folder.locate(_BODY))
    if body.id != body_id:
        raise WeightsError(
            f"The weights in {folder} were trained for the body model {body_id}, "
            f"and no {_BODY} there holds it. Copy the whole folder."
        )
    return body


def _parse_card(text: bytes, folder: Folder) -> ModelCard:
    try:
        fields = json.loads(text)
        is_known = fields["format_version"] <= FORMAT_VERSION
        card = ModelCard.model_validate(fields) if is_known else None
    except (ValueError, KeyError, TypeError) as error:
        raise WeightsError(f"{CARD} in {folder} is damaged or not raybody's. {_FIX}") from error
    if card is None or any(n.architecture not in _ARCHITECTURES for n in card.networks.values()):
        raise WeightsError(f"The weights in {folder} are from a newer raybody. Upgrade raybody.")
    return card


def _file_names(*roles: Role) -> list[str]:
    return [f"{role}.{kind}" for role in roles for kind in ("safetensors", "onnx")]


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
