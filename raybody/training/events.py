"""What workers tell the driver, which alone writes to the run's folder and the terminal."""

from dataclasses import dataclass

from raybody.errors import RaybodyError


@dataclass(frozen=True)
class Progress:
    step: int
    steps: int
    loss: float
    learning_rate: float
    samples_per_second: float


@dataclass(frozen=True)
class Validated:
    step: int
    means: dict[str, float]


@dataclass(frozen=True)
class Saved:
    step: int
    checkpoint: bytes


@dataclass(frozen=True)
class Skipped:
    clip: str
    reason: str


@dataclass(frozen=True)
class Failed:
    error: RaybodyError


Event = Progress | Validated | Saved | Skipped | Failed
