"""A run's state as one safetensors file, so that resuming never opens a pickle."""

import json
from dataclasses import dataclass, field
from typing import Any, Self

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Checkpoint:
    step: int
    network: dict[str, Tensor]
    optimiser: dict[int, dict[str, Tensor]] = field(default_factory=dict)  # by parameter
    scaler: dict[str, Any] = field(default_factory=dict)

    def to_bytes(self) -> bytes:
        header = {"format_version": FORMAT_VERSION, "step": self.step, "scaler": self.scaler}
        tensors = {"header": torch.tensor(list(json.dumps(header).encode()), dtype=torch.uint8)}
        tensors |= {f"network/{name}": value for name, value in self.network.items()}
        for index, state in self.optimiser.items():
            tensors |= {f"optimiser/{index}/{name}": value for name, value in state.items()}
        # Copies, because safetensors refuses tied weights.
        return save({n: v.to("cpu", copy=True).contiguous() for n, v in tensors.items()})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Raises ValueError, with the cause."""
        try:
            tensors = load(data)
            header = json.loads(bytes(tensors["header"].tolist()))
        except (SafetensorError, KeyError) as error:
            raise ValueError("it is damaged") from error
        if header["format_version"] > FORMAT_VERSION:
            raise ValueError("it is from a newer raybody")
        checkpoint = cls(header["step"], {}, {}, header["scaler"])
        for name, value in tensors.items():
            match name.split("/"):
                case ["network", key]:
                    checkpoint.network[key] = value
                case ["optimiser", index, key]:
                    checkpoint.optimiser.setdefault(int(index), {})[key] = value
        return checkpoint
