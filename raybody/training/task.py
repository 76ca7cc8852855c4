"""What differs between the training jobs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from raybody.body.model import BodyModel
from raybody.datasets.clips import OnFault
from raybody.io.storage import Folder
from raybody.samples.stream import Samples, SampleStream
from raybody.weights import Phase1Data, Role, Sample, Weights


@dataclass(frozen=True)
class Optimisation:
    steps: int
    batch_size: int  # over all workers
    learning_rate: float
    weight_decay: float
    reuse: int  # how often each sample is trained on, on average
    buffer_size: int  # samples that each worker holds to shuffle
    augment: Callable[[torch.Tensor], torch.Tensor] | None = None
    group_by: str | None = None  # with reuse, samples that agree in this column are drawn together
    group_size: int = 1
    freeze_batch_norm: bool = False
    mixed_precision: bool = True
    uses_muon: bool = False  # for the hidden layers' weights, in place of AdamW
    rate_factor: Callable[[str], float] | None = None  # by a parameter's name; 0 freezes it


@dataclass(frozen=True)
class Task:
    network: torch.nn.Module  # as training starts
    loss: torch.nn.Module  # (prediction, batch) -> means by name, of which "loss" is minimised
    optimisation: Optimisation
    stream: SampleStream
    validation: Samples
    finish: Callable[[torch.nn.Module], dict[str, Any]]  # gives the scores for model.json
    extra_files: dict[str, bytes] = field(default_factory=dict)  # to store beside the network
    # The step with the lowest validated "error", or else "loss". Otherwise the last is kept.
    keeps_best: bool = True
    calibration: Sequence[Sample] = ()  # with these inputs, the network is stored in int8


@dataclass(frozen=True)
class Job:
    """Everything that can be checked before Ray starts."""

    role: Role
    architecture: str
    body: BodyModel
    base: Weights  # supplies the networks that this job does not train
    data: str  # a description, for model.json
    settings: dict[str, Any]  # a run resumes only if these are the same
    folders: dict[str, Folder]  # that the workers read, by option
    prepare: Callable[[Folder, OnFault], Task]  # runs with Ray connected, given the run's folder
    phase1_data: Phase1Data | None = None
    subjects: frozenset[str] = frozenset()  # fingerprints, so that evaluation can leave them out
