"""Weights folders: model.json, and an ONNX file for each network.

A network in version 1's form also has a safetensors file, which torch reads. A folder may mix both.
"""

import hashlib
import json
import os
from collections import namedtuple
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import BaseModel, StringConstraints

from raybody import assets
from raybody.body.model import BodyModel, open_body
from raybody.body.population import VERSION_1, Prior, prior
from raybody.errors import StorageError, WeightsError
from raybody.io.storage import Folder, open_folder
from raybody.runtime import Runtime
from raybody.weights.architectures import ARCHITECTURES, Role, new_network
from raybody.weights.storing import Sample, stored_form

if TYPE_CHECKING:
    import torch

_REQUIRED: tuple[Role, ...] = ("shape", "pose")
_SHIPPED_IF_ABSENT: tuple[Role, ...] = ("finder", "person-large", "person-small")
_FOR_ONE_BODY: tuple[Role, ...] = ("masks", "image")
# By architecture. These join the shape network, and do not replace it.
ADDED_ROLES = {name: one.role for name, one in ARCHITECTURES.items() if one.role in _FOR_ONE_BODY}

FORMAT_VERSION = 2
CARD = "model.json"
_BODY = "body.npz"
_FileName = Annotated[str, StringConstraints(pattern=r"^\w[\w-]*\.\w+$")]
_FIX = "Give the folder that a training job wrote, or leave it out to use the shipped weights."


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
    behind: str | None = None  # the id of the finder and person networks that made its inputs


class StoredPrior(BaseModel):
    """The people that a network was trained on, to which its evidence is added."""

    mean: list[float]
    precision: list[list[float]]

    @classmethod
    def of(cls, body: BodyModel) -> "StoredPrior":
        mean, precision = prior(body)
        return cls(mean=mean.tolist(), precision=precision.tolist())


class NetworkCard(BaseModel):
    architecture: str
    sha256: dict[_FileName, str]
    training: Training
    precision: str = "float32"  # that CPUs compute in
    outputs: list[str] | None = None  # the fields, if the module returns a NamedTuple
    int8_errors: dict[str, float] | None = None  # of each output, as a share of its spread
    prior: StoredPrior | None = None  # of a network that gives betas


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
        """A folder with no finder or person network of its own gets the shipped ones."""
        shipped = open_folder(assets.WEIGHTS)
        folder = shipped if location is None else open_folder(location)
        card = _read_card(folder)
        files = _read_files(folder, card.networks)
        borrowed = {
            role: network
            for role, network in _read_card(shipped).networks.items()
            if role in _SHIPPED_IF_ABSENT and role not in card.networks
        }
        card.networks |= borrowed
        files |= _read_files(shipped, borrowed)
        return cls(card, files, _stored_body(folder, card.body_model))

    @property
    def id(self) -> str:
        return _id_of(self.card.networks.values())

    @property
    def front_end_id(self) -> str:
        return _id_of(map(self._network, _SHIPPED_IF_ABSENT))

    # By id, so that caches still hit on the copies that reach Ray's workers.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, Weights) and self.id == other.id

    def __hash__(self) -> int:
        return hash(self.id)

    def architecture(self, role: Role) -> str:
        return self._network(role).architecture

    def prior(self, role: Role) -> Prior:
        if stored := self._network(role).prior:
            return Prior(np.array(stored.mean), np.array(stored.precision))
        return prior(self.body, VERSION_1)

    def load(
        self, role: Role, runtime: Runtime, usual_shapes: Collection[tuple[int, ...]] = ()
    ) -> Callable[..., Any]:
        """Batched arrays in, and float32 arrays out: by name too, if the module names them."""
        card = self._network(role)
        network = runtime.load(
            lambda: self.files[f"{role}.onnx"],
            lambda: self.module(role),
            ARCHITECTURES[card.architecture].one_by_one,
            usual_shapes,
        )
        if card.outputs is None:
            return network
        outputs = namedtuple("Outputs", card.outputs, rename=True)  # type: ignore[misc]
        return lambda *inputs: outputs._make(network(*inputs))

    def module(self, role: Role) -> "torch.nn.Module":
        """In float32 and on the CPU, ready to be trained further."""
        from safetensors.torch import load

        from raybody.runtime.network_files import load_state

        module = new_network(self.architecture(role))
        if (version_1 := f"{role}.safetensors") in self._network(role).sha256:
            module.load_state_dict(load(self.files[version_1]))
        else:
            load_state(module, self.files[f"{role}.onnx"])
        return module

    def replacing(
        self,
        role: Role,
        architecture: str,
        module: "torch.nn.Module",
        training: Training,
        body: BodyModel | None = None,
        extra_files: Mapping[str, bytes] | None = None,
        calibration: Sequence[Sample] = (),
    ) -> "Weights":
        """With `calibration`, which should be a hundred or so real inputs, the network is int8.

        The shape network can bring another `body`. Others that give betas are then dropped.
        """
        body = body or self.body
        assert role == ARCHITECTURES[architecture].role and (role == "shape" or body == self.body)
        stored = stored_form(module, ARCHITECTURES[architecture], calibration)
        files = {f"{role}.onnx": stored.file, **(extra_files or {})}
        card = self.card.model_copy(update={"body_model": body.id}, deep=True)
        card.networks[role] = NetworkCard(
            architecture=architecture,
            sha256={name: _sha256(data) for name, data in files.items()},
            training=training,
            precision="int8" if len(calibration) else "float32",
            outputs=stored.outputs,
            int8_errors=stored.int8_errors,
            prior=StoredPrior.of(body) if role in ("shape", *_FOR_ONE_BODY) else None,
        )
        if body != self.body:
            for dropped in _FOR_ONE_BODY:
                card.networks.pop(dropped, None)
        names = [name for network in card.networks.values() for name in network.sha256]
        return Weights(card, {name: (self.files | files)[name] for name in names}, body)

    def save(self, folder: Folder) -> None:
        for name, data in self.files.items():
            folder.write(name, data)
        if self.body != open_body():
            from raybody.body.files import body_to_npz

            folder.write(_BODY, body_to_npz(self.body))
        # Last, so that a folder with a card is complete.
        card = self.card.model_copy(update={"format_version": FORMAT_VERSION})
        folder.write(CARD, card.model_dump_json(indent=2).encode() + b"\n")

    def _network(self, role: Role) -> NetworkCard:
        if role in self.card.networks:
            return self.card.networks[role]
        if role in _SHIPPED_IF_ABSENT:
            raise WeightsError(f"The shipped weights lack the {role} network. Reinstall raybody.")
        architecture = next(name for name, one in ARCHITECTURES.items() if one.role == role)
        raise WeightsError(
            f"These weights have no {role} network for {self.body.id}. "
            f"Add it with `raybody train phase1 --arch {architecture} --weights THESE`."
        )


def store_network(
    location: str | os.PathLike[str],
    role: Role,
    architecture: str,
    module: "torch.nn.Module",
    training: Training,
    calibration: Sequence[Sample] = (),
    extra_files: Mapping[str, bytes] | None = None,
) -> Weights:
    """Replaces one network of a weights folder. A new folder gets the shipped ones beside it."""
    folder = open_folder(location)
    is_new = not folder.exists(CARD)
    old = Weights.open(None if is_new else location)
    new = old.replacing(
        role, architecture, module, training, extra_files=extra_files, calibration=calibration
    )
    new.save(folder)
    if not is_new and (twin := f"{role}.safetensors") in old.files:
        folder.delete(twin)
    return new


def _id_of(networks: Iterable[NetworkCard]) -> str:
    hashes = sorted(item for network in networks for item in network.sha256.items())
    return _sha256(repr(hashes).encode())[:12]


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


def _read_card(folder: Folder) -> ModelCard:
    try:
        fields = json.loads(_read(folder, CARD))
        is_known = fields["format_version"] <= FORMAT_VERSION
        card = ModelCard.model_validate(fields) if is_known else None
    except (ValueError, KeyError, TypeError) as error:
        raise WeightsError(f"{CARD} in {folder} is damaged or not raybody's. {_FIX}") from error
    if card is None or any(n.architecture not in ARCHITECTURES for n in card.networks.values()):
        raise WeightsError(f"The weights in {folder} are from a newer raybody. Upgrade raybody.")
    if lacking := [role for role in _REQUIRED if role not in card.networks]:
        raise WeightsError(f"{CARD} in {folder} lists no {lacking[0]} network. {_FIX}")
    return card


def _read_files(folder: Folder, networks: Mapping[Role, NetworkCard]) -> dict[str, bytes]:
    hashes = {name: sha for network in networks.values() for name, sha in network.sha256.items()}
    names = {*hashes, *(f"{role}.onnx" for role in networks)}
    files = {name: _read(folder, name) for name in sorted(names)}
    for name, data in files.items():
        if _sha256(data) != hashes.get(name):
            raise WeightsError(f"{name} in {folder} does not match {CARD}. Copy it again.")
    return files


def _read(folder: Folder, name: str) -> bytes:
    try:
        return folder.read(name)
    except StorageError as error:
        raise WeightsError(f"No usable weights in {folder}. {error} {_FIX}") from error


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
