"""What a network is trained on: arrays by name, with the network's own under "inputs"."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Protocol

import numpy as np

from raybody.datasets.clips import OnFault

Samples = dict[str, np.ndarray]
INPUTS = ("inputs", "measures")  # the second is optional


class SampleStream(Protocol):
    """Endless, in numbered blocks that any worker can make on its own, without torch."""

    @property
    def block_size(self) -> float: ...

    def __call__(self, block: int, on_fault: OnFault) -> Iterator[Samples]: ...


def network_inputs[T](samples: Mapping[str, T]) -> list[T]:
    return [samples[name] for name in INPUTS if name in samples]


def joined(parts: Iterable[Samples]) -> Samples:
    """Empty if there are no parts."""
    parts = [part for part in parts if part]
    if not parts:
        return {}
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def stacked(rows: list[Samples]) -> Samples:
    """Empty if there are no rows."""
    return {name: np.stack([row[name] for row in rows]) for name in rows[0]} if rows else {}
