"""What differs between the training jobs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from raybody.weights import Role, Weights

Samples = dict[str, np.ndarray]  # the network's are under "inputs"


@dataclass(frozen=True)
class Task:
    role: Role
    architecture: str
    data: str  # a description, for model.json
    make_block: Callable[[int, int], Samples]  # from a block's number and size
    block_size: int
    loss: Callable[[], torch.nn.Module]
    score: Callable[[Weights], dict[str, Any]]
    steps: int
    batch_size: int  # over all workers
    learning_rate: float
    weight_decay: float
    reuse: int  # how often each sample is trained on, on average
    replay_size: int
    augment: Callable[[torch.Tensor], torch.Tensor] | None = None
